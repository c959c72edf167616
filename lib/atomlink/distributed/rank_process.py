"""What one rank does: claim its devices, and run the job under a watchdog."""

import os
import re
import socket
from contextlib import nullcontext, suppress
from typing import Any

import faiss  # noqa: F401  Its OpenMP must be loaded before its threads can be limited,
import scipy.linalg  # noqa: F401  and so must this BLAS.
import tensorflow as tf
from threadpoolctl import threadpool_limits

from atomlink.config import WorkerSettings
from atomlink.distributed.ranks import HorovodRanks, Job, Ranks, is_rank
from atomlink.distributed.watchdog import watchdog
from atomlink.errors import AtomlinkError, InputError
from atomlink.machine import keep_freed_memory, usable_cores

_LOST_CONTACT = re.compile(
    r"gloo/|Horovod has been shut down|Connection (closed|reset|refused)|Timed out waiting"
)


def run_here(job: Job[Any], settings: WorkerSettings) -> Any:
    if is_rank():  # Workers that this process starts later must not inherit it.
        # How long Gloo waits for a rank that is frozen or cut off.
        os.environ.setdefault("HOROVOD_GLOO_TIMEOUT_SECONDS", str(settings.timeout_seconds))
    ranks = HorovodRanks(settings.timeout_seconds) if is_rank() else Ranks()
    claim_devices(ranks, settings)
    keep_freed_memory()
    try:
        with (
            # A lone process waits for nobody, so it needs no watchdog.
            watchdog(ranks.rank, settings.timeout_seconds) if ranks.size > 1 else nullcontext(),
            threadpool_limits(1, "blas"),  # Idle BLAS threads spin, on cores that TensorFlow needs.
            threadpool_limits(_threads(ranks, settings), "openmp"),
        ):
            return job.run(ranks, settings)
    except tf.errors.OpError as error:
        if not _LOST_CONTACT.search(error.message):
            raise
        raise AtomlinkError(
            f"Worker {ranks.rank} lost contact with another worker. Run the same command to resume."
        ) from error


def _threads(ranks: Ranks, settings: WorkerSettings) -> int:
    return settings.threads or max(1, usable_cores() // ranks.local_size)


def claim_devices(ranks: Ranks, settings: WorkerSettings) -> None:
    """Take one GPU and a fair share of the cores, so that a node's ranks do not contend."""
    gpus = tf.config.list_physical_devices("GPU")
    # A program that has already used TensorFlow keeps its own choices, which can no longer change.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(_threads(ranks, settings))
        # Handing a step's small operations from thread to thread costs more than it gains.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        if gpus:
            gpu = gpus[ranks.local_rank % len(gpus)]
            tf.config.set_visible_devices(gpu, "GPU")
            tf.config.experimental.set_memory_growth(gpu, True)
    # A scheduler that gives each rank its own GPU shows it just that one, under another name.
    shown = [os.environ.get(f"{maker}_VISIBLE_DEVICES") for maker in ("CUDA", "NVIDIA")]
    claims = ranks.gather(
        (socket.gethostname(), *shown, ranks.local_rank % len(gpus)) if gpus else ranks.rank
    )
    if len(set(claims)) < len(claims):
        raise InputError("Two workers would share a GPU. Start one worker for each GPU.")
