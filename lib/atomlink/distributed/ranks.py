"""The processes of one job: a single one, or Horovod's ranks. The loop is the same for both."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar, cast

from atomlink.config import WorkerSettings
from atomlink.distributed.watchdog import SLOW_WORK, allowing

_Result = TypeVar("_Result", covariant=True)
_Item = TypeVar("_Item")
_WAITS_UNDER_GLOO = 1000  # timeouts


class Ranks:
    """One process on its own, for which every collective operation does nothing."""

    rank, size, local_rank, local_size = 0, 1, 0, 1

    def sum(self, tensor: _Item) -> _Item:
        return tensor

    def concatenate(self, tensor: _Item) -> _Item:
        return tensor

    def gather(self, item: _Item) -> list[_Item]:
        return [item]

    def from_first(self, item: _Item) -> _Item:
        return item

    def on_first(self, work: Callable[[], _Item]) -> _Item:
        """All ranks call this, and get the result."""
        return self.from_first(cast(_Item, work() if self.rank == 0 else None))


class HorovodRanks(Ranks):
    def __init__(self, timeout_seconds: float) -> None:
        import horovod.tensorflow as hvd

        from atomlink.distributed.rendezvous import wait_until_served

        wait_until_served(timeout_seconds)
        hvd.init()
        self._hvd = hvd
        self.rank, self.size = hvd.rank(), hvd.size()
        self.local_rank, self.local_size = hvd.local_rank(), hvd.local_size()

    def sum(self, tensor: _Item) -> _Item:
        return self._hvd.allreduce(tensor, op=self._hvd.Sum)

    def concatenate(self, tensor: _Item) -> _Item:
        return self._hvd.allgather(tensor)

    def gather(self, item: _Item) -> list[_Item]:
        with self._waiting():
            return self._hvd.allgather_object(item)

    def from_first(self, item: _Item) -> _Item:
        with self._waiting():
            return self._hvd.broadcast_object(item)

    def _waiting(self) -> AbstractContextManager[None]:
        """To wait for a slower rank is no standstill.

        If that one is stuck, its own watchdog ends it. If it is frozen, Gloo notices. MPI would not.
        """
        return allowing(_WAITS_UNDER_GLOO if self._hvd.gloo_enabled() else SLOW_WORK)


class Job(Protocol[_Result]):
    def run(self, ranks: Ranks, workers: WorkerSettings) -> _Result: ...


def is_rank() -> bool:
    """Whether a Horovod launcher started this process as one of several."""
    return "HOROVOD_RANK" in os.environ


def is_first_rank() -> bool:
    return os.environ.get("HOROVOD_RANK", "0") == "0"
