"""The synonyms that a release has, by their keys. No similarity would find those that share no word."""

from typing import NamedTuple

import numpy as np

from atomlink.matching.catalog.catalog import Catalog
from atomlink.numeric.arrays import Array, Ragged


class KnownSynonyms(NamedTuple):
    keys: Array = np.zeros(0, np.uint64)  # ascending
    concepts: Array = np.zeros(0, np.int32)

    @classmethod
    def of(cls, catalog: Catalog) -> "KnownSynonyms":
        members = catalog.names.distinct_by(catalog.concept_of, catalog.preferred, catalog.size)
        has_synonym = members.lengths[members.owners] > 1
        keys, concepts = catalog.names.keys[members.values[has_synonym]], members.owners[has_synonym]
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], concepts[order].astype(np.int32))

    def join(self, left: Array, right: Array) -> Array:
        """For each pair of keys, whether they differ and one concept has both."""
        cells = []
        for keys in (left, right):
            first, end = (self.keys.searchsorted(keys, side) for side in ("left", "right"))
            found = Ragged.gather(self.concepts, first, end - first)
            cells.append(found.owners << 32 | found.values)
        return np.isin(np.arange(len(left)), np.intersect1d(*cells) >> 32) & (left != right)
