"""Features by name. Each has a direction: more of it may only raise the probability of a match (1), only
lower it (-1), or do either (0). Stored trees depend on their order.
"""

from collections import namedtuple
from collections.abc import Collection
from typing import Any


def numbered(names: Collection[str]) -> Any:
    """Each feature's column as an attribute, which kernels compile to a constant."""
    return namedtuple("Columns", list(names))(*range(len(names)))
