"""One rank's batches, prepared ahead of the model on a thread of their own."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from atomlink.datasets.pair_stream import in_steps
from atomlink.numeric.arrays import Array

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class StepInput:
    atoms: Any  # as the training step packs them
    labels: Array
    weight: float  # of each of this rank's pairs in the step's mean loss
    pairs: int  # on all ranks together


def feed(
    windows: Iterator[Array], pack: Callable[[Array], Any], batch_size: int, rank: int, ranks: int
) -> Iterator[StepInput]:
    def prepare(step: Array) -> StepInput:
        mine, weight = step[rank::ranks], 1 / len(step)
        if not len(mine):
            # An epoch's last step may have too few pairs, yet every rank must join its allreduce.
            mine, weight = step, 0.0
        return StepInput(pack(mine), mine[:, 2].astype(np.float32), weight, len(step))

    return _ahead(map(prepare, in_steps(windows, batch_size * ranks)))


def _ahead(items: Iterator[_Item], at_once: int = 16, depth: int = 2) -> Iterator[_Item]:
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(list, islice(items, at_once)) for _ in range(depth))
        while ready := pending.popleft().result():
            pending.append(thread.submit(list, islice(items, at_once)))
            yield from ready
