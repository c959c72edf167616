"""End a rank that has stopped making progress.

Horovod notices a dead rank, but under Gloo one that is merely stuck hangs the job for good.
"""

import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Heartbeat = Callable[[], None]
_GRACE_SECONDS = 10


@contextmanager
def watchdog(rank: int, ranks: int, seconds: int) -> Iterator[Heartbeat]:
    """Yield a function to call after each piece of work. A lone process waits for nobody, so has none."""
    if ranks == 1:
        yield lambda: None
        return
    last_beat = time.monotonic()
    finished = threading.Event()

    def beat() -> None:
        nonlocal last_beat
        last_beat = time.monotonic()

    def watch() -> None:
        while not finished.wait(0.5):
            # This one needs no GIL, so it fires even if native code blocks this thread too.
            faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=2)
            if time.monotonic() - last_beat > seconds:
                print(
                    f"Error: worker {rank} made no progress for {seconds} s, so it or another is stuck. "
                    "Run the same command to resume. If steps are just slow, raise workers.timeout_seconds.",
                    file=sys.stderr,
                    flush=True,
                )
                os._exit(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield beat
    finally:
        finished.set()
        watcher.join()
        faulthandler.cancel_dump_traceback_later()
