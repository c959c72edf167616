"""The processes of one job: a single one, or Horovod's ranks. The loop is the same for both."""

from contextlib import suppress
from typing import TypeVar

import tensorflow as tf

from atomlink.config import WorkerSettings
from atomlink.errors import InputError
from atomlink.machine import usable_cores

_Item = TypeVar("_Item")


class Ranks:
    """One process on its own, for which every collective operation does nothing."""

    rank, size, local_rank, local_size = 0, 1, 0, 1

    def sum(self, tensor: tf.Tensor) -> tf.Tensor:
        return tensor

    def concatenate(self, tensor: tf.Tensor) -> tf.Tensor:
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

    def sum(self, tensor: tf.Tensor) -> tf.Tensor:
        return self._hvd.allreduce(tensor, op=self._hvd.Sum)

    def concatenate(self, tensor: tf.Tensor) -> tf.Tensor:
        return self._hvd.allgather(tensor)

    def gather(self, item: _Item) -> list[_Item]:
        return self._hvd.allgather_object(item)

    def from_first(self, item: _Item) -> _Item:
        return self._hvd.broadcast_object(item)


def claim_devices(ranks: Ranks, settings: WorkerSettings) -> None:
    """Take one GPU and a fair share of the cores, so that a node's ranks do not contend."""
    gpus = tf.config.list_physical_devices("GPU")
    # A scheduler that gives each rank its own GPU shows it just that one.
    if 1 < len(gpus) < ranks.local_size:
        raise InputError(
            f"This node has {len(gpus)} GPUs for {ranks.local_size} workers. Start one worker for each GPU."
        )
    # A program that has already used TensorFlow keeps its own choices, which can no longer change.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(_threads(ranks, settings))
        # Handing a step's small operations from thread to thread costs more than it gains.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        if gpus:
            gpu = gpus[ranks.local_rank % len(gpus)]
            tf.config.set_visible_devices(gpu, "GPU")
            tf.config.experimental.set_memory_growth(gpu, True)


def _threads(ranks: Ranks, settings: WorkerSettings) -> int:
    return settings.threads or max(1, usable_cores() // ranks.local_size)
