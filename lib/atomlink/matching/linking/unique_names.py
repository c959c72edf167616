"""Names that only one concept has. A term that is one of them, or one edit from it alone, needs no ranking.

This only finds. Whether the edit is a slip is for `decide` to say.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.linking.name_set import NameSet
from atomlink.matching.linking.synthetic_terms import NO_CONCEPT, SyntheticTerms
from atomlink.matching.linking.written_names import WrittenNames
from atomlink.numeric.arrays import Array, Ragged, look_up
from atomlink.text.spelling import SpellingIndex, spelling_hashes

_SHORTEST = 9  # Shorter terms may be abbreviations, or near many names.
_LEAST_CONFIDENCE = 0.99
_MOST_CASES = 24


class Found(NamedTuple):
    term: Array
    name: Array  # among the written names
    is_misspelt: Array

    def take(self, rows: Array) -> "Found":
        return Found(*(column[rows] for column in self))


@dataclass(frozen=True)
class UniqueNames:
    by_spelling: SpellingIndex  # of all written names, in small letters
    concept: Array  # of each of those, or NO_CONCEPT if another concept has its key too
    confidence: Array  # in a term that is spelt right, and in one that is not

    @classmethod
    def of(cls, written: WrittenNames, names: NameSet, trial: SyntheticTerms) -> "UniqueNames":
        """Their confidence is how often they are right on the `trial`."""
        is_unique = np.append(names.by_key.find(names.names.keys, 2).lengths == 1, False)
        by_spelling = SpellingIndex.of(_letters(written.texts), np.arange(len(written.texts)))
        unique = cls(
            by_spelling, np.where(is_unique[written.row], written.concept_of, NO_CONCEPT), np.ones(2)
        )
        trial = trial.take(np.flatnonzero(trial.withheld.concept == NO_CONCEPT))
        found = unique.find(pa.array(trial.texts, pa.string()), written)
        # A term that is spelt as a name means that name, whatever it was made from.
        is_right = (unique.concept[found.name] == trial.truth[found.term]) | ~found.is_misspelt
        right, tried = (np.bincount(found.is_misspelt, own, 2) for own in (is_right, None))
        return replace(unique, confidence=(right + 1) / (tried + 2))

    def find(self, terms: pa.Array, written: WrittenNames) -> Found:
        letters, known = _letters(terms), self.by_spelling.known
        hashes, is_long = spelling_hashes(*letters), np.asarray(pc.utf8_length(terms)) >= _SHORTEST
        is_misspelt = look_up(known.hashes, hashes) < 0
        equal, misspelt = known.find(hashes, _MOST_CASES), np.flatnonzero(is_misspelt & is_long)
        row, near, _ = self.by_spelling.near(letters.take(misspelt))
        term, name = np.append(equal.owners, misspelt[row]), np.append(equal.values, near)
        # Every name that a term meets must be of one concept.
        concept = np.full(len(terms), NO_CONCEPT)
        concept[term] = self.concept[name]
        concept[term[self.concept[name] != concept[term]]] = NO_CONCEPT
        is_found = (
            is_long
            & (concept != NO_CONCEPT)
            & (self.confidence[is_misspelt.astype(int)] >= _LEAST_CONFIDENCE)
        )
        names = Ragged.grouping(term[is_found[term]], name[is_found[term]], len(terms))
        return Found(np.flatnonzero(is_found), written.closest(terms, names), is_misspelt[is_found])


def _letters(texts: pa.Array) -> Ragged:
    return Ragged.from_texts(pc.utf8_lower(texts))
