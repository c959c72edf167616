"""Work on a release's names, on all of this process's cores."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
from threadpoolctl import threadpool_limits

from atomlink.distributed.watchdog import heartbeat
from atomlink.machine import usable_cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS = 4  # More would wait for each other in the Python between the compiled parts.
_TEXTS_AT_ONCE = 250_000


def on_threads(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """For work that is mostly compiled. The results come in order."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as threads:
        for result in threads.map(work, items):
            heartbeat()
            yield result


def in_parts(work: Callable[[pa.Array], _Result], texts: pa.Array) -> Iterator[_Result]:
    """For Python's own loops. The result for each stretch of the texts, in order."""
    # A copy, as a slice would be pickled with all of its array.
    parts = (
        pa.concat_arrays([texts[at : at + _TEXTS_AT_ONCE]])
        for at in range(0, len(texts) or 1, _TEXTS_AT_ONCE)
    )
    is_large = len(texts) > 2 * _TEXTS_AT_ONCE
    for result in in_processes(work, parts, usable_cores()) if is_large else map(work, parts):
        heartbeat()
        yield result


def in_processes(work: Callable[[_Item], _Result], items: Iterable[_Item], count: int) -> Iterator[_Result]:
    """The results come in order. The processes end with the work, as they would keep their memory."""
    if multiprocessing.current_process().daemon:  # A pool's worker may not start processes of its own.
        yield from map(work, items)
        return
    from joblib.externals.loky import ProcessPoolExecutor  # Python's own would run the user's script again.

    pool, pending = ProcessPoolExecutor(count), deque[Future[_Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        yield from (own.result() for own in pending)
    finally:
        pool.shutdown(kill_workers=True)
