"""One rank's batches, prepared ahead of the model on a thread of their own."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from atomlink.datasets.pair_stream import in_steps
from atomlink.numeric.arrays import Array

_STEPS_AT_ONCE, _TASKS_AHEAD = 8, 2


@dataclass(frozen=True)
class StepInput:
    atoms: Any  # as the training step packs them
    labels: Array
    weight: float  # of each of this rank's pairs in the step's mean loss
    pairs: int  # on all ranks together


def feed(
    windows: Iterator[Array], pack: Callable[[Array], Any], batch_size: int, rank: int, ranks: int
) -> Iterator[StepInput]:
    """Windows are drawn on the caller's thread, as ranks may exchange them, and must do so in step."""

    def prepare(step: Array) -> StepInput:
        mine, weight = step[rank::ranks], 1 / len(step)
        if not len(mine):
            # An epoch's last step may have too few pairs, yet every rank must join its allreduce.
            mine, weight = step, 0.0
        return StepInput(pack(mine), mine[:, 2].astype(np.float32), weight, len(step))

    steps = in_steps(windows, batch_size * ranks)
    with ThreadPoolExecutor(1) as thread:

        def ask() -> Callable[[], list[StepInput]]:
            return thread.submit(list, map(prepare, list(islice(steps, _STEPS_AT_ONCE)))).result

        pending = deque(ask() for _ in range(_TASKS_AHEAD))
        while ready := pending.popleft()():
            pending.append(ask())
            yield from ready
