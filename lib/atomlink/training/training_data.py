"""What the training loop is given, wherever the pairs come from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from atomlink.evaluation.baselines import LabelledPairs
from atomlink.models.batches import Features
from atomlink.models.subword.pair_head import PairHead
from atomlink.numeric.arrays import Array


class PairSource(Protocol):
    def __len__(self) -> int: ...

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Array]: ...

    def share(self, rank: int, ranks: int) -> Iterator[LabelledPairs]: ...


class Concepts(NamedTuple):
    """What tells a synonym from a negative among atoms that no pair joins."""

    of_atom: Array
    minable: Array  # the atoms that may be searched for negatives, ascending
    negatives: Array = np.zeros((0, 2), np.int32)  # pairs of atoms that serve where none is mined

    @classmethod
    def of_pairs(cls, rows: Array, keys: Array, training: Array) -> "Concepts":
        """Synonyms and equal keys join names. Others are not known to differ, so none is mined.

        The negatives are those among the `training` rows.
        """
        key_of = np.unique(keys, return_inverse=True)[1]
        left, right = key_of[rows[rows[:, 2] == 1, :2].T]
        links = sparse.coo_array((np.ones(len(left), bool), (left, right)), (len(keys), len(keys)))
        of_atom = connected_components(links, directed=False)[1][key_of]
        return cls(of_atom, np.zeros(0, int), training[training[:, 2] == 0, :2])


@dataclass(frozen=True)
class TrainingData:
    training: PairSource
    validation: PairSource | None
    features: Features
    vectors: Array
    words: Callable[[], list[str]] = list  # of the vectors; read only when a model is saved
    weights: Mapping[str, Array] | None = None  # to start from; some or all
    # The rest is for the subword encoder, which trains on synonyms alone.
    concepts: Concepts | None = None
    head_pairs: PairSource | None = None  # the validation pairs, if there are any. None fits no head.
    earlier_head: PairHead = field(default_factory=PairHead)  # to go on from
