"""Pairs of names to learn words from: synonyms, and the most similar names of other concepts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atomlink.datasets.rivals import NO_RIVAL, nearest_rivals
from atomlink.distributed.ranks import Ranks
from atomlink.matching.catalog.catalog import Catalog
from atomlink.numeric.arrays import Array, ranks_by, ranks_within
from atomlink.text.names import NameEncoder, Names

_NAMES_PER_CONCEPT = 20
_NEIGHBOURS = 8
_ENCODER_PAIRS_PER_CONCEPT = 16


class LabelledNames(NamedTuple):
    names: Names
    left: Array
    right: Array
    label: Array
    concept: Array  # of the left name

    @classmethod
    def joined(cls, parts: Sequence["LabelledNames"]) -> "LabelledNames":
        starts = np.cumsum([0, *(len(part.names) for part in parts)])
        columns = [
            (part.left + start, part.right + start, part.label, part.concept * len(parts) + number)
            for number, (part, start) in enumerate(zip(parts, starts, strict=False))
        ]
        return cls(
            Names.joined([part.names for part in parts]), *map(np.concatenate, zip(*columns, strict=True))
        )

    def take(self, rows: Array) -> "LabelledNames":
        return LabelledNames(
            self.names, self.left[rows], self.right[rows], self.label[rows], self.concept[rows]
        )

    def for_encoder(self, seed: int) -> Array:
        """Rows of left, right and label: a few synonyms from each concept, and all negatives."""
        turn = ranks_by(self.concept * 2 + self.label, np.random.default_rng(seed).random(len(self.label)))
        is_kept = (self.label == 0) | (turn < _ENCODER_PAIRS_PER_CONCEPT)
        return np.column_stack([self.left, self.right, self.label])[is_kept]


def mine(catalog: Catalog, concepts: Array, encoder: NameEncoder) -> LabelledNames:
    """From the names of these concepts alone."""
    members = catalog.members.take(concepts).head(_NAMES_PER_CONCEPT)
    names, concept = catalog.names.take(members.values), members.owners
    rows = np.arange(len(names))
    later = members.offsets[concept + 1] - rows - 1
    first = np.repeat(rows, later)
    hits = nearest_rivals(
        lambda own: encoder.name_vectors(names.take(own)),
        concept,
        names.keys,
        rows >= 0,
        _NEIGHBOURS,
        Ranks(),
    )
    query, column = np.nonzero(hits != NO_RIVAL)
    left, right = np.append(first, query), np.append(first + 1 + ranks_within(later), hits[query, column])
    return LabelledNames(names, left, right, (concept[left] == concept[right]).astype(int), concept[left])
