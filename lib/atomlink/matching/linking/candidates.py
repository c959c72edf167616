"""Concepts that a term may mean, each with the name and the reading that go best together."""

from typing import NamedTuple

import numpy as np

from atomlink.matching.features.columns import numbered
from atomlink.matching.features.word_model import WordModel
from atomlink.matching.linking.name_set import Hits, NameSet
from atomlink.matching.linking.readings import Readings
from atomlink.numeric.arrays import Array, look_up, ranks_by
from atomlink.numeric.compiled import kernel
from atomlink.numeric.quantised import Quantised, product
from atomlink.text.names import word_hashes

# Over all of a concept's names.
OVERALL = {
    "merit": 1,
    "best_cosine": 1,
    "second_cosine": 1,
    "mean_cosine": 1,
    "label_cosine": 1,
    "coverage": 1,
    "names": 0,
    "uses": 1,
    "uses_of_the_name": 1,
    "is_label": 1,
    "likeness": 0,
}
_COLUMN, _COLUMNS = numbered(OVERALL), len(OVERALL)
_BONUS = np.array([0, 0.9, 1.2, 2])  # by likeness
_MOST_WITHOUT_BONUS, _BESIDE_SPELT = 3.6, 3
_MOST_WORDS = 40
NO_NAME = -1


class Withheld(NamedTuple):
    """For each term, a concept whose name with this key it may not see; with the key 0, all its names."""

    concept: Array
    key: Array

    @classmethod
    def nothing(cls, terms: int) -> "Withheld":
        return cls(np.full(terms, -1), np.zeros(terms, np.uint64))


class Candidates(NamedTuple):
    """In the order of their terms."""

    term: Array
    concept: Array
    reading: Array
    name: Array  # NO_NAME if the set has none of the concept
    overall: Array

    def take(self, rows: Array) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    @property
    def pairs(self) -> Array:
        return pair_numbers(self.term, self.concept)

    def are_among_best(self, limit: int, allowed: Array | None = None, is_brief: bool = False) -> Array:
        """Of all concepts, or of the allowed ones. A brief list has few rivals of a name spelt alike."""
        merit = self.overall[:, _COLUMN.merit]
        ranks = ranks_by(self.term, merit)
        is_kept = ranks < limit
        if is_brief:
            is_spelt = merit > _MOST_WITHOUT_BONUS
            has_spelt = np.bincount(self.term, is_spelt)[self.term] > 0
            is_kept &= is_spelt | ~has_spelt | (ranks < _BESIDE_SPELT)
        if allowed is not None:
            own = allowed[self.concept]
            is_kept |= own & (ranks_by(self.term, np.where(own, merit, -np.inf)) < limit)
        return is_kept & (self.name != NO_NAME)


def pair_numbers(term: Array, concept: Array) -> Array:
    return term.astype(np.int64) << 32 | concept


def pairs_hit(names: NameSet, readings: Readings, hits: Hits) -> Array:
    return np.unique(pair_numbers(readings.term_of[hits.reading], names.concept_of[hits.name]))


def candidates_of(
    pairs: Array, names: NameSet, readings: Readings, hits: Hits, words: WordModel, withheld: Withheld
) -> Candidates:
    """For ascending `pair_numbers`."""
    term, concept = pairs >> 32, pairs & 0xFFFFFFFF
    hit_term, hit_concept = readings.term_of[hits.reading], names.concept_of[hits.name]
    is_withheld = (hit_concept == withheld.concept[hit_term]) & (
        names.names.keys[hits.name] == withheld.key[hit_term]
    )
    spelt = np.flatnonzero((hits.likeness > 0) & ~is_withheld)
    # A term as it was written is better evidence than another reading that is as like.
    likeness = 2 * hits.likeness[spelt] + (hits.reading == readings.offsets[hit_term])[spelt]
    order = np.argsort(likeness, kind="stable")
    places = look_up(pairs, pair_numbers(hit_term, hit_concept)[spelt])[order]
    closest, likest = np.full(len(pairs) + 1, NO_NAME), np.zeros(len(pairs) + 1, np.int64)
    closest[places], likest[places] = hits.name[spelt][order], likeness[order]
    hashes = word_hashes(readings.names.vocabulary)
    reading, name, overall = _compare(
        term,
        concept,
        closest,
        likest,
        np.where(withheld.concept[term] == concept, withheld.key[term], np.uint64(1)),
        readings.offsets,
        (readings.corrections + readings.expansions) * 0.02,
        words.rarities.of_words(hashes),
        _Side(*readings.names.words, hashes, readings.names.keys, readings.vectors),
        _Side(*names.names.words, names.word_hashes, names.names.keys, names.vectors),
        names.offsets,
        names.uses,
    )
    return Candidates(term, concept, reading, name, overall)


class _Side(NamedTuple):
    words: Array
    offsets: Array
    hashes: Array
    keys: Array
    vectors: Quantised


@kernel
def _compare(
    terms: Array,
    concepts: Array,
    closest: Array,
    likeness: Array,
    withheld: Array,
    readings: Array,
    penalties: Array,
    rarities: Array,
    ours: _Side,
    theirs: _Side,
    members: Array,
    uses: Array,
) -> tuple[Array, Array, Array]:
    best_reading, best_name = readings[terms], np.full(len(terms), NO_NAME)
    result = np.zeros((len(terms), _COLUMNS), np.float32)
    is_covered = np.zeros(_MOST_WORDS, np.bool_)
    (our_codes, our_scales), (their_codes, their_scales) = ours.vectors, theirs.vectors
    our_words, our_offsets, our_hashes, our_keys = ours[:4]
    their_words, their_offsets, their_hashes, their_keys = theirs[:4]
    for pair in range(len(terms)):
        row, first, end = result[pair], members[concepts[pair]], members[concepts[pair] + 1]
        for reading in range(readings[terms[pair]], readings[terms[pair] + 1]):
            own = our_words[our_offsets[reading] : our_offsets[reading + 1]][:_MOST_WORDS]
            weight = best = second = total = label = covered = 0.0
            for at, word in enumerate(own):
                weight += rarities[word]
                is_covered[at] = False
            names = used = 0
            for name in range(first, end if len(own) and withheld[pair] else first):
                if their_keys[name] == withheld[pair]:
                    continue
                cosine = product(our_codes[reading], their_codes[name]) * our_scales[reading]
                cosine *= their_scales[name]
                shared = matched = 0.0
                for at, word in enumerate(own):
                    for place in range(their_offsets[name], their_offsets[name + 1]):
                        if their_hashes[their_words[place]] == our_hashes[word]:
                            shared, matched, is_covered[at] = shared + rarities[word], matched + 1, True
                            break
                size = max(matched, their_offsets[name + 1] - their_offsets[name])
                merit = 2 + cosine + 0.25 * (shared / weight + matched / size) - penalties[reading]
                merit += their_keys[name] == our_keys[reading]
                merit += _BONUS[likeness[pair] // 2] * (name == closest[pair])
                if merit > row[_COLUMN.merit]:
                    row[_COLUMN.merit], best_reading[pair], best_name[pair] = merit, reading, name
                    row[_COLUMN.uses_of_the_name], row[_COLUMN.is_label] = uses[name], names == 0
                best, second = max(best, cosine), max(second, min(best, cosine))
                label = label if names else cosine
                total, names, used = total + cosine * uses[name], names + 1, used + uses[name]
            if names and best_reading[pair] == reading:
                for at, word in enumerate(own):
                    covered += rarities[word] * is_covered[at]
                row[_COLUMN.best_cosine], row[_COLUMN.second_cosine] = best, second if names > 1 else best
                row[_COLUMN.mean_cosine], row[_COLUMN.label_cosine] = total / used, label
                row[_COLUMN.coverage], row[_COLUMN.likeness] = covered / weight, likeness[pair]
                row[_COLUMN.names], row[_COLUMN.uses] = names, used
    return best_reading, best_name, result
