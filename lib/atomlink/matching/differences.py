"""Features of two names: above all, of the words in which they differ."""

import numpy as np

from atomlink.arrays import Array
from atomlink.compiled import kernel
from atomlink.matching.knowledge import Prepared
from atomlink.matching.lexicon import (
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

# The columns, in the order on which stored trees depend. More of a feature may only raise the chance of a
# match (1), only lower it (-1), or do either (0).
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
DIRECTIONS = (*_BOTH.values(), *_ONE_SIDE.values(), *_ONE_SIDE.values())
_OF_BOTH, _OF_ONE_SIDE = len(_BOTH), len(_ONE_SIDE)
_MAX_LETTERS = 48


@kernel
def name_features(names: Prepared, lexicon: Lexicon, left: Array, right: Array) -> Array:
    result = np.zeros((len(left), _OF_BOTH + 2 * _OF_ONE_SIDE), np.float32)
    only = np.empty((2, MAX_WORDS), np.int32)
    joined = np.empty((2, _MAX_LETTERS), np.uint8)
    spelt, meant = np.empty((2, MAX_WORDS, MAX_WORDS), np.float32)
    costs = np.empty(_MAX_LETTERS + 1, np.int32)
    words, offsets, hashes, letters, starts = (
        names.words,
        names.offsets,
        names.hashes,
        names.letters,
        names.letter_offsets,
    )
    for pair in range(len(left)):
        one, other, row = left[pair], right[pair], result[pair]
        a, b = words[offsets[one] : offsets[one + 1]], words[offsets[other] : offsets[other + 1]]
        if not (len(a) and len(b)):
            continue
        only_a, only_b = only[0, : unshared(a, b, only[0])], only[1, : unshared(b, a, only[1])]
        residue = closest = prefix = suffix = 0.0
        swapped_apart = swapped_within = 0
        for i, x in enumerate(only_a):
            for j, y in enumerate(only_b):
                first, second = letters[starts[x] : starts[x + 1]], letters[starts[y] : starts[y + 1]]
                spelt[i, j] = _edit_similarity(first, second, costs)
                meant[i, j] = dot(names.word_vectors, x, y)
                residue += meant[i, j] * names.word_lengths[x] * names.word_lengths[y]
                if spelt[i, j] > closest:
                    closest, prefix, suffix = (
                        spelt[i, j],
                        _common(first, second),
                        _common(first[::-1], second[::-1]),
                    )
                if len(only_a) * len(only_b) <= 9:
                    apart, within = seen(lexicon.keys, lexicon.counts, entry(SWAP, hashes[x], hashes[y]))
                    swapped_apart, swapped_within = max(swapped_apart, apart), max(swapped_within, within)
        between = slice(len(only_a)), slice(len(only_b))
        weight_a = _side(names, lexicon, a, only_a, only_b, spelt[between], meant[between], row[_OF_BOTH:])
        weight_b = _side(
            names, lexicon, b, only_b, only_a, spelt[between].T, meant[between].T, row[-_OF_ONE_SIDE:]
        )
        rest_a, rest_b = _join(only_a, letters, starts, joined[0]), _join(only_b, letters, starts, joined[1])
        row[0] = dot(names.vectors, one, other)
        row[1] = dice(a, b, names.rarities)
        row[2] = names.keys[one] == names.keys[other]
        row[3] = len(a) - len(only_a)
        row[4] = residue / (weight_a * weight_b) if weight_a * weight_b else np.nan
        row[5] = _edit_similarity(rest_a, rest_b, costs)
        row[6], row[7], row[8] = closest, prefix, suffix
        row[9], row[10] = a[0] == b[0], a[-1] == b[-1]
        whole = entry(WHOLE, set_hash(only_a, hashes), set_hash(only_b, hashes))
        row[11], row[12] = seen(lexicon.keys, lexicon.counts, whole)
        row[13] = _log_odds(row[11], row[12])
        row[14], row[15] = swapped_apart, swapped_within
        row[16], row[17] = seen(lexicon.keys, lexicon.counts, entry(PAIR, names.keys[one], names.keys[other]))
        row[18] = len(only_a) + len(only_b)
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
    names: Prepared,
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
    row[0], row[1] = len(words), len(only)
    for word in words:
        row[2] += starts[word + 1] - starts[word]
    row[3:7] = np.nan if len(only) == 0 else 9
    square = 0.0
    for index, word in enumerate(only):
        best_spelt = spelt[index].max() if len(other_only) else 0.0
        best_meant = meant[index].max() if len(other_only) else 0.0
        odds = _log_odds(*seen(lexicon.keys, lexicon.counts, entry(WORD, names.hashes[word], np.uint64(0))))
        row[3], row[4] = min(row[3], best_spelt), min(row[4], best_meant)
        row[5], row[6] = min(row[5], odds), min(row[6], names.rarities[word])
        row[7] += names.rarities[word]
        row[8] += names.rarities[word] * (1 - max(best_spelt, best_meant))
        row[9] += names.word_lengths[word] * (1 - best_meant)
        row[10] = max(
            row[10], _abbreviates(letters[starts[word] : starts[word + 1]], other_only, letters, starts)
        )
        if names.kinds[word]:
            row[10 + names.kinds[word]] += 1
        for partner in only:
            square += (
                names.word_lengths[word]
                * names.word_lengths[partner]
                * dot(names.word_vectors, word, partner)
            )
    row[15] = np.sqrt(max(square, 0.0))
    return float(row[15])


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
def _edit_similarity(a: Array, b: Array, costs: Array) -> float:
    a, b = a[:_MAX_LETTERS], b[:_MAX_LETTERS]
    for j in range(len(b) + 1):
        costs[j] = j
    for i in range(len(a)):
        diagonal, costs[0] = costs[0], i + 1
        for j in range(len(b)):
            diagonal, costs[j + 1] = (
                costs[j + 1],
                min(diagonal + (a[i] != b[j]), costs[j] + 1, costs[j + 1] + 1),
            )
    return float(1 - costs[len(b)] / max(len(a), len(b), 1))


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
