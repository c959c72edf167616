"""Fernandes's two models (sections 2.3, 3 and 4.2), which read a name as one-hot bytes."""

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import ModelSettings
from atomlink.models.batches import Batch
from atomlink.models.encoder import Encoder
from atomlink.models.layers.attention import inter_attention, self_attention
from atomlink.models.layers.packed import Layout, PackedBiGRU
from atomlink.numeric.arrays import Array

_GRU_UNITS, _HEAD_UNITS = 60, 120
_FEED_FORWARD_FACTOR = 4


def sinusoids(length: int, dimensions: int) -> Array:
    """Equation 13: sines in the even columns, and cosines in the odd."""
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(0, dimensions, 2) / dimensions)
    return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(length, -1).astype(np.float32)


class ByteModel(Encoder):
    """`bigru` is two bidirectional GRUs. `r-transformer` is one, and then blocks of attention."""

    def __init__(self, model: ModelSettings, dimensions: int, padded: bool, is_recurrent: bool) -> None:
        super().__init__(("name",), dimensions)
        self.is_pairwise, self._heads, self._padded = model.inter_attention, model.heads, padded
        self._positions = sinusoids(model.max_bytes, dimensions) if model.positions else None
        width = 2 * _GRU_UNITS if is_recurrent else model.width
        self.grus = [
            PackedBiGRU(inputs, width // 2, model.penalized_tanh, padded, f"gru_{index}")
            for index, inputs in enumerate((dimensions, width) if is_recurrent else (dimensions,))
        ]
        self.blocks = [] if is_recurrent else [_block(width, f"block_{n}") for n in range(model.layers)]
        if not is_recurrent:
            self.output_norm = _norm(width, "output_norm")
        if model.inter_attention:
            self.alignment = _dense(4 * width, width, "alignment", "relu")
        self.hidden = _dense(8 * width, _HEAD_UNITS, "hidden", "relu")
        self.decision = _dense(_HEAD_UNITS, 1, "decision")

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        packed, layout = batch["name"], Layout(batch["name"])
        terms = [(packed.vectors, layout.words)]
        if self._positions is not None:
            terms.append((tf.constant(self._positions), layout.places[:, 0]))
        for gru in self.grus:
            states = gru.states(terms, layout)
            terms = [(states, None)]
        for first_norm, project, merge, second_norm, widen, narrow in self.blocks:
            states += merge(self_attention(project(first_norm(states)), layout, self._heads, self._padded))
            states += narrow(widen(second_norm(states)))
        if self.blocks:
            states = self.output_norm(states)
        if not self.is_pairwise:
            return tf.cast(tf.concat([layout.max(states), layout.mean(states)], axis=1), tf.float32)
        own, aligned, atoms = inter_attention(states, packed, layout)
        states, count = self.alignment(_interactions(own, aligned)), tf.size(packed.sequence_of_atom)
        # An empty name's maximum is the lowest float, and no state lies below 0.
        highest = tf.nn.relu(tf.math.unsorted_segment_max(states, atoms, count))
        return tf.cast(
            tf.concat([highest, tf.math.unsorted_segment_mean(states, atoms, count)], 1), tf.float32
        )

    def compare(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._logits(left, right))

    def cross_entropy(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels, self._logits(left, right))

    def _logits(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        """The head sees u and v in order, so it judges both orders."""
        one, other = (
            self.decision(self.hidden(_interactions(*pair))) for pair in ((left, right), (right, left))
        )
        return tf.cast(one + other, tf.float32)[:, 0] / 2


def _interactions(u: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    return tf.concat([u, v, u * v, tf.abs(u - v)], axis=1)


def _block(width: int, name: str) -> list[keras.layers.Layer]:
    return [
        _norm(width, f"{name}_first_norm"),
        _dense(width, 3 * width, f"{name}_project"),
        _dense(width, width, f"{name}_merge"),
        _norm(width, f"{name}_second_norm"),
        _dense(width, _FEED_FORWARD_FACTOR * width, f"{name}_widen", "relu"),
        _dense(_FEED_FORWARD_FACTOR * width, width, f"{name}_narrow"),
    ]


def _dense(inputs: int, units: int, name: str, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, activation, name=name)
    layer.build((None, inputs))
    return layer


def _norm(width: int, name: str) -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(name=name)
    layer.build((None, width))
    return layer
