"""Horovod ranks inside a Spark cluster's executors, so that one spark-submit does the whole job."""

from typing import Any

import horovod.spark

from atomlink.config import Settings, WorkerSettings
from atomlink.errors import AtomlinkError
from atomlink.lake.session import open_spark
from atomlink.training.jobs import Job
from atomlink.training.launch import run_here


def run_on_executors(job: Job, workers: int, settings: Settings) -> dict[str, Any]:
    open_spark(settings.spark)
    try:
        outcomes = horovod.spark.run(
            _run_rank,
            args=(job, settings.workers),
            num_proc=workers,
            use_gloo=True,
            start_timeout=settings.workers.timeout_seconds,
            nics=set(settings.workers.interfaces) or None,
            verbose=0,
        )
    except Exception as error:  # Horovod raises the bare base class for a time-out.
        raise AtomlinkError(
            f"Horovod on Spark failed: {error}\nDoes the cluster have {workers} free task slots at once?"
        ) from error
    for outcome in outcomes:
        if isinstance(outcome, AtomlinkError):
            raise outcome
    return outcomes[0]


def _run_rank(job: Job, settings: WorkerSettings) -> dict[str, Any] | AtomlinkError:
    try:
        return run_here(job, settings)
    except AtomlinkError as error:
        return error
