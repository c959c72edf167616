"""Real training jobs with a probe or an accident added. Workers import this module."""

import io
import os
import signal
import time
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from atomlink.config import load_settings
from atomlink.datasets import pair_stream
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.rivals import nearest_rivals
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

        from placement import host_operations

        with (
            patch("atomlink.models.encoder.has_gpu", return_value=True),
            patch("keras.src.backend.tensorflow.rnn._is_gpu_available", return_value=True),
        ):
            graph = self.job.trainer(ranks, workers).train_step.function.graph
        exchanges = [own.type for own in graph.get_operations() if own.type.startswith("HorovodAll")]
        return host_operations(graph), exchanges, hvd.nccl_built()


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


@dataclass
class SlowStaging:
    """The last rank's node stages without a sign of life, while the others wait for it."""

    job: LakeJob
    seconds: int
    freezes: bool = False

    def run(self, ranks, workers):
        def write(folder):
            if self.freezes:
                os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(self.seconds)

        if ranks.rank == ranks.size - 1:
            NodeCache.of(workers).staged(self.job.tables.atoms, [str(self.job.out)], write)
        return self.job.run(ranks, workers)


@dataclass
class SharedWork:
    """An epoch and some rivals, as each rank gets them, and how much of the work it did."""

    pairs: object
    vectors: np.ndarray

    def run(self, ranks, workers):
        opened, encoded, real = [], [], pair_stream.open_parquet
        with patch.object(pair_stream, "open_parquet", lambda file: opened.append(file) or real(file)):
            split = pair_stream.Split(self.pairs, range(5), 3, ranks=ranks)
            epoch = np.concatenate(list(split.shuffled(0, 0, 130, window_pairs=120)))

        def vectors_of(rows):
            encoded.extend(rows)
            return self.vectors[rows]

        rows = np.arange(len(self.vectors))
        rivals = nearest_rivals(vectors_of, rows // 2, rows, rows % 3 > 0, 2, ranks)
        return ranks.gather((epoch, rivals, len(opened), len(encoded)))
