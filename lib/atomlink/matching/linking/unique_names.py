"""Names that only one concept has. A term that is one of them, but for a misspelt word, needs no ranking."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.linking.name_set import NameSet
from atomlink.matching.linking.readings import Vocabulary
from atomlink.matching.linking.synthetic_terms import NO_CONCEPT, SyntheticTerms
from atomlink.numeric.arrays import Array, look_up
from atomlink.numeric.hashing import HashIndex, text_hashes
from atomlink.text.free_text import DOUBTS, are_look_alikes
from atomlink.text.meaning import words_contradict

_SHORTEST, _SHORTEST_MISSPELT = 9, 14  # Shorter terms may be abbreviations, or near several names.
_SHORTEST_WORD = 4
_LEAST_CONFIDENCE = 0.99


class Found(NamedTuple):
    term: Array
    name: Array
    is_misspelt: Array

    def take(self, rows: Array) -> "Found":
        return Found(*(column[rows] for column in self))


@dataclass(frozen=True)
class UniqueNames:
    by_text: HashIndex
    confidence: Array  # in a term that is spelt right, and in one that is not

    @classmethod
    def of(
        cls,
        texts: pa.Array,
        row_of_text: Array,
        names: NameSet,
        vocabulary: Vocabulary,
        trial: SyntheticTerms,
    ) -> "UniqueNames":
        """Their confidence is how often they are right on the `trial`."""
        is_unique = np.append(names.by_key.find(names.names.keys, 2).lengths == 1, False)
        kept = is_unique[row_of_text] & (np.asarray(pc.utf8_length(texts)) >= _SHORTEST)
        unique = cls(HashIndex.of(_hashes(texts)[kept], row_of_text[kept]), np.ones(2))
        trial = trial.take(np.flatnonzero(trial.withheld.concept == NO_CONCEPT))
        found = unique.find(pa.array(trial.texts, pa.string()), vocabulary)
        # A term that is spelt as a name means that name, whatever it was made from.
        is_right = (names.concept_of[found.name] == trial.truth[found.term]) | ~found.is_misspelt
        right, tried = (np.bincount(found.is_misspelt, own, 2) for own in (is_right, None))
        return replace(unique, confidence=(right + 1) / (tried + 2))

    def find(self, terms: pa.Array, vocabulary: Vocabulary) -> Found:
        place, lengths = look_up(self.by_text.hashes, _hashes(terms)), np.asarray(pc.utf8_length(terms))
        others = np.flatnonzero((place < 0) & (lengths >= _SHORTEST_MISSPELT))
        corrected = _corrected(pc.utf8_lower(terms.take(others)), vocabulary)
        place[others] = look_up(self.by_text.hashes, _hashes(corrected))
        term = np.flatnonzero(place >= 0)
        found = Found(term, self.by_text.rows[place[term]], np.isin(term, others))
        return found.take(self.confidence[found.is_misspelt.astype(int)] >= _LEAST_CONFIDENCE)


def _hashes(texts: pa.Array) -> Array:
    return text_hashes(pc.utf8_lower(texts), 0) if len(texts) else np.zeros(0, np.uint64)


def _corrected(terms: pa.Array, vocabulary: Vocabulary) -> pa.Array:
    """But a word never becomes its opposite, and a doubt stays one."""
    pieces = pc.split_pattern(pc.replace_substring_regex(terms, r"(\pL+)", "\0\\1\0"), "\0")
    numbered = pc.list_flatten(pieces).dictionary_encode()
    words = numbered.dictionary.to_pylist()
    asked = [word for word in words if len(word) >= _SHORTEST_WORD and word.isalpha()]
    spelling = {
        written: meant
        for written, meant, *_, is_known in vocabulary.look_up(asked)
        if not (is_known or written in DOUBTS or words_contradict(written, meant))
        if not are_look_alikes(written, meant)
    }
    spelt = pa.array([spelling.get(word, word) for word in words], pa.string()).take(numbered.indices)
    return pc.binary_join(pa.ListArray.from_arrays(pieces.offsets, spelt), "")
