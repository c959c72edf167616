"""Features by name. Each has a direction: more of it may only raise the probability of a match (1), only
lower it (-1), or do either (0). Stored weights name the features that they read, so order does not matter.
"""

from collections import namedtuple
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from atomlink.numeric.arrays import Array


def numbered(names: Collection[str]) -> Any:
    """Each feature's column as an attribute, which kernels compile to a constant."""
    return namedtuple("Columns", list(names))(*range(len(names)))


def named(names: Iterable[str], *parts: Array) -> Array:
    """Columns, matrices and records side by side, as one record for each row."""
    matrix = np.column_stack([as_matrix(part).astype(np.float32, copy=False) for part in parts])
    return np.ascontiguousarray(matrix).view([(name, np.float32) for name in names])[:, 0]


def as_matrix(features: Array) -> Array:
    names = features.dtype.names
    return np.ascontiguousarray(features).view(np.float32).reshape(-1, len(names)) if names else features
