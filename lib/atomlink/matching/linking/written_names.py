"""Each concept's names as its sources wrote them. The indexes keep only one for each key."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz import process
from rapidfuzz.distance import Indel

from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.hashing import pair_hashes, text_hashes


class WrittenNames(NamedTuple):
    texts: pa.Array  # by concept, each once
    offsets: Array  # where each concept's start
    of_row: Ragged  # those that each row of the release's NameSet stands for
    row: Array  # of each in that set, or -1 if it has no word

    @classmethod
    def of(cls, texts: pa.Array, concept_of: Array, row_of: Array, concepts: int) -> "WrittenNames":
        identities = text_hashes(texts, 0) + pair_hashes(concept_of, concept_of, np.uint64(0))
        distinct = np.sort(np.unique(identities, return_index=True)[1])
        members = Ragged.grouping(concept_of[distinct], distinct, concepts)
        row = row_of[members.values]
        of_row = Ragged.grouping(row[row >= 0], np.flatnonzero(row >= 0), row.max() + 1)
        return cls(texts.take(members.values), members.offsets, of_row, row)

    @property
    def concept_of(self) -> Array:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def closest(self, terms: pa.Array, rows: Ragged) -> Array:
        """For each term that has any `rows` of names, the one that is spelt most like it."""
        owners, distances = rows.owners, np.zeros(len(rows.values), np.int32)
        contested = np.flatnonzero(rows.lengths[owners] > 1)
        pairs = terms.take(owners[contested]).to_pylist(), self.texts.take(rows.values[contested]).to_pylist()
        distances[contested] = process.cpdist(*pairs, scorer=Indel.distance, dtype=np.int32)
        return rows.values[ranks_by(owners, -distances) == 0]

    def as_written(self, terms: pa.Array, rows: Array) -> pa.Array:
        """Of the names that each of these rows of the NameSet stands for, the one most like the term."""
        return self.texts.take(self.closest(terms, self.of_row.take(rows)))

    def lists(self, concepts: Array) -> pa.ListArray:
        """The names of each of these concepts. A negative one has none."""
        starts = self.offsets[concepts]
        rows = Ragged.spans(starts, (self.offsets[concepts + 1] - starts) * (concepts >= 0))
        return pa.ListArray.from_arrays(rows.offsets.astype(np.int32), self.texts.take(rows.values))
