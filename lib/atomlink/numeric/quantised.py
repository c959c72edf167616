"""Unit vectors in one byte a number. Their products are exact, so no order of summing changes them."""

from typing import NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel


class Quantised(NamedTuple):
    codes: Array
    scales: Array  # that bring each row to unit length

    @classmethod
    def of(cls, vectors: Array) -> "Quantised":
        codes = np.rint(vectors * (127 / np.abs(vectors).max(1, keepdims=True, initial=1e-9)))
        lengths = np.sqrt(np.einsum("ij,ij->i", codes, codes))
        return cls(codes.astype(np.int8), (1 / np.maximum(lengths, 1)).astype(np.float32))

    def floats(self, rows: Array | slice = slice(None)) -> Array:
        return self.codes[rows] * self.scales[rows, None]


@kernel
def product(a: Array, b: Array) -> int:
    total = np.int32(0)
    for at in range(len(a)):
        total = np.int32(total + np.int32(a[at]) * np.int32(b[at]))
    return int(total)
