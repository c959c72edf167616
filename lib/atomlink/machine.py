"""What this machine offers."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def share_out_cores(processes: Sequence[int]) -> None:
    """Give each new process cores of its own. Left free, ranks that wake each other crowd onto one core."""
    if sys.platform != "linux" or len(cores := sorted(os.sched_getaffinity(0))) < len(processes):
        return
    for turn, process in enumerate(processes):
        start, end = (len(cores) * at // len(processes) for at in (turn, turn + 1))
        os.sched_setaffinity(process, cores[start:end])


def memory_gigabytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 30


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's arrays back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 512), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Imports and comparisons make millions of small objects and few cycles, so most passes find nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], 100_000), *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def cache_folder(chosen: str = "") -> Path:
    """Where this machine keeps what can be fetched or derived again."""
    if chosen:
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "atomlink"
