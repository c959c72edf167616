"""Horovod ranks on this machine.

horovodrun would do, but it listens on every interface, garbles progress bars, and gives workers only
five seconds to save after SIGTERM. So we host its rendezvous on loopback and start the ranks.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
from horovod.runner.gloo_run import create_run_env_vars, create_slot_env_vars

from atomlink.config import WorkerSettings
from atomlink.distributed.ranks import Job
from atomlink.distributed.rendezvous import serving
from atomlink.distributed.signals import on_stop_signal
from atomlink.errors import AtomlinkError
from atomlink.machine import share_out_cores, usable_cores

_LOOPBACK = "127.0.0.1"


def run_on_local_workers(job: Job[Any], count: int, settings: WorkerSettings) -> Any:
    workers: list[subprocess.Popen[bytes]] = []

    def pass_on() -> None:
        for worker in workers:
            worker.terminate()

    with tempfile.TemporaryDirectory() as name, _rendezvous(count) as environments, on_stop_signal(pass_on):
        folder = Path(name)
        threads = settings.threads or max(1, usable_cores() // count)
        work = pickle.dumps((job, settings.model_copy(update={"threads": threads})))
        try:
            for environment in environments:
                command = [sys.executable, "-m", "atomlink.distributed.worker", name]
                workers.append(subprocess.Popen(command, env=os.environ | environment, stdin=subprocess.PIPE))
            share_out_cores([worker.pid for worker in workers])
            for worker in workers:  # By a pipe and not a file, as a job holds the keys to its storage.
                assert worker.stdin
                with suppress(BrokenPipeError):
                    worker.stdin.write(work)
                    worker.stdin.flush()
            failed = _first_failure(workers)
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
        outcome = folder / f"outcome-{failed or 0}"
        if not outcome.exists():
            raise AtomlinkError(
                f"Worker {failed} {_fate(workers[failed or 0].returncode)}. Run the same command to resume."
            )
        result = pickle.loads(outcome.read_bytes())
    if isinstance(result, AtomlinkError):
        raise result
    return result


@contextmanager
def _rendezvous(count: int) -> Iterator[list[dict[str, str]]]:
    """Serve the ranks' first meeting, and yield the environment of each."""
    slots = get_host_assignments([HostInfo("localhost", count)], count)
    interface = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    with serving(_LOOPBACK, 0, slots) as port:
        shared = create_run_env_vars(_LOOPBACK, [interface], str(port))
        yield [shared | create_slot_env_vars(slot) for slot in slots]


def _first_failure(workers: list[subprocess.Popen[bytes]]) -> int | None:
    """Wait for all to finish, or for one to fail. One that a signal killed is the likeliest cause."""
    while True:
        statuses = [worker.poll() for worker in workers]
        if failures := [(status, rank) for rank, status in enumerate(statuses) if status]:
            return min(failures)[1]
        if None not in statuses:
            return None
        time.sleep(0.1)


def _fate(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"was killed by {signal.Signals(-status).name}{hint}"
