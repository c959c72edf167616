"""Self-attention over packed sequences, compiled: one sequence at a time, so nothing is padded.

A row of `projected` has a position's query, key and value, each with its heads side by side.
"""

import numpy as np

from atomlink.models.layers.activations import HALF, ONE, squash
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel


@kernel
def forward(heads: int, projected: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The mixed values, and every square of weights, which has a column for each query."""
    depth = projected.shape[1] // (3 * heads)
    mixed = np.empty((len(projected), heads * depth), np.float32)
    kept, end = np.empty(heads * (lengths**2).sum(), np.float32), 0
    for sequence, length in enumerate(lengths):
        rows = starts[:length] + sequence
        own, result = _by_head(projected, rows, depth), np.empty((heads, length, depth), np.float32)
        for head in range(heads):
            end += length * length
            weights = kept[end - length * length : end].reshape(length, length)
            np.dot(own[heads + head], own[head].T, weights)
            _softmax_of_columns(weights, np.float32(depth**-0.5))
            np.dot(weights.T, own[2 * heads + head], result[head])
        _put(result, rows, mixed)
    return mixed, kept


@kernel
def backward(
    heads: int, upstream: Array, projected: Array, kept: Array, starts: Array, lengths: Array
) -> Array:
    depth = projected.shape[1] // (3 * heads)
    d_projected, scale, end = np.empty_like(projected), np.float32(depth**-0.5), 0
    for sequence, length in enumerate(lengths):
        rows = starts[:length] + sequence
        own, d_mixed = _by_head(projected, rows, depth), _by_head(upstream, rows, depth)
        d_own, d_weights = np.empty_like(own), np.empty((length, length), np.float32)
        for head in range(heads):
            end += length * length
            weights = kept[end - length * length : end].reshape(length, length)
            np.dot(weights, d_mixed[head], d_own[2 * heads + head])
            np.dot(own[2 * heads + head], d_mixed[head].T, d_weights)
            expected = np.zeros(length, np.float32)
            for key in range(length):
                for query in range(length):
                    expected[query] += weights[key, query] * d_weights[key, query]
            for key in range(length):
                for query in range(length):
                    d_weights[key, query] = (
                        scale * weights[key, query] * (d_weights[key, query] - expected[query])
                    )
            np.dot(d_weights.T, own[heads + head], d_own[head])
            np.dot(d_weights, own[head], d_own[heads + head])
        _put(d_own, rows, d_projected)
    return d_projected


@kernel
def _softmax_of_columns(values: Array, scale: np.float32) -> None:
    """In place. Sums down the columns are vectorised, where those along a row would not be."""
    length, highest = len(values), values[0].copy()
    for key in range(1, length):
        for query in range(length):
            highest[query] = values[key, query] if values[key, query] > highest[query] else highest[query]
    for key in range(length):
        for query in range(length):
            values[key, query] = (values[key, query] - highest[query]) * scale * HALF
    flat, totals = values.ravel(), np.zeros(length, np.float32)
    squash(flat)
    for at in range(len(flat)):
        flat[at] = np.divide(ONE + flat[at], ONE - flat[at])  # exp(x), from tanh(x / 2)
    for key in range(length):
        for query in range(length):
            totals[query] += values[key, query]
    shares = np.divide(ONE, totals)
    for key in range(length):
        for query in range(length):
            values[key, query] *= shares[query]


@kernel
def _by_head(table: Array, rows: Array, depth: int) -> Array:
    result = np.empty((table.shape[1] // depth, len(rows), depth), np.float32)
    parts = table.reshape(len(table), -1, depth)
    for time, row in enumerate(rows):
        for head in range(len(result)):
            for column in range(depth):
                result[head, time, column] = parts[row, head, column]
    return result


@kernel
def _put(by_head: Array, rows: Array, table: Array) -> None:
    parts = table.reshape(len(table), len(by_head), -1)
    for time, row in enumerate(rows):
        for head in range(len(by_head)):
            for column in range(by_head.shape[2]):
                parts[row, head, column] = by_head[head, time, column]
