"""The processes of one job: a single one, or Horovod's ranks. The loop is the same for both."""

import os
from typing import Protocol, TypeVar

from atomlink.config import WorkerSettings

_Result = TypeVar("_Result", covariant=True)
_Item = TypeVar("_Item")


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


class HorovodRanks(Ranks):
    def __init__(self) -> None:
        import horovod.tensorflow as hvd

        hvd.init()
        self._hvd = hvd
        self.rank, self.size = hvd.rank(), hvd.size()
        self.local_rank, self.local_size = hvd.local_rank(), hvd.local_size()

    def sum(self, tensor: _Item) -> _Item:
        return self._hvd.allreduce(tensor, op=self._hvd.Sum)

    def concatenate(self, tensor: _Item) -> _Item:
        return self._hvd.allgather(tensor)

    def gather(self, item: _Item) -> list[_Item]:
        return self._hvd.allgather_object(item)

    def from_first(self, item: _Item) -> _Item:
        return self._hvd.broadcast_object(item)


class Job(Protocol[_Result]):
    def run(self, ranks: Ranks, workers: WorkerSettings) -> _Result: ...


def is_rank() -> bool:
    """Whether a Horovod launcher started this process as one of several."""
    return "HOROVOD_RANK" in os.environ


def is_first_rank() -> bool:
    return os.environ.get("HOROVOD_RANK", "0") == "0"
