"""What the training loop is given, wherever the pairs come from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from atomlink.arrays import Array
from atomlink.config import WorkerSettings
from atomlink.evaluation.baselines import LabelledPairs
from atomlink.models.inputs import Features
from atomlink.storage import Location
from atomlink.training.model_folder import ModelCard

if TYPE_CHECKING:
    from atomlink.training.ranks import Ranks


class PairSource(Protocol):
    def __len__(self) -> int: ...

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Array]: ...

    def share(self, rank: int, ranks: int) -> Iterator[LabelledPairs]: ...


@dataclass(frozen=True)
class Material:
    training: PairSource
    validation: PairSource | None
    features: Features
    vectors: Array
    words: Callable[[], list[str]] = list  # of the vectors; read only when a model is saved
    weights: Mapping[str, Array] | None = None  # to start from


@dataclass(frozen=True)
class Course:
    """A job that trains the model on `card`, and stores it in `out`."""

    card: ModelCard
    out: Location

    def material(self, workers: WorkerSettings) -> Material:
        raise NotImplementedError

    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]:
        from atomlink.training.loop import Run

        return Run(self, ranks, workers).finish()
