"""Where a job runs: in this process, as a rank that horovodrun started, or on workers that we start."""

import os
from importlib.util import find_spec
from typing import TypeVar

from atomlink.config import Settings
from atomlink.console import warn
from atomlink.distributed.ranks import Job, is_rank
from atomlink.errors import InputError

_Result = TypeVar("_Result")


def check_workers(workers: int, settings: Settings) -> None:
    if workers < 1:
        raise InputError(f"--workers is {workers}, and must be at least 1.")
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not is_rank():
        warn("srun's tasks each work alone. To make them the workers of one job, start jobs/slurm.py.")
    if is_rank() and workers > 1:
        raise InputError("horovodrun or srun has already started the workers. Leave out --workers.")
    if (is_rank() or workers > 1 or settings.workers.launcher == "spark") and not find_spec("horovod"):
        raise InputError(
            "Several workers need Horovod, which is not installed. "
            "Build it with `atomlink doctor --install-horovod`."
        )


def launch(job: Job[_Result], workers: int, settings: Settings) -> _Result:
    if settings.workers.launcher == "spark" and not is_rank():
        from atomlink.distributed.spark_launcher import run_on_executors

        return run_on_executors(job, workers, settings)
    if workers > 1:
        from atomlink.distributed.local_launcher import run_on_local_workers

        return run_on_local_workers(job, workers, settings.workers)
    from atomlink.distributed.rank_process import run_here

    return run_here(job, settings.workers)
