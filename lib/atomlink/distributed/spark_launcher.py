"""Horovod ranks inside a Spark cluster's executors, so that one spark-submit does the whole job."""

import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import horovod.spark

from atomlink.config import Settings, WorkerSettings
from atomlink.distributed.ranks import Job
from atomlink.errors import AtomlinkError, InputError
from atomlink.lake.spark.session import open_spark, own_archive


def run_on_executors(job: Job[Any], workers: int, settings: Settings) -> Any:
    context = open_spark(settings.spark).sparkContext
    try:
        outcomes = horovod.spark.run(
            _with_own_code(partial(_run_rank, job, settings.workers)),
            num_proc=workers,
            use_gloo=True,
            executable=context.pythonExec,  # the executors' Python, which may lie elsewhere than ours
            start_timeout=settings.workers.timeout_seconds,
            nics=set(settings.workers.interfaces) or None,
            stdout=sys.stderr,
            stderr=sys.stderr,
            verbose=0,
        )
    except Exception as error:  # Horovod raises the bare base class for a time-out.
        raise AtomlinkError(f"Horovod's {workers} workers failed on Spark: {error}") from error
    for outcome in outcomes:
        if isinstance(outcome, tuple):
            raise (InputError if outcome[0] == InputError.exit_status else AtomlinkError)(outcome[1])
    return outcomes[0]


def _with_own_code(work: Callable[[], object]) -> Callable[[], object]:
    """A rank is a fresh Python that does not see `--py-files`, so the wheel travels with its work."""
    if not (archive := own_archive()):
        return work
    wheel, pickled = archive.read_bytes(), pickle.dumps(work)

    def unpack_and_work() -> object:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "atomlink.zip")).write_bytes(wheel)
            sys.path.insert(0, str(copy))
            return pickle.loads(pickled)()

    return unpack_and_work


def _run_rank(job: Job[Any], settings: WorkerSettings) -> Any:
    """An error returns as its exit status and message. Raised, it would reach the user as a stack trace."""
    from atomlink.distributed.rank_process import run_here

    try:
        return run_here(job, settings)
    except AtomlinkError as error:
        return error.exit_status, str(error)
