"""Yip's two Siamese models (section 2.4 and Table 7).

Both sides of a pair go through one encoder, and the score is exp(-Manhattan distance). Word vectors
are an input, not a weight: the table stays in host memory, where ranks can share it.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf

from atomlink.arrays import Array
from atomlink.config import ModelSettings
from atomlink.models.inputs import Batch, Packed
from atomlink.models.layers import Layout, PackedLSTM, WordConvolution

_LSTM_UNITS = 50
_FILTERS, _WINDOW = 100, 5
_DENSE_UNITS = 128, 50


class Encoder(keras.layers.Layer):
    def __init__(self, parts: tuple[str, ...], dimensions: int) -> None:
        super().__init__()
        self.parts, self.dimensions = parts, dimensions

    def batch_spec(self) -> Batch:
        packed = Packed(
            words=tf.TensorSpec([None, None], tf.int32),
            sequence_of_atom=tf.TensorSpec([None], tf.int32),
            word_ids=tf.TensorSpec([None], tf.int32),
            vectors=tf.TensorSpec([None, self.dimensions], tf.float32),
        )
        return dict.fromkeys(self.parts, packed)

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        """One float32 vector for each atom of the batch."""
        raise NotImplementedError

    def export(self) -> dict[str, Array]:
        return {name: weight.numpy() for name, weight in self._named_weights().items()}

    def load(self, weights: Mapping[str, Array]) -> None:
        for name, weight in self._named_weights().items():
            weight.assign(weights[name])

    def _named_weights(self) -> dict[str, keras.Variable]:
        """Stored models depend on these names, so they come from our own layer names alone."""
        return {f"{layer.name}.{weight.name}": weight for layer in self._layers for weight in layer.weights}


class SiameseLSTM(Encoder):
    def __init__(self, dimensions: int, padded: bool) -> None:
        super().__init__(("name",), dimensions)
        self.name_lstm = PackedLSTM(dimensions, _LSTM_UNITS, padded, "name_lstm")

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        layout = Layout(batch["name"])
        return tf.cast(
            layout.last(self.name_lstm.states(batch["name"].vectors, layout, by_word=True)), tf.float32
        )


class SiameseCNNLSTM(Encoder):
    def __init__(self, parts: tuple[str, ...], dimensions: int, padded: bool) -> None:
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

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        summaries = []
        for part in self.parts:
            packed, layout = batch[part], Layout(batch[part])
            if part == "bag":
                convolved = self.normalization(self.convolution.convolve(packed, layout), training=training)
                states = self.lstms[part].states(tf.nn.relu(convolved), layout)
            else:
                states = self.lstms[part].states(packed.vectors, layout, by_word=True)
            summaries.append(layout.mean(states))
        encoded = tf.concat(summaries, axis=1)
        for layer in self.dense:
            encoded = layer(encoded)
        return tf.cast(encoded, tf.float32)


def build_encoder(
    model: ModelSettings, dimensions: int, precision: str = "float32", padded: bool | None = None
) -> Encoder:
    padded = bool(tf.config.get_visible_devices("GPU")) if padded is None else padded
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        if model.name == "lstm":
            return SiameseLSTM(dimensions, padded)
        return SiameseCNNLSTM(model.parts, dimensions, padded)
    finally:
        keras.config.set_dtype_policy(policy)
