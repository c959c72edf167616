"""The tasks of one srun as Horovod's ranks. Unlike horovodrun, this needs no ssh between the nodes."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
from horovod.runner.gloo_run import create_slot_env_vars

from atomlink.distributed.rendezvous import serving
from atomlink.errors import AtomlinkError, InputError

_PORTS = range(20_000, 30_000)  # below those that Linux hands out
_WAIT_SECONDS = 300


@contextmanager
def as_rank() -> Iterator[None]:
    """The first task hosts the rendezvous, on a port that follows from the job's number."""
    if "SLURM_STEP_TASKS_PER_NODE" not in os.environ:
        raise InputError("This is no task of Slurm's. Start it with srun.")
    nodes, counts, job, step, node, task = (
        os.environ[f"SLURM_{name}"]
        for name in ("STEP_NODELIST", "STEP_TASKS_PER_NODE", "JOB_ID", "STEP_ID", "NODEID", "LOCALID")
    )
    names = subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()
    hosts = [HostInfo(*own) for own in zip(names, tasks_per_node(counts), strict=True)]
    slots = get_host_assignments(hosts, sum(host.slots for host in hosts))
    slot = next(own for own in slots if (own.hostname, own.local_rank) == (names[int(node)], int(task)))
    port = _PORTS[(int(job) * 97 + int(step)) % len(_PORTS)]
    os.environ.update(
        create_slot_env_vars(slot),
        HOROVOD_GLOO_RENDEZVOUS_ADDR=names[0],
        HOROVOD_GLOO_RENDEZVOUS_PORT=str(port),
        HOROVOD_CONTROLLER="gloo",
        HOROVOD_CPU_OPERATIONS="gloo",
    )
    with ExitStack() as running:
        if slot.rank == 0:
            running.enter_context(serving("", port, slots))
        _wait_for(names[0], port)
        yield


def tasks_per_node(counts: str) -> list[int]:
    """Slurm writes 4, 4, 4 and 1 as `4(x3),1`."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)
    return [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]


def _wait_for(host: str, port: int) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((host, port), timeout=5):
            return
        time.sleep(0.5)
    raise AtomlinkError(f"The first task did not answer at {host}:{port} within {_WAIT_SECONDS} seconds.")
