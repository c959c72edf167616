"""Features of two names: above all, of the words in which they differ."""

import numpy as np

from atomlink.matching.features.columns import numbered
from atomlink.matching.features.lexicon import (
    MAX_WORDS,
    PAIR,
    SWAP,
    WHOLE,
    WORD,
    Lexicon,
    entry,
    seen,
    set_hash,
    unshared,
)
from atomlink.matching.features.word_model import NameArrays
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel
from atomlink.text.word_likeness import LONGEST, edit_similarity

_BOTH = {
    "cosine": 1,
    "dice": 1,
    "equal_keys": 1,
    "shared_words": 1,
    "cosine_of_the_rest": 1,
    "spelling_of_the_rest": 1,
    "closest_spelling": 0,
    "its_common_prefix": 0,
    "its_common_suffix": 0,
    "same_first_word": 0,
    "same_last_word": 0,
    "difference_seen_apart": -1,
    "difference_seen_within": 1,
    "difference_log_odds": 1,
    "swap_seen_apart": -1,
    "swap_seen_within": 1,
    "pair_seen_apart": -1,
    "pair_seen_within": 1,
    "unshared_words": -1,
}
_ONE_SIDE = {
    "words": 0,
    "own_words": -1,
    "letters": 0,
    "least_spelling": 1,
    "least_cosine": 1,
    "least_log_odds": 1,
    "least_rarity": 0,
    "own_rarity": -1,
    "unexplained_rarity": -1,
    "unexplained_weight": -1,
    "abbreviates": 1,
    "own_numbers": -1,
    "own_types": -1,
    "own_sides": -1,
    "own_negations": -1,
    "own_weight": -1,
}
FEATURES = _BOTH | {f"{side}_{name}": own for side in ("left", "right") for name, own in _ONE_SIDE.items()}
_PAIR, _SIDE = numbered(_BOTH), numbered(_ONE_SIDE)
_OF_BOTH, _OF_ONE_SIDE = len(_BOTH), len(_ONE_SIDE)


@kernel
def name_features(names: NameArrays, lexicon: Lexicon, left: Array, right: Array) -> Array:
    result = np.zeros((len(left), _OF_BOTH + 2 * _OF_ONE_SIDE), np.float32)
    only = np.empty((2, MAX_WORDS), np.int32)
    joined = np.empty((2, LONGEST), np.uint8)
    spelt, meant = np.empty((2, MAX_WORDS, MAX_WORDS), np.float32)
    costs = np.empty(LONGEST + 1, np.int32)
    words, offsets, hashes = names.words, names.offsets, names.hashes
    letters, starts = names.letters, names.letter_offsets
    for pair in range(len(left)):
        one, other, row = left[pair], right[pair], result[pair]
        a, b = words[offsets[one] : offsets[one + 1]], words[offsets[other] : offsets[other + 1]]
        if not (len(a) and len(b)):
            continue
        if names.unspaced[one] == names.unspaced[other] and names.keys[one] != names.keys[other]:
            other, b = one, a  # They are two ways to write one name.
        only_a, only_b = only[0, : unshared(a, b, only[0])], only[1, : unshared(b, a, only[1])]
        residue = closest = prefix = suffix = 0.0
        swapped_apart = swapped_within = 0
        for i, x in enumerate(only_a):
            for j, y in enumerate(only_b):
                first, second = letters[starts[x] : starts[x + 1]], letters[starts[y] : starts[y + 1]]
                spelt[i, j] = edit_similarity(first, second, costs)
                meant[i, j] = dot(names.word_vectors, x, y)
                residue += meant[i, j] * names.word_lengths[x] * names.word_lengths[y]
                if spelt[i, j] > closest:
                    closest = spelt[i, j]
                    prefix, suffix = _common(first, second), _common(first[::-1], second[::-1])
                if len(only_a) * len(only_b) <= 9:
                    apart, within = seen(lexicon.keys, lexicon.counts, entry(SWAP, hashes[x], hashes[y]))
                    swapped_apart, swapped_within = max(swapped_apart, apart), max(swapped_within, within)
        between = slice(len(only_a)), slice(len(only_b))
        weight_a = _side(names, lexicon, a, only_a, only_b, spelt[between], meant[between], row[_OF_BOTH:])
        weight_b = _side(
            names, lexicon, b, only_b, only_a, spelt[between].T, meant[between].T, row[-_OF_ONE_SIDE:]
        )
        rest_a, rest_b = _join(only_a, letters, starts, joined[0]), _join(only_b, letters, starts, joined[1])
        row[_PAIR.cosine] = dot(names.vectors, one, other)
        row[_PAIR.dice] = dice(a, b, names.rarities)
        row[_PAIR.equal_keys] = names.keys[one] == names.keys[other]
        row[_PAIR.shared_words] = len(a) - len(only_a)
        row[_PAIR.cosine_of_the_rest] = residue / (weight_a * weight_b) if weight_a * weight_b else np.nan
        row[_PAIR.spelling_of_the_rest] = edit_similarity(rest_a, rest_b, costs)
        row[_PAIR.closest_spelling] = closest
        row[_PAIR.its_common_prefix], row[_PAIR.its_common_suffix] = prefix, suffix
        row[_PAIR.same_first_word], row[_PAIR.same_last_word] = a[0] == b[0], a[-1] == b[-1]
        whole = entry(WHOLE, set_hash(only_a, hashes), set_hash(only_b, hashes))
        apart, within = seen(lexicon.keys, lexicon.counts, whole)
        row[_PAIR.difference_seen_apart], row[_PAIR.difference_seen_within] = apart, within
        row[_PAIR.difference_log_odds] = _log_odds(apart, within)
        row[_PAIR.swap_seen_apart], row[_PAIR.swap_seen_within] = swapped_apart, swapped_within
        row[_PAIR.pair_seen_apart], row[_PAIR.pair_seen_within] = seen(
            lexicon.keys, lexicon.counts, entry(PAIR, names.keys[one], names.keys[other])
        )
        row[_PAIR.unshared_words] = len(only_a) + len(only_b)
    return result


@kernel
def dot(vectors: Array, a: int, b: int) -> float:
    """Eight sums side by side, which the compiler may vectorise without changing the result."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = np.float32(0)
    for at in range(0, vectors.shape[1], 8):
        s0 += vectors[a, at] * vectors[b, at]
        s1 += vectors[a, at + 1] * vectors[b, at + 1]
        s2 += vectors[a, at + 2] * vectors[b, at + 2]
        s3 += vectors[a, at + 3] * vectors[b, at + 3]
        s4 += vectors[a, at + 4] * vectors[b, at + 4]
        s5 += vectors[a, at + 5] * vectors[b, at + 5]
        s6 += vectors[a, at + 6] * vectors[b, at + 6]
        s7 += vectors[a, at + 7] * vectors[b, at + 7]
    return float(s0 + s1 + s2 + s3 + s4 + s5 + s6 + s7)


@kernel
def dice(a: Array, b: Array, rarities: Array) -> float:
    """The share of the two names' weight that lies in shared words."""
    shared = total = 0.0
    for words, others in ((a[:MAX_WORDS], b), (b[:MAX_WORDS], a)):
        for word in words:
            is_shared = False
            for other in others:
                is_shared |= other == word
            total += rarities[word]
            shared += rarities[word] * is_shared
    return shared / total if shared else 0.0


@kernel
def _side(
    names: NameArrays,
    lexicon: Lexicon,
    words: Array,
    only: Array,
    other_only: Array,
    spelt: Array,
    meant: Array,
    row: Array,
) -> float:
    """Describe the words that `only` one side has, and return the length of their summed vector."""
    letters, starts = names.letters, names.letter_offsets
    row[_SIDE.words], row[_SIDE.own_words] = len(words), len(only)
    for word in words:
        row[_SIDE.letters] += starts[word + 1] - starts[word]
    row[_SIDE.least_spelling : _SIDE.least_rarity + 1] = np.nan if len(only) == 0 else 9
    square = 0.0
    for index, word in enumerate(only):
        best_spelt = spelt[index].max() if len(other_only) else 0.0
        best_meant = meant[index].max() if len(other_only) else 0.0
        odds = _log_odds(*seen(lexicon.keys, lexicon.counts, entry(WORD, names.hashes[word], np.uint64(0))))
        row[_SIDE.least_spelling] = min(row[_SIDE.least_spelling], best_spelt)
        row[_SIDE.least_cosine] = min(row[_SIDE.least_cosine], best_meant)
        row[_SIDE.least_log_odds] = min(row[_SIDE.least_log_odds], odds)
        row[_SIDE.least_rarity] = min(row[_SIDE.least_rarity], names.rarities[word])
        row[_SIDE.own_rarity] += names.rarities[word]
        row[_SIDE.unexplained_rarity] += names.rarities[word] * (1 - max(best_spelt, best_meant))
        row[_SIDE.unexplained_weight] += names.word_lengths[word] * (1 - best_meant)
        row[_SIDE.abbreviates] = max(
            row[_SIDE.abbreviates],
            _abbreviates(letters[starts[word] : starts[word + 1]], other_only, letters, starts),
        )
        if names.kinds[word]:
            row[_SIDE.own_numbers + names.kinds[word] - 1] += 1
        for partner in only:
            square += (
                names.word_lengths[word]
                * names.word_lengths[partner]
                * dot(names.word_vectors, word, partner)
            )
    row[_SIDE.own_weight] = np.sqrt(max(square, 0.0))
    return float(row[_SIDE.own_weight])


@kernel
def _abbreviates(short: Array, words: Array, letters: Array, starts: Array) -> float:
    """The share of `words` that `short` spells by their initials, if its other letters lie within them."""
    if not 2 <= len(short) <= 10 or len(words) == 0:
        return 0.0
    at = initials = 0
    for index, word in enumerate(words):
        if at == len(short) or letters[starts[word]] != short[at]:
            continue
        at, initials = at + 1, initials + 1
        for letter in letters[starts[word] + 1 : starts[word + 1]]:
            if at == len(short) or (
                index + 1 < len(words) and letters[starts[words[index + 1]]] == short[at]
            ):
                break
            at += letter == short[at]
    return initials / len(words) if at == len(short) else 0.0


@kernel
def _common(a: Array, b: Array) -> float:
    """The share of the shorter word that both start with."""
    at, shorter = 0, min(len(a), len(b))
    while at < shorter and a[at] == b[at]:
        at += 1
    return at / shorter


@kernel
def _join(words: Array, letters: Array, starts: Array, result: Array) -> Array:
    at = 0
    for word in words:
        for letter in letters[starts[word] : min(starts[word + 1], starts[word] + len(result) - at)]:
            result[at] = letter
            at += 1
    return result[:at]


@kernel
def _log_odds(apart: float, within: float) -> float:
    return float(np.log((within + 0.5) / (apart + 0.5)))
