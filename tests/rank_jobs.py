"""Real training jobs with a probe or an accident added. Workers import this module."""

import io
import os
import signal
import time
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from atomlink.config import load_settings
from atomlink.distributed.watchdog import with_heartbeat
from atomlink.storage import Location
from atomlink.training.training_jobs import LakeJob
from releases import release_in


def plan(lake, out, settings):
    chosen = load_settings(overrides=settings)
    return LakeJob.plan(release_in(lake), chosen, Location.of(out)), chosen


@dataclass
class FinalStates:
    """Train each job, and return every rank's weights."""

    jobs: list

    def run(self, ranks, workers):
        states = []
        for job in self.jobs:
            run = job.trainer(ranks, workers)
            run.finish()
            states.append(ranks.gather(run.train_step.encoder.export() | {"vectors": run.train_step.vectors}))
        return states


@dataclass
class OnHost:
    """What of the step that a GPU gets would leave it. The step is traced, and never run."""

    job: LakeJob

    def run(self, ranks, workers):
        import horovod.tensorflow as hvd

        with (
            patch("atomlink.models.encoder.has_gpu", return_value=True),
            patch("keras.src.backend.tensorflow.rnn._is_gpu_available", return_value=True),
        ):
            return self.job.trainer(ranks, workers).train_step.host_operations(), hvd.nccl_built()


@dataclass
class Accident:
    """Something happens to the last rank, just before a step."""

    job: LakeJob
    what: str
    step: int

    def run(self, ranks, workers):
        run = self.job.trainer(ranks, workers)
        real_step, calls = run.train_step.step, iter(range(1, 10**6))

        def step(batch, *arguments):
            if next(calls) == self.step and ranks.rank == ranks.size - 1:
                batch = self.happen(run.train_step, batch)
            return real_step(batch, *arguments)

        run.train_step.step = step
        return run.finish()

    def happen(self, train_step, batch):
        if self.what == "stuck":
            time.sleep(3600)
        elif self.what == "nan":
            return replace(batch, labels=batch.labels * float("nan"))
        elif self.what == "collapse":
            train_step.encoder.load(train_step.encoder.export() | {"name_lstm.bias": np.full(200, -1e4)})
        else:
            os.kill(os.getpid(), signal.Signals[self.what])
        return batch


@dataclass
class SlowWrite:
    seconds: int

    def run(self, ranks, workers):
        def write():
            stream = with_heartbeat(io.BytesIO())
            for _ in range(self.seconds):
                time.sleep(1)
                stream.write(b"x")
            return stream.tell()

        return ranks.gather(ranks.on_first(write))
