"""Recurrences over packed sequences, which spend nothing on padding.

Sequences are sorted longest first and stored time-major, so at each time the live ones are the first
`sizes[time]`. Gates are in Keras's order.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from atomlink.models.layers import gru_kernels, lstm_kernels
from atomlink.models.layers.kernel_calls import call_kernel


def packed_lstm(table: tf.Tensor, rows: tf.Tensor, recurrent: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The hidden state at each position, whose row in `table` holds the inputs' share of its gates."""
    units = recurrent.shape[0]

    @tf.custom_gradient
    def run(table: tf.Tensor, recurrent: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        shapes = (None, units), (None, 4 * units), (None, units)
        hidden, *kept = call_kernel(lstm_kernels.forward, [table, rows, recurrent, sizes], *shapes)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            arguments = [tf.convert_to_tensor(upstream), hidden, *kept, rows, recurrent, sizes]
            return call_kernel(
                lstm_kernels.backward, [*arguments, tf.shape(table)], table.shape, recurrent.shape
            )

        return hidden, gradient

    return tf.cast(run(tf.cast(table, tf.float32), tf.cast(recurrent, tf.float32)), table.dtype)


def packed_gru(
    given: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor, sizes: tf.Tensor, slope: float
) -> tf.Tensor:
    """The state at each position, from the inputs' share of its gates."""
    units = recurrent.shape[0]
    forward, backward = (
        partial(own, np.float32(slope)) for own in (gru_kernels.forward, gru_kernels.backward)
    )

    @tf.custom_gradient
    def run(*weights: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        shapes = (None, units), (None, 2 * units), (None, units), (None, units)
        hidden, *kept = call_kernel(forward, [*weights, sizes], *shapes)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            arguments = [tf.convert_to_tensor(upstream), hidden, *kept, weights[1], sizes]
            return call_kernel(backward, arguments, *(weight.shape for weight in weights))

        return hidden, gradient

    return tf.cast(run(*(tf.cast(own, tf.float32) for own in (given, recurrent, bias))), given.dtype)
