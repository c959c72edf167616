"""How far a query's words and a concept's names cover each other. Rare words count more.

Nothing here knows a domain or an encoder, so weights that learned from one catalog fit another.
"""

from typing import NamedTuple

import numpy as np

from atomlink.matching.features.columns import numbered
from atomlink.matching.index.words import MOST_WORDS, OF_TWO_KNOWN_WORDS, QueryWords, WordIndex
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import reordering_kernel
from atomlink.text.stems import Kind
from atomlink.text.word_likeness import LONGEST, TRIGRAMS, likeness, may_be_alike

# Of the query's name and the concept's that match best, unless they say otherwise.
FEATURES = {
    "merit": 1,
    "trigram_cosine": 1,
    "equal_key": 1,
    "term_covered": 1,
    "term_covered_exactly": 1,
    "term_covered_from_its_start": 1,
    "terms_first_word_covered": 1,
    "terms_rarest_word_left": -1,
    "terms_weight_left": -1,
    "terms_numbers_left": -1,
    "terms_marks_left": -1,
    "name_covered": 1,
    "name_covered_exactly": 1,
    "names_first_word_covered": 1,
    "names_rarest_word_left": -1,
    "names_weight_left": -1,
    "names_surprise_left": -1,
    "names_essential_weight_left": -1,
    "names_numbers_left": -1,
    "names_marks_left": -1,
    "rarest_word_covered": 1,
    "numbers_covered": 1,
    "words_covered": 1,
    "words_in_order": 1,
    "initials_covered": 1,
    "term_covered_by_all_names": 1,
    "terms_rarest_word_left_by_all_names": -1,
    "label_merit": 1,
    "label_covered": 1,
    "second_merit": 1,
    "mean_merit": 1,
    "term_weight": 0,
    "term_unknown": -1,
}
_COLUMN, _COLUMNS = numbered(FEATURES), len(FEATURES)
_MOST_NAMES = 32  # of a concept, beside the one by which it was found
_MOST_MET = 4096  # distinct words in the candidates of one name. Any more count as unlike it.
_OF_THE_NAME = 0.5  # how much the covering of the name counts in the merit, beside that of the term


class Pairs(NamedTuple):
    """Each query's names and candidates. Both kinds of rows are grouped by query."""

    names: Ragged
    handicaps: Array  # of each of those names: a name that was rewritten must match better to be taken
    keys: Array  # of all the queries' names
    offsets: Array  # where each query's candidates start
    concept: Array
    found_name: Array
    head_start: Array  # of the name by which a candidate was found, if that was by spelling


def overlap_features(
    pairs: Pairs, queries: QueryWords, index: WordIndex, keys: Array, members: Ragged
) -> tuple[Array, Array, Array]:
    """And for each candidate, the query's name and the concept's that match best."""
    return _compare(pairs, queries, index, keys, members)


class _Met(NamedTuple):
    """What each of the catalog's words has in common with one name of a query. It is worked out once."""

    slot_of: Array  # for each of the catalog's words, or 0 if it has not been met
    words: Array  # for each slot
    likeness: Array  # [slot, the query's word]
    best: Array  # the highest of those
    partner: Array  # and the query's word that has it
    shared_trigrams: Array
    trigram_weight: Array


@reordering_kernel
def _compare(
    pairs: Pairs, queries: QueryWords, index: WordIndex, keys: Array, members: Ragged
) -> tuple[Array, Array, Array]:
    result = np.zeros((len(pairs.concept), _COLUMNS), np.float32)
    best_ours, best_theirs = np.zeros(len(result), np.int64), pairs.found_name.astype(np.int64)
    best_standing = np.full(len(result), -9, np.float32)
    numbers = np.zeros((3, _MOST_MET), np.float32)
    met = _Met(
        np.zeros(len(index.words.rarities), np.uint16),
        np.zeros(_MOST_MET, np.int32),
        np.zeros((_MOST_MET, MOST_WORDS), np.float32),
        numbers[0],
        np.zeros(_MOST_MET, np.int32),
        numbers[1],
        numbers[2],
    )
    slot_of, met_likeness, met_best, met_shared, met_weight = met[0], met[2], met[3], met[5], met[6]
    our_trigrams, costs = np.zeros(TRIGRAMS, np.float32), np.empty(LONGEST + 1, np.int32)
    own, weights = np.empty(MOST_WORDS, np.int32), np.empty(MOST_WORDS, np.float32)
    covered, covered_by_all = np.empty(MOST_WORDS, np.float32), np.empty(MOST_WORDS, np.float32)
    (words, offsets), rarities = index.words.of_name, index.words.rarities
    surprises = index.surprises
    (member_rows, member_offsets), found_names = members, pairs.found_name
    for query in range(len(pairs.offsets) - 1):
        for turn in range(pairs.names.offsets[query], pairs.names.offsets[query + 1]):
            ours, slots = pairs.names.values[turn], int(turn >= 0)  # A literal 1 would compile _meet twice.
            size, weight, trigram_weight = _open(queries, ours, index, own, weights, our_trigrams)
            for pair in range(pairs.offsets[query], pairs.offsets[query + 1] if size else 0):
                first = member_offsets[pairs.concept[pair]]
                count = min(member_offsets[pairs.concept[pair] + 1] - first, _MOST_NAMES)
                theirs, standing, best, second, total = found_names[pair], -9.0, 0.0, 0.0, 0.0
                merit_of_best = label_merit = label_covered = best_cosine = 0.0
                for at in range(size):
                    covered_by_all[at] = 0
                for number in range(count + 1):
                    name = member_rows[first + number] if number < count else found_names[pair]
                    name_weight = name_covered = shared = squares = term_covered = 0.0
                    for at in range(size):
                        covered[at] = 0
                    for place in range(offsets[name], offsets[name + 1]):
                        word = words[place]
                        if slot_of[word] == 0 and slots < _MOST_MET:
                            _meet(word, slots, met, queries, own[:size], index, our_trigrams, costs)
                            slots += 1
                        slot = slot_of[word]
                        name_weight += rarities[word] if met_best[slot] else surprises[place] / 255
                        shared, squares = shared + met_shared[slot], squares + met_weight[slot]
                        if met_best[slot]:
                            name_covered += rarities[word] * met_best[slot]
                            for at in range(size):
                                covered[at] = max(covered[at], met_likeness[slot, at])
                    for at in range(size):
                        term_covered += weights[at] * covered[at]
                        covered_by_all[at] = max(covered_by_all[at], covered[at])
                    name_covered /= name_weight + 1e-9
                    cosine = min(shared / (np.sqrt(squares * trigram_weight) + 1e-9), 1.0)
                    merit = (cosine + term_covered / weight + _OF_THE_NAME * name_covered) / (
                        2 + _OF_THE_NAME
                    )
                    best_cosine = max(best_cosine, cosine)
                    if number == 0:
                        label_merit, label_covered = merit, name_covered
                    if number < count:
                        best, second, total = max(best, merit), max(second, min(best, merit)), total + merit
                    own_standing = merit + (keys[name] == pairs.keys[ours]) - pairs.handicaps[turn]
                    own_standing += pairs.head_start[pair] * (name == found_names[pair])
                    if own_standing > standing:
                        theirs, standing, merit_of_best = name, own_standing, merit
                if standing <= best_standing[pair]:
                    continue
                row = result[pair]
                best_standing[pair], best_ours[pair], best_theirs[pair], row[:] = standing, ours, theirs, 0
                _describe(row, queries, own[:size], weights, index, theirs, met, covered)
                for at in range(size):
                    row[_COLUMN.term_covered_by_all_names] += weights[at] * covered_by_all[at] / weight
                    row[_COLUMN.terms_rarest_word_left_by_all_names] = max(
                        row[_COLUMN.terms_rarest_word_left_by_all_names],
                        weights[at] * (1 - covered_by_all[at]),
                    )
                row[_COLUMN.merit], row[_COLUMN.trigram_cosine] = merit_of_best, best_cosine
                row[_COLUMN.equal_key] = keys[theirs] == pairs.keys[ours]
                row[_COLUMN.label_merit], row[_COLUMN.label_covered] = label_merit, label_covered
                row[_COLUMN.second_merit] = second if count > 1 else best
                row[_COLUMN.mean_merit] = total / max(count, 1)
            for slot in range(1, slots):
                slot_of[met.words[slot]] = 0
            spelt = queries.words.spellings
            for word in own[:size]:
                for at in range(spelt.offsets[word], spelt.offsets[word + 1]):
                    our_trigrams[spelt.trigrams[at]] = 0
    return result, best_ours, best_theirs


@reordering_kernel
def _open(
    queries: QueryWords, name: int, index: WordIndex, own: Array, weights: Array, trigrams: Array
) -> tuple[int, float, float]:
    """List a name's distinct words, their weights and their trigrams. Returns the count and both totals."""
    (words, offsets), spelt = queries.words.of_name, queries.words.spellings
    size, weight, squares = 0, 1e-9, 0.0
    for word in words[offsets[name] : offsets[name + 1]][:MOST_WORDS]:
        is_new = True
        for at in range(size):
            is_new &= own[at] != word
        if is_new:
            own[size], weights[size] = word, queries.words.rarities[word]
            size, weight = size + 1, weight + queries.words.rarities[word]
            for trigram in spelt.trigrams[spelt.offsets[word] : spelt.offsets[word + 1]]:
                trigrams[trigram] = index.trigram_rarities[trigram]
                squares += trigrams[trigram] ** 2
    return size, weight, squares


@reordering_kernel
def _meet(
    word: int,
    slot: int,
    met: _Met,
    queries: QueryWords,
    own: Array,
    index: WordIndex,
    our_trigrams: Array,
    costs: Array,
) -> None:
    ours, theirs = queries.words.spellings, index.words.spellings
    (related, bounds), start, end = queries.related, theirs.offsets[word], theirs.offsets[word + 1]
    best, partner, shared, squares = 0.0, 0, 0.0, 0.0
    for at in range(len(own)):
        alike = 0.0
        for place in range(bounds[own[at]], bounds[own[at] + 1]):
            if related[place] == word:
                alike = max(alike, queries.likeness[place])
        if not alike and may_be_alike(ours.alphabets[own[at]], theirs.alphabets[word]):
            letters = ours.letters[ours.offsets[own[at]] : ours.offsets[own[at] + 1]]
            alike = likeness(letters, theirs.letters[start:end], costs)
            alike *= OF_TWO_KNOWN_WORDS if queries.places[own[at]] >= 0 else 1
        met.likeness[slot, at] = alike
        if alike > best:
            best, partner = alike, at
    for at in range(start, end):
        weight = index.trigram_rarities[theirs.trigrams[at]]
        shared, squares = shared + weight * our_trigrams[theirs.trigrams[at]], squares + weight * weight
    met.slot_of[word], met.words[slot], met.best[slot], met.partner[slot] = slot, word, best, partner
    met.shared_trigrams[slot], met.trigram_weight[slot] = shared, squares


@reordering_kernel
def _describe(
    row: Array,
    queries: QueryWords,
    own: Array,
    weights: Array,
    index: WordIndex,
    name: int,
    met: _Met,
    covered: Array,
) -> None:
    """Fill in the features of the best two names."""
    ours, theirs = queries.words, index.words
    words = theirs.of_name.values[theirs.of_name.offsets[name] : theirs.of_name.offsets[name + 1]]
    weight, last, steps, steps_on = 1e-9, -1, 0, 0
    for at in range(len(own)):
        covered[at] = 0
    for place in range(len(words)):
        word, slot = words[place], met.slot_of[words[place]]
        alike, rarity = met.best[slot], theirs.rarities[word]
        left, weight = rarity * (1 - alike), weight + rarity
        row[_COLUMN.name_covered] += rarity * alike
        row[_COLUMN.name_covered_exactly] += rarity * (alike == 1)
        row[_COLUMN.names_first_word_covered] += alike * (place == 0)
        row[_COLUMN.names_rarest_word_left] = max(row[_COLUMN.names_rarest_word_left], left)
        row[_COLUMN.names_weight_left] += left
        surprise = index.surprises[theirs.of_name.offsets[name] + place] / 255 * (1 - alike)
        row[_COLUMN.names_surprise_left] += surprise
        row[_COLUMN.names_essential_weight_left] += surprise * (1 - index.swaps.optional[word]) ** 2
        if alike < 1 and theirs.kinds[word]:
            is_number = theirs.kinds[word] == Kind.NUMBER.value
            row[_COLUMN.names_numbers_left if is_number else _COLUMN.names_marks_left] += 1
        if alike > 0.5:
            steps, steps_on, last = steps + 1, steps_on + (met.partner[slot] > last), met.partner[slot]
        for at in range(len(own) if alike else 0):
            covered[at] = max(covered[at], met.likeness[slot, at])
    row[_COLUMN.name_covered] /= weight
    row[_COLUMN.name_covered_exactly] /= weight
    row[_COLUMN.words_in_order] = steps_on / max(steps, 1)

    weight = early_weight = 1e-9
    for at in range(len(own)):
        word, alike, rarity = own[at], covered[at], weights[at]
        left, weight, early_weight = rarity * (1 - alike), weight + rarity, early_weight + rarity / (1 + at)
        row[_COLUMN.term_covered] += rarity * alike
        row[_COLUMN.term_covered_exactly] += rarity * (alike == 1)
        row[_COLUMN.term_covered_from_its_start] += rarity * alike / (1 + at)
        row[_COLUMN.terms_rarest_word_left] = max(row[_COLUMN.terms_rarest_word_left], left)
        row[_COLUMN.terms_weight_left] += left
        row[_COLUMN.rarest_word_covered] = max(row[_COLUMN.rarest_word_covered], rarity * alike)
        row[_COLUMN.term_unknown] += rarity * (queries.places[word] < 0) * (1 - alike)
        if ours.kinds[word] == Kind.NUMBER.value:
            row[_COLUMN.numbers_covered if alike == 1 else _COLUMN.terms_numbers_left] += 1
        elif ours.kinds[word]:
            row[_COLUMN.terms_marks_left] += alike < 1
        else:
            row[_COLUMN.words_covered] += alike
        letters = ours.spellings.letters[ours.spellings.offsets[word] : ours.spellings.offsets[word + 1]]
        for start in range(len(words) - len(letters) + 1 if alike < 1 and len(letters) > 1 else 0):
            spelt = 0
            while (
                spelt < len(letters)
                and theirs.spellings.letters[theirs.spellings.offsets[words[start + spelt]]] == letters[spelt]
            ):
                spelt += 1
            row[_COLUMN.initials_covered] = max(
                row[_COLUMN.initials_covered], spelt * (spelt == len(letters))
            )
    row[_COLUMN.term_covered] /= weight
    row[_COLUMN.term_covered_exactly] /= weight
    row[_COLUMN.term_covered_from_its_start] /= early_weight
    row[_COLUMN.term_unknown] /= weight
    row[_COLUMN.terms_first_word_covered], row[_COLUMN.term_weight] = covered[0], weight
