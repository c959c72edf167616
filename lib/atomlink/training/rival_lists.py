"""For each atom that has a synonym to learn, a few names that it must not be taken for."""

from typing import NamedTuple

import numpy as np

from atomlink.datasets.rivals import NO_RIVAL, nearest_rivals
from atomlink.distributed.ranks import Ranks
from atomlink.models.subword.name_batches import NamePacker
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.words import RARITIES, rarities_of
from atomlink.numeric.arrays import Array, Ragged
from atomlink.training.training_data import Concepts

_PER_ATOM, _MORE_EACH_EPOCH = 16, 4


class RivalLists(NamedTuple):
    list_of_atom: Array  # -1, which is the empty last list, for an atom without any
    rivals: Array  # [list, _PER_ATOM]: atoms, and then NO_RIVAL

    @classmethod
    def none(cls) -> "RivalLists":
        return cls.of_pairs(np.zeros((0, 2), np.int32))

    @classmethod
    def of_pairs(cls, negatives: Array) -> "RivalLists":
        """From pairs of atoms that are known to differ."""
        atoms, owners = np.unique(negatives.T.ravel(), return_inverse=True)
        lists = Ragged.grouping(owners, negatives.T[::-1].ravel(), len(atoms))
        return cls._of(atoms, np.arange(len(atoms)), lists.padded(_PER_ATOM, NO_RIVAL))

    @classmethod
    def mined(cls, names: NamePacker, concepts: Concepts, ranks: Ranks) -> "RivalLists":
        """The names that are spelt most alike. A concept's names with one key share a list.

        A trained encoder would find worse ones. It has learned these atoms by heart, so their neighbours
        under it are not of the kind that it confuses among new names.
        """
        encoder = SubwordEncoder.untrained(
            names.shape, {RARITIES: rarities_of(names.names, names.shape)}, names.name_words
        )
        atoms, keys, concept_of = concepts.minable, names.names.keys, concepts.of_atom
        _, first, twin = np.unique(
            keys[atoms] + concept_of[atoms].astype(np.uint64), return_index=True, return_inverse=True
        )
        distinct, by_atom = np.sort(atoms[first]), np.argsort(np.argsort(atoms[first]))[twin]
        has_synonym = np.bincount(concept_of[atoms])[concept_of[distinct]] > 1
        found = nearest_rivals(
            lambda rows: encoder.encode(names, distinct[rows]),
            concept_of[distinct],
            keys[distinct],
            has_synonym,
            _PER_ATOM,
            ranks,
        )
        lists = np.where(has_synonym, np.cumsum(has_synonym) - 1, -1)[by_atom]
        return cls._of(atoms, lists, np.where(found == NO_RIVAL, NO_RIVAL, distinct[found]))

    @classmethod
    def _of(cls, atoms: Array, lists: Array, rivals: Array) -> "RivalLists":
        list_of_atom = np.full(atoms.max(initial=0) + 2, -1, np.int32)
        list_of_atom[atoms] = lists
        return cls(list_of_atom, np.pad(rivals.astype(np.int32), [(0, 1), (0, 0)], constant_values=NO_RIVAL))

    def chosen(self, atoms: Array, choices: Array, epoch: int) -> Array:
        """One for each atom, by its random number; or NO_RIVAL. Later epochs reach further down the lists."""
        lists = self.rivals[self.list_of_atom.take(atoms, mode="clip"), : _MORE_EACH_EPOCH * (epoch + 1)]
        return lists[np.arange(len(atoms)), choices % np.maximum((lists != NO_RIVAL).sum(1), 1)]
