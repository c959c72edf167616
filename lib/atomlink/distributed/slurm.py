"""The tasks of one srun as Horovod's ranks. Unlike horovodrun, this needs no ssh between the nodes."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
from horovod.runner.gloo_run import create_slot_env_vars

from atomlink.distributed.rendezvous import serving
from atomlink.errors import InputError

_PORTS = range(20_000, 30_000)  # below those that Linux hands out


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
    with serving("", port, slots) if slot.rank == 0 else nullcontext():
        yield


def tasks_per_node(counts: str) -> list[int]:
    """Slurm writes 4, 4, 4 and 1 as `4(x3),1`."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)
    return [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
