"""Atoms as the default model reads them: a name, and what its source says around it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atomlink.models.subword.name_batches import NameBatch, NamePacker
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.sets import shared_counts
from atomlink.text.meaning import lowered_if_opposite
from atomlink.text.names import Names

NAMES_COMPARED = 48  # of a source concept
NOTHING = -1
_ATOMS_AT_ONCE = 10_000


class Context(NamedTuple):
    concept_of: Array  # each atom's source concept, or NOTHING for an atom that comes alone
    source_of: Array  # its source, or NOTHING where that is not known
    synonyms: Ragged | None  # for each source concept, rows of its names, the preferred one first
    relatives: Ragged  # and the words of its parents, children and group


@dataclass(frozen=True)
class SubwordFeatures:
    packer: NamePacker  # of the atoms' names, and after them any that only the context needs
    context_words: int
    context: Context | None = None

    @property
    def names(self) -> Names:
        return self.packer.names

    def pack(self, atoms: Array) -> NameBatch:
        return self.packer.pack(atoms)

    def in_parts(self, atoms: Array) -> list[Array]:
        """Places in `atoms`, few enough to encode at once. A source concept's stay together."""
        order = np.argsort(self.context.concept_of[atoms] if self.context else atoms, kind="stable")
        return [order[start : start + _ATOMS_AT_ONCE] for start in range(0, len(order), _ATOMS_AT_ONCE)]

    def has_context(self, atoms: Array) -> Array:
        return self.context.concept_of[atoms] != NOTHING if self.context else np.zeros(len(atoms), bool)

    def synonyms(self, atoms: Array, limit: int = NAMES_COMPARED) -> Ragged:
        """An atom without any is its own."""
        if self.context is None or self.context.synonyms is None:
            return Ragged(atoms, np.arange(len(atoms) + 1))
        listed = self.context.synonyms.take_or_none(self.context.concept_of[atoms]).head(limit)
        alone = np.flatnonzero(listed.lengths == 0)
        return Ragged.grouping(
            np.append(listed.owners, alone), np.append(listed.values, atoms[alone]), len(atoms)
        )

    def relatives(self, atoms: Array) -> Ragged:
        assert self.context
        return self.context.relatives.take_or_none(self.context.concept_of[atoms])

    def vetted(self, scores: Array, left: Array, right: Array, limit: int = NAMES_COMPARED) -> Array:
        """Names without words match nothing. Nor do opposites, unless they share a synonym."""
        ours, theirs = (self.synonyms(side, limit) for side in (left, right))
        keys = [Ragged(self.names.keys[side.values], side.offsets) for side in (ours, theirs)]
        for side in keys:
            scores = scores * (side.values[side.offsets[:-1]] != 0)
        shared = shared_counts(*keys)
        rows = np.flatnonzero((shared == 0) | (ours.lengths + theirs.lengths - shared == 1))
        scores[rows] = lowered_if_opposite(scores[rows], self.names, left[rows], right[rows])
        return scores
