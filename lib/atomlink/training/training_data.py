"""What the training loop is given, wherever the pairs come from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from atomlink.evaluation.baselines import LabelledPairs
from atomlink.models.batches import Features
from atomlink.numeric.arrays import Array


class PairSource(Protocol):
    def __len__(self) -> int: ...

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Array]: ...

    def share(self, rank: int, ranks: int) -> Iterator[LabelledPairs]: ...


@dataclass(frozen=True)
class TrainingData:
    training: PairSource
    validation: PairSource | None
    features: Features
    vectors: Array
    words: Callable[[], list[str]] = list  # of the vectors; read only when a model is saved
    weights: Mapping[str, Array] | None = None  # to start from
