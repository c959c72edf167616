"""Recurrences over packed sequences, which spend nothing on padding.

Sequences are sorted longest first and stored time-major, so at each time the live ones are the first
`sizes[time]`. Gates are in Keras's order.
"""

from collections.abc import Callable

import tensorflow as tf

from atomlink.models.layers import lstm_kernels


def packed_lstm(table: tf.Tensor, rows: tf.Tensor, recurrent: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The hidden state at each position, whose row in `table` holds the inputs' share of its gates."""
    units = recurrent.shape[0]

    @tf.custom_gradient
    def run(table: tf.Tensor, recurrent: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        shapes = (None, units), (None, 4 * units), (None, units)
        hidden, *kept = _call(lstm_kernels.forward, [table, rows, recurrent, sizes], *shapes)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            arguments = [tf.convert_to_tensor(upstream), hidden, *kept, rows, recurrent, sizes]
            return _call(lstm_kernels.backward, [*arguments, tf.shape(table)], table.shape, recurrent.shape)

        return hidden, gradient

    return tf.cast(run(tf.cast(table, tf.float32), tf.cast(recurrent, tf.float32)), table.dtype)


def _call(kernel: Callable[..., object], arguments: list[tf.Tensor], *shapes: object) -> list[tf.Tensor]:
    results = tf.numpy_function(kernel, arguments, [tf.float32] * len(shapes), stateful=False)
    return [tf.ensure_shape(result, shape) for result, shape in zip(results, shapes, strict=True)]


def packed_gru(
    projected: list[tf.Tensor],
    recurrent: list[tf.Tensor],
    bias: list[tf.Tensor],
    sizes: tf.Tensor,
    activation: Callable[[tf.Tensor], tf.Tensor],
) -> list[tf.Tensor]:
    """The states of several GRUs. They share one loop, whose overhead is most of their cost."""
    count, units, dtype = len(recurrent), recurrent[0].shape[0], recurrent[0].dtype
    steps = tf.size(sizes)
    inputs = tf.TensorArray(dtype, size=steps, infer_shape=False).split(tf.stack(projected, axis=1), sizes)
    kernels, biases = tf.stack(recurrent), tf.stack(bias)[:, None]

    def step(time: tf.Tensor, hidden: tf.Tensor, states: tf.TensorArray) -> tuple[tf.Tensor, ...]:
        given = tf.transpose(tf.ensure_shape(inputs.read(time), [None, count, 3 * units]), [1, 0, 2])
        hidden = tf.slice(hidden, [0, 0, 0], [count, sizes[time], units])
        gates, candidate = tf.split(given, [2 * units, units], axis=2)
        own_gates, own_candidate = tf.split(hidden @ kernels + biases, [2 * units, units], axis=2)
        update, reset = tf.split(tf.sigmoid(gates + own_gates), 2, axis=2)
        candidate = activation(candidate + reset * own_candidate)
        hidden = candidate + update * (hidden - candidate)
        return time + 1, hidden, states.write(time, tf.transpose(hidden, [1, 0, 2]))

    initial = 0, tf.zeros([count, sizes[0], units], dtype), tf.TensorArray(dtype, steps, infer_shape=False)
    shapes = tf.TensorShape([]), tf.TensorShape([count, None, units]), tf.TensorShape(None)
    states = tf.while_loop(lambda time, *_: time < steps, step, initial, shapes, parallel_iterations=1)[2]
    return tf.unstack(tf.reshape(states.concat(), [-1, count, units]), axis=1)
