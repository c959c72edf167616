"""Yip's two Siamese models (section 2.4 and Table 7).

Both sides of a pair go through one encoder, and the score is exp(-Manhattan distance). The word sum is
our addition. It follows Yip's encoding in one vector, and adds its squared Euclidean distance.
"""

import keras
import tensorflow as tf

from atomlink.models.batches import Batch
from atomlink.models.encoder import Encoder
from atomlink.models.layers.packed import Layout, PackedLSTM, WordConvolution, WordSum

_LSTM_UNITS = 50
_FILTERS, _WINDOW = 100, 5
_DENSE_UNITS = 128, 50


class _Manhattan(Encoder):
    def _distance(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.abs(left - right), axis=1)

    def compare(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.exp(-self._distance(left, right))

    def cross_entropy(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        distance = self._distance(left, right)
        # The offset bounds the loss of homonyms, at distance 0.
        return labels * distance - (1 - labels) * tf.math.log(-tf.math.expm1(-distance - 1e-2))


class SiameseLSTM(_Manhattan):
    def __init__(self, dimensions: int, padded: bool) -> None:
        super().__init__(("name",), dimensions)
        self.name_lstm = PackedLSTM(dimensions, _LSTM_UNITS, padded, "name_lstm")

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        layout = Layout(batch["name"])
        return tf.cast(
            layout.last(self.name_lstm.states(batch["name"].vectors, layout, by_word=True)), tf.float32
        )


class SiameseCNNLSTM(_Manhattan):
    def __init__(self, parts: tuple[str, ...], dimensions: int, padded: bool, word_sum: bool) -> None:
        super().__init__(parts, dimensions)
        self.lstms = {
            part: PackedLSTM(_FILTERS if part == "bag" else dimensions, _LSTM_UNITS, padded, f"{part}_lstm")
            for part in parts
        }
        if "bag" in parts:
            self.convolution = WordConvolution(dimensions, _FILTERS, _WINDOW, "convolution")
            self.normalization = keras.layers.BatchNormalization(momentum=0.9, name="normalization")
            self.normalization.build((None, _FILTERS))
        self.dense = [
            keras.layers.Dense(units, activation="relu", name=f"dense_{units}") for units in _DENSE_UNITS
        ]
        for layer, inputs in zip(self.dense, (_LSTM_UNITS * len(parts), _DENSE_UNITS[0]), strict=True):
            layer.build((None, inputs))
        self.word_sum = WordSum(dimensions, "word_sum") if word_sum else None

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        summaries, layouts = [], {part: Layout(batch[part]) for part in self.parts}
        for part, layout in layouts.items():
            packed = batch[part]
            if part == "bag":
                convolved = self.normalization(self.convolution.convolve(packed, layout), training=training)
                states = self.lstms[part].states(tf.nn.relu(convolved), layout)
            else:
                states = self.lstms[part].states(packed.vectors, layout, by_word=True)
            summaries.append(layout.mean(states))
        encoded = tf.concat(summaries, axis=1)
        for layer in self.dense:
            encoded = layer(encoded)
        encoded = tf.cast(encoded, tf.float32)
        if self.word_sum is None:
            return encoded
        summed = "bag" if "bag" in self.parts else "name"
        return tf.concat([encoded, self.word_sum.summarize(batch[summed], layouts[summed])], axis=1)

    def _distance(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        of_dense, of_sum = tf.split(left - right, [_DENSE_UNITS[-1], -1], axis=1)
        return tf.reduce_sum(tf.abs(of_dense), axis=1) + tf.reduce_sum(tf.square(of_sum), axis=1)
