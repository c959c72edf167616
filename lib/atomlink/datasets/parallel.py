"""Python's loops over a release's names, on all of this process's cores."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa

from atomlink.distributed.watchdog import heartbeat
from atomlink.machine import usable_cores

_Result = TypeVar("_Result")
_TEXTS_AT_ONCE = 250_000


def in_parts(work: Callable[[pa.Array], _Result], texts: pa.Array) -> Iterator[_Result]:
    """The result for each stretch of the texts, in order."""
    # A copy, as a slice would be pickled with all of its array.
    parts = (
        pa.concat_arrays([texts[at : at + _TEXTS_AT_ONCE]])
        for at in range(0, len(texts) or 1, _TEXTS_AT_ONCE)
    )
    results: Iterator[_Result] = map(work, parts)
    if len(texts) > 2 * _TEXTS_AT_ONCE:
        import joblib

        results = joblib.Parallel(usable_cores(), return_as="generator")(map(joblib.delayed(work), parts))
    for result in results:
        heartbeat()
        yield result
