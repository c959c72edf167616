"""tanh and the sigmoid for compiled recurrences.

A gate is stored as tanh(x / 2) where Keras takes a sigmoid, which is (1 + that) / 2, so that one loop
squashes all gates.
"""

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel

HALF, ONE, _SATURATED = np.float32(0.5), np.float32(1), np.float32(9)
# Lambert's continued fraction for tanh, cut after seven terms, as polynomials in the square.
_NUMERATOR = tuple(np.float32(term / 135135) for term in (1, 378, 17325, 135135))
_DENOMINATOR = tuple(np.float32(term / 135135) for term in (28, 3150, 62370, 135135))


@kernel
def squash(values: Array) -> None:
    """tanh in place, to float32's precision. Unlike the C library's, this loop is vectorised."""
    for at in range(len(values)):
        x = _SATURATED if values[at] > _SATURATED else values[at]  # NaN passes through.
        x = (-_SATURATED if x < -_SATURATED else x) * HALF * HALF
        above = below = np.float32(0)
        for term in range(len(_NUMERATOR)):
            above, below = above * (x * x) + _NUMERATOR[term], below * (x * x) + _DENOMINATOR[term]
        above *= x
        for _ in range(2):  # tanh(2x) = 2 tanh(x) / (1 + tanh(x)^2)
            above, below = (above + above) * below, above * above + below * below
        values[at] = np.divide(above, below)  # `/` would check for 0, one value at a time.


@kernel
def sigmoid(tanh_of_half: np.float32) -> np.float32:
    return HALF + HALF * tanh_of_half
