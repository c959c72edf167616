"""A few steps of a training job, timed and thrown away."""

import time
from collections import deque
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from atomlink.config import WorkerSettings
from atomlink.datasets.feed import feed
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import heartbeat
from atomlink.training.budget import Budget
from atomlink.training.training_jobs import TrainingJob

_WARM_UP_STEPS = 40  # They build the graph, and use up the batches that were prepared meanwhile.


class Timing(NamedTuple):
    pairs_per_second: float
    budget: Budget
    workers: int


@dataclass(frozen=True)
class TimingJob:
    job: TrainingJob
    steps: int

    def run(self, ranks: Ranks, workers: WorkerSettings) -> Timing:
        from atomlink.training.train_step import Signals

        trainer, card = self.job.trainer(ranks, workers), self.job.card
        step, pairs = trainer.train_step, trainer.training
        step.start_epoch(0)
        windows = (window for epoch in count() for window in pairs.shuffled(card.seed, epoch))
        batches = feed(windows, step.pack, card.train.batch_size, ranks.rank, ranks.size)
        ends: deque[float] = deque(maxlen=self.steps + 1)
        for batch in islice(batches, _WARM_UP_STEPS + self.steps):
            step.step(batch, Signals())
            heartbeat()
            ends.append(time.monotonic())
        return Timing(
            self.steps * card.train.batch_size * ranks.size / (ends[-1] - ends[0]),
            trainer.budget,
            ranks.size,
        )
