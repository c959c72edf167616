"""A GRU's recurrence over packed sequences, compiled. As in Keras, the reset gate comes after the product.

`slope` scales the candidate state below 0: by 1 for tanh, and by less for the penalized tanh.
"""

import numpy as np

from atomlink.models.layers.activations import HALF, ONE, sigmoid, squash
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel


@kernel
def forward(
    slope: np.float32, given: Array, recurrent: Array, bias: Array, sizes: Array
) -> tuple[Array, Array, Array, Array]:
    """From the inputs' share of the gates: each position's state, and what `backward` needs of it."""
    units = len(recurrent)
    gates = np.empty((len(given), 2 * units), np.float32)
    hidden = np.empty((len(given), units), np.float32)
    recalled, candidates = np.empty_like(hidden), np.empty_like(hidden)
    own, last = np.zeros((sizes[0], 3 * units), np.float32), np.zeros((sizes[0], units), np.float32)
    start = 0
    for size in sizes:
        end = start + size
        if start:
            np.dot(last[:size], recurrent, own[:size])
        for row in range(size):
            at = start + row
            for column in range(2 * units):
                gates[at, column] = (given[at, column] + own[row, column] + bias[column]) * HALF
            for unit in range(units):
                recalled[at, unit] = own[row, 2 * units + unit] + bias[2 * units + unit]
        squash(gates[start:end].ravel())
        for at in range(start, end):
            for unit in range(units):
                reset = sigmoid(gates[at, units + unit])
                candidates[at, unit] = given[at, 2 * units + unit] + reset * recalled[at, unit]
        squash(candidates[start:end].ravel())
        for row in range(size):
            at = start + row
            for unit in range(units):
                candidate = candidates[at, unit] * (ONE if candidates[at, unit] > 0 else slope)
                hidden[at, unit] = candidate + sigmoid(gates[at, unit]) * (last[row, unit] - candidate)
        last, start = hidden[start:end], end
    return hidden, gates, recalled, candidates


@kernel
def backward(
    slope: np.float32,
    upstream: Array,
    hidden: Array,
    gates: Array,
    recalled: Array,
    candidates: Array,
    recurrent: Array,
    sizes: Array,
) -> tuple[Array, Array, Array]:
    """The gradients of the inputs' share, of the recurrent weights, and of their bias."""
    units, end = len(recurrent), len(hidden)
    d_given, d_own = np.empty((end, 3 * units), np.float32), np.empty((sizes[0], 3 * units), np.float32)
    d_recurrent, d_bias = np.zeros_like(recurrent), np.zeros(3 * units, np.float32)
    # A sequence's rows stay 0 until the walk back in time reaches its end.
    empty = np.zeros((sizes[0], units), np.float32)
    d_kept, d_through = empty.copy(), empty.copy()
    for time in range(len(sizes) - 1, -1, -1):
        size, start = sizes[time], end - sizes[time]
        last = hidden[start - sizes[time - 1] : start][:size] if time else empty
        for row in range(size):
            at, d_gate = start + row, d_given[start + row]
            for unit in range(units):
                d_kept[row, unit] += d_through[row, unit] + upstream[at, unit]
            for unit in range(units):
                update, squashed = sigmoid(gates[at, unit]), candidates[at, unit]
                scale, d_new = ONE if squashed > 0 else slope, d_kept[row, unit] * (ONE - update)
                d_gate[unit] = d_new * update * (last[row, unit] - scale * squashed)
                d_gate[2 * units + unit] = d_new * scale * (ONE - squashed * squashed)
            for unit in range(units):
                reset = sigmoid(gates[at, units + unit])
                d_gate[units + unit] = d_gate[2 * units + unit] * recalled[at, unit] * reset * (ONE - reset)
            for column in range(2 * units):
                d_own[row, column] = d_gate[column]
            for unit in range(units):
                d_own[row, 2 * units + unit] = d_gate[2 * units + unit] * sigmoid(gates[at, units + unit])
                d_kept[row, unit] *= sigmoid(gates[at, unit])
            for column in range(3 * units):
                d_bias[column] += d_own[row, column]
        if time:
            np.dot(d_own[:size], recurrent.T, d_through[:size])
            d_recurrent += np.dot(last.T, d_own[:size])
        end = start
    return d_given, d_recurrent, d_bias
