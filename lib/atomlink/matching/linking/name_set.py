"""Names by concept, with all the indexes that find them: a release's, or those of a user's examples."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.datasets.name_index import index_vectors, nearest
from atomlink.datasets.parallel import in_parts
from atomlink.matching.linking.readings import Readings, unspaced
from atomlink.numeric.arrays import Array, Ragged, look_up
from atomlink.numeric.hashing import HashIndex
from atomlink.numeric.quantised import Quantised
from atomlink.text.free_text import is_abbreviation
from atomlink.text.names import Names, letters_of, word_hashes
from atomlink.text.spelling import SpellingIndex, letters_in, spelling_hashes

_NEAREST, _PROBES = 24, 32
_MOST_EQUAL, _MOST_INITIALS = 24, 6


class Likeness(IntEnum):
    """Of a term's letters to a name's."""

    NONE = 0
    INITIALS = 1
    SLIP = 2
    SAME = 3


class Hits(NamedTuple):
    reading: Array
    name: Array
    likeness: Array


@dataclass(frozen=True)
class NameSet:
    """A concept has one name for each key, and the preferred ones first."""

    names: Names
    offsets: Array  # where each concept's names start
    concept_of: Array
    uses: Array  # how many of the given names each one stands for
    is_abbreviation: Array
    word_hashes: Array
    vectors: Quantised
    by_key: HashIndex
    by_initials: HashIndex
    by_spelling: SpellingIndex
    by_vector: Array  # FAISS's index, as bytes

    @classmethod
    def of(
        cls, given: Names, concept_of: Array, preferred: Array, concepts: int, vectors: Quantised
    ) -> tuple["NameSet", Array]:
        """And the row of each given name, or -1 if it has no word."""
        members = given.distinct_by(concept_of, preferred, concepts)
        names, identities = given.take(members.values), given.keys + concept_of.astype(np.uint64)
        order = np.argsort(identities[members.values])
        row_of = np.append(order, -1)[look_up(identities[members.values][order], identities)]
        # A hash with many names gives those of the largest concepts.
        kept = np.flatnonzero(row_of >= 0)
        kept = kept[np.argsort(-np.bincount(concept_of)[concept_of[kept]], kind="stable")]
        spelt = Ragged.concatenate(in_parts(_letters, given.texts)).take(kept)
        phrases = kept[np.isin(given.words.lengths[kept], range(2, _MOST_INITIALS + 1))]
        letters, words = letters_of(given.vocabulary), given.words.take(phrases)
        initials = spelling_hashes(letters.values[letters.offsets[words.values]], words.offsets)
        vectors = Quantised(*(column[members.values] for column in vectors))
        return cls(
            names,
            members.offsets,
            members.owners,
            np.bincount(row_of[kept], minlength=len(names)),
            _are_abbreviations(names.texts),
            word_hashes(names.vocabulary),
            vectors,
            HashIndex.of(given.keys[kept], row_of[kept]),
            HashIndex.of(initials, row_of[phrases]),
            SpellingIndex.of(spelt, row_of[kept]),
            faiss.serialize_index(index_vectors(len(names), vectors.floats, probes=_PROBES)),
        ), row_of

    def rows_of(self, concepts: Array) -> Ragged:
        return Ragged.spans(self.offsets[concepts], self.offsets[concepts + 1] - self.offsets[concepts])

    def hits(self, readings: Readings, allowed: Array | None = None, breadth: int = 1) -> Hits:
        """The names worth a look. Those of `allowed` concepts get a search of their own."""
        reading, name, is_equal = self.by_spelling.near(readings.letters)
        found = [Hits(reading, name, np.where(is_equal, Likeness.SAME, Likeness.SLIP))]
        initials = spelling_hashes(*readings.letters) * (readings.names.words.lengths <= 2)
        for index, hashes, likeness in (
            (self.by_key, readings.names.keys, Likeness.NONE),
            (self.by_initials, initials, Likeness.INITIALS),
        ):
            rows = index.find(hashes, _MOST_EQUAL)
            found.append(Hits(rows.owners, rows.values, np.full(len(rows.values), likeness)))
        # Where a name is spelt almost as the term, one reading is enough to find its rivals.
        is_spelt = np.bincount(readings.term_of[reading], minlength=readings.terms)[readings.term_of] > 0
        is_last = np.isin(np.arange(len(is_spelt)), readings.offsets[1:] - 1)
        asked = np.flatnonzero((readings.names.keys != 0) & (is_last | ~is_spelt))
        for among in [None] if allowed is None else [None, allowed[self.concept_of]]:
            near = nearest(self._index, readings.vectors.floats(asked), among, _NEAREST * breadth)[0]
            row, place = np.nonzero(near >= 0)
            found.append(Hits(asked[row], near[row, place], np.full(len(place), Likeness.NONE)))
        return Hits(*map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def _index(self) -> Any:
        return faiss.deserialize_index(self.by_vector)


def _letters(texts: pa.Array) -> Ragged:
    return letters_in(map(unspaced, texts.to_pylist()))


def _are_abbreviations(texts: pa.Array) -> Array:
    found = np.zeros(len(texts), bool)
    words = np.flatnonzero(pc.invert(pc.match_substring(texts, " ")))
    found[words] = list(map(is_abbreviation, texts.take(words).to_pylist()))
    return found
