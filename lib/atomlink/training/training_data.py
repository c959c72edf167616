"""What the training loop is given, wherever the pairs come from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from atomlink.evaluation.baselines import LabelledPairs
from atomlink.models.batches import Features
from atomlink.numeric.arrays import Array


class PairSource(Protocol):
    def __len__(self) -> int: ...

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Array]: ...

    def share(self, rank: int, ranks: int) -> Iterator[LabelledPairs]: ...


class Concepts(NamedTuple):
    """What tells a synonym from a negative among atoms that no pair joins."""

    of_atom: Array
    minable: Array  # the atoms that may be searched for negatives, ascending

    @classmethod
    def of_pairs(cls, rows: Array, keys: Array) -> "Concepts":
        """Synonyms and equal keys join names. Others are not known to differ, so none is mined."""
        key_of = np.unique(keys, return_inverse=True)[1]
        left, right = key_of[rows[rows[:, 2] == 1, :2].T]
        links = sparse.coo_array((np.ones(len(left), bool), (left, right)), (len(keys), len(keys)))
        return cls(connected_components(links, directed=False)[1][key_of], np.zeros(0, int))


@dataclass(frozen=True)
class TrainingData:
    training: PairSource
    validation: PairSource | None
    features: Features
    vectors: Array
    words: Callable[[], list[str]] = list  # of the vectors; read only when a model is saved
    weights: Mapping[str, Array] | None = None  # to start from; some or all
    concepts: Concepts | None = None  # for the contrastive loss
