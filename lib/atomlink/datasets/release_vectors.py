"""Vectors of all of a release's names, encoded by as many workers as the command has."""

import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from atomlink.config import Settings, WorkerSettings
from atomlink.console import progress
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.parallel import on_threads
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks, is_rank
from atomlink.distributed.watchdog import heartbeat
from atomlink.model_store import read_arrays, write_arrays
from atomlink.numeric.arrays import Array
from atomlink.numeric.quantised import Quantised
from atomlink.storage import Location
from atomlink.text.names import Names

Encode = Callable[[Names], Array]
_NAMES_AT_ONCE = 20_000
_PARTS_PER_WORKER = 5  # With fewer, starting the workers takes longer than they save.


@dataclass(frozen=True)
class Workers:
    count: int
    settings: Settings
    shared: Location  # where they hand their parts over

    def are_worth_starting(self, parts: int) -> bool:
        are_elsewhere = self.count > 1 or self.settings.workers.launcher == "spark"
        return are_elsewhere and parts >= _PARTS_PER_WORKER * self.count and not is_rank()

    def encoded(self, names: Callable[[], Names], encode: Encode, starts: range) -> Iterator[Quantised]:
        folder = self.shared / f".vectors-{uuid.uuid4().hex[:8]}"
        try:
            launch(_EncodingJob(names, encode, starts, folder), self.count, self.settings)
            for start in starts:
                with read_arrays(folder / f"{start}.npz") as arrays:
                    yield Quantised(**arrays)
        finally:
            folder.delete()


def release_vectors(
    names: Callable[[], Names], encode: Encode, cache: NodeCache, workers: Workers | None
) -> Quantised:
    """Mapped from a temporary file. Each worker calls `names` on its own node."""
    count = len(own := names())
    starts = range(0, count, _NAMES_AT_ONCE)
    if workers and workers.are_worth_starting(len(starts)):
        parts = workers.encoded(names, encode, starts)
    else:
        parts = on_threads(lambda start: _part(own, encode, start), starts)
    with tempfile.TemporaryFile(dir=cache.folder) as file, progress("encode") as bar:
        scales = []
        for start, part in zip(starts, parts, strict=True):
            file.write(part.codes.tobytes())
            scales.append(part.scales)
            bar.update(start, count)
        file.flush()
        return Quantised(np.asarray(np.memmap(file, np.int8, "c")).reshape(count, -1), np.concatenate(scales))


@dataclass(frozen=True)
class _EncodingJob:
    names: Callable[[], Names]
    encode: Encode
    starts: range
    folder: Location

    def run(self, ranks: Ranks, workers: WorkerSettings) -> None:
        names = self.names()
        for turn in range(0, len(self.starts), ranks.size):
            for start in self.starts[turn : turn + ranks.size][ranks.rank :][:1]:
                write_arrays(self.folder / f"{start}.npz", _part(names, self.encode, start)._asdict())
            ranks.gather(None)  # They keep in step, so that none waits long enough to seem stuck.


def _part(names: Names, encode: Encode, start: int) -> Quantised:
    heartbeat()
    return Quantised.of(encode(names.take(np.arange(start, min(len(names), start + _NAMES_AT_ONCE)))))
