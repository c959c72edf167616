"""Layers over packed sequences. A position is one word of one sequence; padding has none."""

from collections.abc import Callable

import keras
import tensorflow as tf

from atomlink.models.batches import NO_WORD, Packed
from atomlink.models.layers.recurrence import packed_gru, packed_lstm

_PENALTY = 0.25


class Layout:
    """Where the positions of a packed batch lie, time-major."""

    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self.live = packed.words != NO_WORD
        self.places, self.count = packed.places, tf.shape(packed.words)[1]
        self.words = tf.gather_nd(packed.words, self.places)
        self.sizes = tf.math.count_nonzero(self.live, axis=1)
        self.lengths = tf.math.count_nonzero(self.live, axis=0)

    def last(self, states: tf.Tensor) -> tf.Tensor:
        """Each atom's state at its last word."""
        starts = tf.cumsum(self.sizes, exclusive=True)
        return self._by_atom(tf.gather(states, tf.gather(starts, self.lengths - 1) + tf.range(self.sizes[0])))

    def mean(self, states: tf.Tensor) -> tf.Tensor:
        """Each atom's states, averaged over its words."""
        sums = tf.math.unsorted_segment_sum(states, self.places[:, 1], self.count)
        return self._by_atom(sums / tf.cast(self.lengths[:, None], sums.dtype))

    def max(self, states: tf.Tensor) -> tf.Tensor:
        return self._by_atom(tf.math.unsorted_segment_max(states, self.places[:, 1], self.count))

    def mirror(self) -> tf.Tensor:
        """For each position, the one as far from its sequence's other end."""
        times, sequences = tf.unstack(self.places, axis=1)
        starts = tf.cumsum(self.sizes, exclusive=True)
        return tf.gather(starts, tf.gather(self.lengths, sequences) - 1 - times) + sequences

    def padded(self, states: tf.Tensor) -> tf.Tensor:
        """[sequence, time, state], padded on the right. A recurrence meets that last, so needs no mask."""
        times, sequences = tf.unstack(tf.shape(self.live, tf.int64))
        return tf.scatter_nd(self.places[:, ::-1], states, [sequences, times, states.shape[1]])

    def unpadded(self, padded: tf.Tensor) -> tf.Tensor:
        return tf.gather_nd(padded, self.places[:, ::-1])

    def _by_atom(self, by_sequence: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.pad(by_sequence, [[0, 1], [0, 0]]), self._packed.sequence_of_atom)


def _built(stock: keras.layers.RNN, inputs: int) -> keras.layers.RNN:
    stock.build((None, None, inputs))
    return stock


class PackedLSTM(keras.layers.Layer):
    """A stock Keras LSTM's weights, run the fastest way for the device.

    On a GPU that is the stock layer on right-padded input, which Keras hands to cuDNN. On a CPU it
    is the packed recurrence.
    """

    def __init__(self, inputs: int, units: int, padded: bool, name: str) -> None:
        super().__init__(name=name)
        self._padded = padded
        self.lstm = _built(keras.layers.LSTM(units, return_sequences=True), inputs)
        self.built = True

    def states(self, inputs: tf.Tensor, layout: Layout, by_word: bool = False) -> tf.Tensor:
        """The state at each position. `inputs` has a row for each position, or for each word."""
        inputs = tf.cast(inputs, self.compute_dtype)
        if self._padded:
            inputs = tf.gather(inputs, layout.words) if by_word else inputs
            return layout.unpadded(self.lstm(layout.padded(inputs)))
        cell = self.lstm.cell
        weights = cell.kernel, cell.recurrent_kernel, cell.bias
        kernel, recurrent, bias = (tf.cast(weight.value, self.compute_dtype) for weight in weights)
        rows = layout.words if by_word else tf.range(tf.size(layout.words, tf.int64))
        return packed_lstm(tf.nn.bias_add(inputs @ kernel, bias), rows, recurrent, layout.sizes)


def penalized_tanh(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.leaky_relu(tf.tanh(x), _PENALTY)


class PackedBiGRU(keras.layers.Layer):
    """Two stock Keras GRUs' weights. As with the LSTM, a GPU runs the stock layers."""

    def __init__(self, inputs: int, units: int, penalized: bool, padded: bool, name: str) -> None:
        super().__init__(name=name)
        self._padded, self._slope = padded, _PENALTY if penalized else 1.0
        activation = penalized_tanh if penalized else "tanh"
        self.directions = [
            _built(keras.layers.GRU(units, activation, return_sequences=True), inputs) for _ in range(2)
        ]
        self.built = True

    def states(self, terms: list[tuple[tf.Tensor, tf.Tensor | None]], layout: Layout) -> tf.Tensor:
        """Both directions' states at each position.

        The input is a sum of terms: each a table and every position's row in it, or None for its own.
        """
        mirror = layout.mirror()

        @tf.custom_gradient
        def reverse(states: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            """It is its own inverse, which spares the gradient a scatter."""
            return tf.gather(states, mirror), lambda upstream: tf.gather(
                tf.convert_to_tensor(upstream), mirror
            )

        def summed(kernel: tf.Tensor | None, mirrored: bool) -> tf.Tensor:
            parts = []
            for table, rows in terms:
                table = tf.cast(table, self.compute_dtype)
                table = table if kernel is None else table @ kernel
                if rows is None:
                    parts.append(reverse(table) if mirrored else table)
                else:
                    parts.append(tf.gather(table, tf.gather(rows, mirror) if mirrored else rows))
            return tf.add_n(parts)

        def run(gru: keras.layers.GRU, mirrored: bool) -> tf.Tensor:
            if self._padded:
                return layout.unpadded(gru(layout.padded(summed(None, mirrored))))
            weights = gru.cell.kernel, gru.cell.recurrent_kernel, gru.cell.bias
            kernel, recurrent, bias = (tf.cast(weight.value, self.compute_dtype) for weight in weights)
            given = tf.nn.bias_add(summed(kernel, mirrored), bias[0])
            return packed_gru(given, recurrent, bias[1], layout.sizes, self._slope)

        forward, backward = map(run, self.directions, (False, True))
        return tf.concat([forward, reverse(backward)], axis=1)


class WordSum(keras.layers.Layer):
    """The direction of a weighted sum of word vectors, at a learned length.

    Rare words that two atoms share survive in it, where an LSTM's few units forget them.
    """

    # Adam moves every weight at about one pace, and the length has far to go.
    _LENGTH_GAIN = 10

    def __init__(self, inputs: int, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.gate = self.add_weight((inputs, 1), "zeros", name="gate")
        self.bias = self.add_weight((1,), "zeros", name="bias")
        self.length = self.add_weight((1,), keras.initializers.Constant(0.2), name="length")
        self.built = True

    def summarize(self, packed: Packed, layout: Layout) -> tf.Tensor:
        weighted = packed.vectors * tf.nn.softplus(packed.vectors @ self.gate.value + self.bias.value)
        direction = tf.math.l2_normalize(layout.mean(tf.gather(weighted, layout.words)), axis=1)
        return direction * (self._LENGTH_GAIN * self.length.value)


class WordConvolution(keras.layers.Layer):
    """A zero-padded 1-D convolution that multiplies each distinct word by the filters only once."""

    def __init__(self, inputs: int, filters: int, window: int, name: str) -> None:
        super().__init__(name=name)
        self.kernel = self.add_weight((window, inputs, filters), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((filters,), "zeros", name="bias")
        self.built = True

    def convolve(self, packed: Packed, layout: Layout) -> tf.Tensor:
        kernel, bias, vectors = (
            tf.cast(x, self.compute_dtype) for x in (self.kernel.value, self.bias.value, packed.vectors)
        )
        vectors = tf.pad(vectors, [[1, 0], [0, 0]])  # The first row stands for no word.
        margin = tf.zeros([kernel.shape[0] // 2, layout.count], tf.int64)
        words = tf.concat([margin, packed.words - NO_WORD, margin], 0)
        taps = [
            tf.gather(vectors @ filters, tf.gather_nd(words[offset:], layout.places))
            for offset, filters in enumerate(tf.unstack(kernel))
        ]
        return tf.nn.bias_add(tf.add_n(taps), bias)
