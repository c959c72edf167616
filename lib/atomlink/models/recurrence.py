"""Recurrences over packed sequences, which spend nothing on padding.

Sequences are sorted longest first and stored time-major, so at each time the live ones are the first
`sizes[time]`. Gates are in Keras's order.
"""

from collections.abc import Callable

import tensorflow as tf


def packed_lstm(projected: tf.Tensor, recurrent: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The hidden state at each position, from the inputs' share of each position's gates.

    The gradient is written out: autodiff would keep every intermediate of every step.
    """
    units, dtype = recurrent.shape[0], projected.dtype
    steps, ends = tf.size(sizes), tf.cumsum(sizes)
    starts = ends - sizes

    def per_step() -> tf.TensorArray:
        return tf.TensorArray(dtype, size=steps, infer_shape=False)

    def joined(array: tf.TensorArray, width: int) -> tf.Tensor:
        return tf.reshape(array.concat(), [-1, width])

    def rows(tensor: tf.Tensor, start: tf.Tensor | int, count: tf.Tensor) -> tf.Tensor:
        return tf.slice(tensor, [start, 0], [count, tensor.shape[1]])

    def loop(
        body: Callable[..., tuple[tf.Tensor, ...]], first_rows: tf.Tensor, arrays: int
    ) -> list[tf.TensorArray]:
        state = tf.zeros([first_rows, units], dtype)
        shapes = [tf.TensorShape([]), *[tf.TensorShape([None, units])] * 2, *[tf.TensorShape(None)] * arrays]
        initial = [0, state, state, *(per_step() for _ in range(arrays))]
        return tf.while_loop(lambda step, *_: step < steps, body, initial, shapes, parallel_iterations=1)[3:]

    @tf.custom_gradient
    def run(
        projected: tf.Tensor, recurrent: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[..., tuple[tf.Tensor, ...]]]:
        def forward(
            time: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, *kept: tf.TensorArray
        ) -> tuple[tf.Tensor, ...]:
            size = sizes[time]
            last_hidden, last_cell = rows(hidden, 0, size), rows(cell, 0, size)
            i, f, g, o = tf.split(rows(projected, starts[time], size) + last_hidden @ recurrent, 4, axis=1)
            i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
            cell = f * last_cell + i * g
            squashed = tf.tanh(cell)
            hidden = o * squashed
            values = hidden, last_hidden, last_cell, i, f, g, o, squashed
            return (
                time + 1,
                hidden,
                cell,
                *(array.write(time, value) for array, value in zip(kept, values, strict=True)),
            )

        hiddens, last_hiddens, *kept = loop(forward, sizes[0], 8)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = tf.ensure_shape(tf.convert_to_tensor(upstream), [None, units])
            sigmoid_grad, tanh_grad = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

            def backward(
                step: tf.Tensor, d_hidden: tf.Tensor, d_cell: tf.Tensor, d_gates: tf.TensorArray
            ) -> tuple[tf.Tensor, ...]:
                time = steps - 1 - step
                last_cell, i, f, g, o, squashed = (array.read(time) for array in kept)
                ending_here = [[0, sizes[time] - tf.shape(d_hidden)[0]], [0, 0]]
                d_hidden = tf.pad(d_hidden, ending_here) + rows(upstream, starts[time], sizes[time])
                d_cell = tf.pad(d_cell, ending_here) + tanh_grad(y=squashed, dy=d_hidden * o)
                d_gate = tf.concat(
                    [
                        sigmoid_grad(y=i, dy=d_cell * g),
                        sigmoid_grad(y=f, dy=d_cell * last_cell),
                        tanh_grad(y=g, dy=d_cell * i),
                        sigmoid_grad(y=o, dy=d_hidden * squashed),
                    ],
                    axis=1,
                )
                d_hidden = tf.matmul(d_gate, recurrent, transpose_b=True)
                d_hidden, d_cell = (tf.ensure_shape(d, [None, units]) for d in (d_hidden, d_cell * f))
                return step + 1, d_hidden, d_cell, d_gates.write(time, d_gate)

            d_projected = joined(loop(backward, 0, 1)[0], 4 * units)
            return d_projected, tf.matmul(joined(last_hiddens, units), d_projected, transpose_a=True)

        return joined(hiddens, units), gradient

    return run(projected, recurrent)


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
