"""An LSTM's recurrence over packed sequences, compiled. TensorFlow would dispatch forty operations a step.

Position `p` takes the inputs' share of its gates from `table[rows[p]]`.
"""

import numpy as np

from atomlink.models.layers.activations import HALF, ONE, sigmoid, squash
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel


@kernel
def forward(table: Array, rows: Array, recurrent: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """Each position's hidden state, and its gates and cell, which `backward` needs."""
    units = len(recurrent)
    gates = np.empty((len(rows), 4 * units), np.float32)
    hidden, cells = np.empty((len(rows), units), np.float32), np.empty((len(rows), units), np.float32)
    scale, empty = np.full(4 * units, HALF), np.zeros((sizes[0], units), np.float32)
    scale[2 * units : 3 * units] = 1
    before = start = 0
    for size in sizes:
        end = start + size
        if start:
            np.dot(hidden[before : before + size], recurrent, gates[start:end])
        else:
            gates[:end] = 0
        for at in range(start, end):
            for column in range(4 * units):
                gates[at, column] = (gates[at, column] + table[rows[at], column]) * scale[column]
        squash(gates[start:end].ravel())
        last_cells = cells[before:start] if start else empty
        for at in range(start, end):
            for unit in range(units):
                i, f = sigmoid(gates[at, unit]), sigmoid(gates[at, units + unit])
                cell = f * last_cells[at - start, unit] + i * gates[at, 2 * units + unit]
                cells[at, unit] = hidden[at, unit] = cell
        squash(hidden[start:end].ravel())
        for at in range(start, end):
            for unit in range(units):
                hidden[at, unit] *= sigmoid(gates[at, 3 * units + unit])
        before, start = start, end
    return hidden, gates, cells


@kernel
def backward(
    upstream: Array,
    hidden: Array,
    gates: Array,
    cells: Array,
    rows: Array,
    recurrent: Array,
    sizes: Array,
    table_shape: Array,
) -> tuple[Array, Array]:
    """The gradients of the table and of the recurrent weights."""
    units = len(recurrent)
    d_table, d_recurrent = np.zeros((table_shape[0], 4 * units), np.float32), np.zeros_like(recurrent)
    # A sequence's rows stay 0 until the walk back in time reaches its last word.
    empty = np.zeros((sizes[0], units), np.float32)
    d_hidden, d_cell = empty.copy(), empty.copy()
    d_gates, end = np.empty((sizes[0], 4 * units), np.float32), len(rows)
    for time in range(len(sizes) - 1, -1, -1):
        size, start = sizes[time], end - sizes[time]
        before = start - sizes[time - 1] if time else 0
        last_cells, squashed = cells[before:start] if time else empty, cells[start:end].copy()
        squash(squashed.ravel())
        for row in range(size):
            gate, d_gate, d_state = gates[start + row], d_gates[row], d_cell[row]
            for unit in range(units):
                d_output = d_hidden[row, unit] + upstream[start + row, unit]
                o, state = sigmoid(gate[3 * units + unit]), squashed[row, unit]
                d_gate[3 * units + unit] = d_output * state * o * (ONE - o)
                d_state[unit] += d_output * o * (ONE - state * state)
            for unit in range(units):
                i, g = sigmoid(gate[unit]), gate[2 * units + unit]
                d_gate[unit] = d_state[unit] * g * i * (ONE - i)
                d_gate[2 * units + unit] = d_state[unit] * i * (ONE - g * g)
            for unit in range(units):
                f = sigmoid(gate[units + unit])
                d_gate[units + unit] = d_state[unit] * last_cells[row, unit] * f * (ONE - f)
                d_state[unit] *= f
            total = d_table[rows[start + row]]
            for column in range(4 * units):
                total[column] += d_gate[column]
        if time:
            np.dot(d_gates[:size], recurrent.T, d_hidden[:size])
            d_recurrent += np.dot(hidden[before : before + size].T, d_gates[:size])
        end = start
    return d_table, d_recurrent
