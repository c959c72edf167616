"""End a rank that has stopped making progress.

Horovod notices a dead rank, but under Gloo one that is merely stuck hangs the job for good.
"""

import faulthandler
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

_GRACE_SECONDS = 10
SLOW_WORK = 10  # timeouts, for work such as staging, whose single reads and sorts can be long
_last_beat, _allowed = time.monotonic(), 1


def heartbeat() -> None:
    """Call after each piece of work."""
    global _last_beat
    _last_beat = time.monotonic()


@contextmanager
def allowing(timeouts: int) -> Iterator[None]:
    """Let so many times the timeout pass between two heartbeats."""
    global _allowed
    before, _allowed = _allowed, max(_allowed, timeouts)
    try:
        yield
    finally:
        heartbeat()
        _allowed = before


def with_heartbeat(stream: BinaryIO) -> BinaryIO:
    """Each write counts as progress, however long the whole file takes."""

    class Beating:
        def write(self, data: bytes) -> int:
            heartbeat()
            return stream.write(data)

        def __getattr__(self, name: str) -> object:
            return getattr(stream, name)

    return cast(BinaryIO, Beating())


@contextmanager
def watchdog(rank: int, seconds: int) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.5):
            limit = seconds * _allowed
            # This one needs no GIL, so it fires even if native code blocks this thread too.
            faulthandler.dump_traceback_later(limit + _GRACE_SECONDS, exit=True, file=2)
            if time.monotonic() - _last_beat > limit:
                print(
                    f"Error: worker {rank} made no progress for {limit} s, so it or another is stuck. "
                    "Run the same command to resume. If work is just slow, raise workers.timeout_seconds.",
                    file=sys.stderr,
                    flush=True,
                )
                os._exit(1)

    heartbeat()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        faulthandler.cancel_dump_traceback_later()
