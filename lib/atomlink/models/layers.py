"""Layers over packed sequences. A position is one word of one sequence; padding has none."""

import keras
import tensorflow as tf

from atomlink.models.inputs import NO_WORD, Packed
from atomlink.models.recurrence import packed_lstm


class Layout:
    """Where the positions of a packed batch lie, time-major."""

    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self.live = packed.words != NO_WORD
        self.places = tf.cast(tf.where(self.live), tf.int32)  # time and sequence
        self.words = tf.gather_nd(packed.words, self.places)
        self.sizes = tf.math.count_nonzero(self.live, axis=1, dtype=tf.int32)
        self.lengths = tf.math.count_nonzero(self.live, axis=0, dtype=tf.int32)

    def last(self, states: tf.Tensor) -> tf.Tensor:
        """Each atom's state at its last word."""
        starts = tf.cumsum(self.sizes, exclusive=True)
        return self._by_atom(tf.gather(states, tf.gather(starts, self.lengths - 1) + tf.range(self.sizes[0])))

    def mean(self, states: tf.Tensor) -> tf.Tensor:
        """Each atom's states, averaged over its words."""
        sums = tf.math.unsorted_segment_sum(states, self.places[:, 1], self.sizes[0])
        return self._by_atom(sums / tf.cast(self.lengths[:, None], sums.dtype))

    def _by_atom(self, by_sequence: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.pad(by_sequence, [[0, 1], [0, 0]]), self._packed.sequence_of_atom)


class PackedLSTM(keras.layers.Layer):
    """A stock Keras LSTM's weights, run the fastest way for the device.

    On a GPU that is the stock layer on right-padded input, which Keras hands to cuDNN. On a CPU it
    is the packed recurrence.
    """

    def __init__(self, inputs: int, units: int, padded: bool, name: str) -> None:
        super().__init__(name=name)
        self._padded = padded
        self.lstm = keras.layers.LSTM(units, return_sequences=True)
        self.lstm.build((None, None, inputs))
        self.built = True

    def states(self, inputs: tf.Tensor, layout: Layout, by_word: bool = False) -> tf.Tensor:
        """The state at each position. `inputs` has a row for each position, or for each word."""
        inputs = tf.cast(inputs, self.compute_dtype)
        if self._padded:
            inputs = tf.gather(inputs, layout.words) if by_word else inputs
            places, mask = layout.places[:, ::-1], tf.transpose(layout.live)
            padded = tf.scatter_nd(places, inputs, [tf.shape(mask)[0], tf.shape(mask)[1], inputs.shape[1]])
            return tf.gather_nd(self.lstm(padded, mask=mask), places)
        cell = self.lstm.cell
        weights = cell.kernel, cell.recurrent_kernel, cell.bias
        kernel, recurrent, bias = (tf.cast(weight.value, self.compute_dtype) for weight in weights)
        projected = tf.nn.bias_add(inputs @ kernel, bias)
        return packed_lstm(
            tf.gather(projected, layout.words) if by_word else projected, recurrent, layout.sizes
        )


class WordConvolution(keras.layers.Layer):
    """A zero-padded 1-D convolution that multiplies each distinct word by the filters only once."""

    def __init__(self, inputs: int, filters: int, window: int, name: str) -> None:
        super().__init__(name=name)
        self.kernel = self.add_weight((window, inputs, filters), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((filters,), "zeros", name="bias")
        self.built = True

    def convolve(self, packed: Packed, layout: Layout) -> tf.Tensor:
        window, inputs, filters = self.kernel.shape
        kernel, bias, vectors = (
            tf.cast(x, self.compute_dtype) for x in (self.kernel.value, self.bias.value, packed.vectors)
        )
        responses = tf.reshape(
            vectors @ tf.reshape(tf.transpose(kernel, [1, 0, 2]), [inputs, -1]), [-1, filters]
        )
        words = tf.pad(packed.words, [[window // 2, window // 2], [0, 0]], constant_values=NO_WORD)
        sequences = tf.shape(words)[1]
        first = layout.places[:, 0] * sequences + layout.places[:, 1]
        in_window = tf.gather(tf.reshape(words, [-1]), first[:, None] + tf.range(window) * sequences)
        taps = tf.cast(tf.where(in_window != NO_WORD), tf.int32)  # position and offset
        sums = tf.sparse.segment_sum(
            responses, tf.gather_nd(in_window, taps) * window + taps[:, 1], taps[:, 0]
        )
        return tf.nn.bias_add(sums, bias)
