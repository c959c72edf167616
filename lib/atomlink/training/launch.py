"""Where a job runs: in this process, as a rank that horovodrun started, or on workers that we start."""

import os
from contextlib import nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

from atomlink.config import Settings, WorkerSettings
from atomlink.errors import AtomlinkError, InputError
from atomlink.machine import keep_freed_memory
from atomlink.training.watchdog import watchdog

if TYPE_CHECKING:
    from atomlink.training.ranks import Ranks


class Job(Protocol):
    def run(self, ranks: "Ranks", workers: WorkerSettings) -> dict[str, Any]: ...


def is_rank() -> bool:
    """Whether a Horovod launcher started this process as one of several."""
    return "HOROVOD_RANK" in os.environ


def is_first_rank() -> bool:
    return os.environ.get("HOROVOD_RANK", "0") == "0"


def check_workers(workers: int, settings: Settings) -> None:
    if workers < 1:
        raise InputError(f"--workers is {workers}, and must be at least 1.")
    if is_rank() and workers > 1:
        raise InputError("horovodrun has already started the workers. Leave out --workers.")
    if (is_rank() or workers > 1 or settings.workers.launcher == "spark") and not find_spec("horovod"):
        raise InputError(
            "Several workers need Horovod, which is not installed. "
            "Build it with `atomlink doctor --install-horovod`."
        )


def launch(job: Job, workers: int, settings: Settings) -> dict[str, Any]:
    if settings.workers.launcher == "spark" and not is_rank():
        from atomlink.training.spark_launcher import run_on_executors

        return run_on_executors(job, workers, settings)
    if workers > 1:
        from atomlink.training.local_launcher import run_on_local_workers

        return run_on_local_workers(job, workers, settings.workers)
    return run_here(job, settings.workers)


def run_here(job: Job, settings: WorkerSettings) -> dict[str, Any]:
    import scipy.linalg  # noqa: F401  Its BLAS must be loaded before its threads can be limited.
    import tensorflow as tf
    from threadpoolctl import threadpool_limits

    from atomlink.training.ranks import HorovodRanks, Ranks, claim_devices

    # How long Gloo waits for a rank that is frozen or cut off.
    os.environ.setdefault("HOROVOD_GLOO_TIMEOUT_SECONDS", str(settings.timeout_seconds))
    ranks = HorovodRanks() if is_rank() else Ranks()
    claim_devices(ranks, settings)
    keep_freed_memory()
    try:
        with (
            # A lone process waits for nobody, so it needs no watchdog.
            watchdog(ranks.rank, settings.timeout_seconds) if ranks.size > 1 else nullcontext(),
            threadpool_limits(1, "blas"),  # Idle BLAS threads spin, on cores that TensorFlow needs.
        ):
            return job.run(ranks, settings)
    except tf.errors.OpError as error:
        if "horovod" not in error.message.lower():
            raise
        raise AtomlinkError(
            f"Worker {ranks.rank} lost contact with another worker. Run the same command to resume."
        ) from error
