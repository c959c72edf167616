"""The decorators for compiled kernels."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Arguments, _Result], **options: Any) -> Callable[_Arguments, _Result]:
    """Compile on first use, and keep the machine code on disk for later processes."""
    try:
        return numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        # No folder is writable, as on some executors: each process then compiles the same code.
        return numba.njit(nogil=True, **options)(function)


def reordering_kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """One that may add floats in any order, which lets it use the processor's vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract"}, error_model="numpy")
