"""The training benchmark's measurements, as jobs for atomlink's own launchers."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import psutil

from atomlink.config import FOLDS, Settings, WorkerSettings
from atomlink.datasets.feed import feed
from atomlink.datasets.model_inputs import inputs_of
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pair_stream import Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Job, Ranks
from atomlink.evaluation.metrics import Tally
from atomlink.folds import Folds
from atomlink.machine import keep_freed_memory
from atomlink.model_store import ModelCard
from atomlink.training.budget import rate_at
from atomlink.training.training_jobs import LakeJob

WARM_UP_STEPS = 5  # They build the graph, and are timed for neither side.


@dataclass
class Ours:
    """Train on the first `pairs` pairs, or until validation reaches `target_f1`."""

    job: LakeJob
    pairs: int
    target_f1: float = 1
    validate_every: int = 0

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        from atomlink.training.train_step import Signals

        run, settings = self.job.trainer(ranks, workers), self.job.card.train
        step_pairs = settings.batch_size * ranks.size
        steps = self.pairs // step_pairs
        run.train_step.start_epoch(0)
        batches = feed(
            run.training.shuffled(0, 0), run.train_step.pack, settings.batch_size, ranks.rank, ranks.size
        )

        def validation_f1() -> float:
            return run.recipe.validate().measures["validation_f1"]

        checks, seconds, started = [], 0.0, time.perf_counter()
        for step, batch in enumerate(islice(batches, steps), 1):
            run.train_step.step(batch, Signals(rate_at((step - 0.5) / steps, settings)))
            seconds += (time.perf_counter() - started) * (step > WARM_UP_STEPS)
            if self.validate_every and (step % (self.validate_every // step_pairs) == 0 or step == steps):
                checks.append((step, validation_f1()))
                if checks[-1][1] >= self.target_f1:
                    break
            started = time.perf_counter()
        f1 = checks[-1][1] if checks else validation_f1()
        return _result(step, step_pairs, seconds, f1)


@dataclass
class Baseline:
    """The same pairs in the same order, from the same word vectors and initial weights."""

    job: LakeJob
    pairs: int

    def run(self, workers: WorkerSettings) -> dict[str, Any]:
        import keras

        import train_baseline
        from atomlink.models.encoder import build_encoder

        keep_freed_memory()
        cache, settings = NodeCache.of(workers), self.job.card.train
        features = inputs_of(self.job.card.kind).of_atoms(self.job.tables, self.job.card, cache)
        vectors = cache.vectors(self.job.vectors)
        keras.utils.set_random_seed(self.job.card.seed)
        weights = build_encoder(self.job.card.kind.network, vectors.shape[1]).export()
        model, encoder = train_baseline.build(features, vectors, weights)
        matrices, folds = train_baseline.padded(features), Folds.of(settings)
        steps = self.pairs // settings.batch_size
        training = Split(self.job.tables.pairs, folds.train, settings.ratio)
        left, right, labels = np.concatenate(list(training.shuffled(0, 0)))[: steps * settings.batch_size].T
        ends: list[float] = []
        model.fit(
            [matrix[side] for side in (left, right) for matrix in matrices],
            labels.astype(np.float32),
            batch_size=settings.batch_size,
            shuffle=False,
            verbose=0,
            callbacks=keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
            ),
        )
        tally = Tally()
        for pairs in Split(self.job.tables.pairs, folds.validation, settings.ratio).share(0, 1):
            atoms, places = np.unique([pairs.left, pairs.right], return_inverse=True)
            encoded = encoder.predict([matrix[atoms] for matrix in matrices], batch_size=1024, verbose=0)
            a, b = encoded[places.reshape(2, -1)]
            tally += Tally.of(np.exp(-np.abs(a - b).sum(1)), pairs.label)
        f1 = tally.metrics(tally.best_threshold())["f1"]
        return _result(steps, settings.batch_size, ends[-1] - ends[WARM_UP_STEPS - 1], f1)


@dataclass
class StreamAlone:
    """Read, shuffle and pack one epoch over all folds, with no model behind it."""

    tables: PinnedTables
    card: ModelCard
    batch_size: int

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        features = inputs_of(self.card.kind).of_atoms(self.tables, self.card, NodeCache.of(workers))

        def pack(pairs: np.ndarray) -> object:
            return features.pack(pairs[:, :2].T.ravel())

        split = Split(self.tables.pairs, range(FOLDS), self.tables.ratio)
        next(feed(split.shuffled(0, 0), pack, self.batch_size, 0, 1))  # Load the compiled kernel.
        process, private, pairs, started = psutil.Process(), 0, 0, time.perf_counter()
        for step, batch in enumerate(feed(split.shuffled(0, 1), pack, self.batch_size, 0, 1)):
            pairs += batch.pairs
            if step % 100 == 0:
                memory = process.memory_info()
                private = max(private, memory.rss - memory.shared)  # Mapped files count as shared.
        speed = round(pairs / (time.perf_counter() - started))
        return {"pairs": pairs, "pairs_per_second": speed, "private_gb": round(private / 1e9, 2)}


def in_fresh_process(
    job: Job | Baseline, workers: int, settings: Settings, onednn: str = "0"
) -> dict[str, Any]:
    os.environ |= {"TF_ENABLE_ONEDNN_OPTS": onednn, "PYTHONPATH": os.pathsep.join(sys.path)}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        if isinstance(job, Baseline):  # Our launcher's choice of threads suits our step, and slows `fit`.
            return process.submit(job.run, settings.workers).result()
        return process.submit(launch, job, workers, settings).result()


def _result(steps: int, step_pairs: int, seconds: float, f1: float) -> dict[str, Any]:
    return {
        "pairs": steps * step_pairs,
        "seconds": round(seconds, 2),
        "pairs_per_second": round((steps - WARM_UP_STEPS) * step_pairs / seconds),
        "validation_f1": round(f1, 4),
    }
