"""The subword encoder's layers, for training.

A word is its spelling plus what was learned of its subwords. A name is the weighted sum of its words,
moved by a convolution and an LSTM that read them in order.
"""

from typing import Any

import keras
import tensorflow as tf

from atomlink.models.batches import Packed
from atomlink.models.encoder import Encoder
from atomlink.models.layers.packed import Layout, PackedLSTM, WordConvolution
from atomlink.models.subword.name_batches import Bag, NameBatch, Words
from atomlink.models.subword.words import (
    FILTERS,
    LSTM_UNITS,
    ORDER_COLUMNS,
    ROLE_COLUMNS,
    ROLES,
    WINDOW,
    Shape,
)
from atomlink.text.subwords import TRAITS


class SubwordNetwork(Encoder):
    def __init__(self, shape: Shape, has_order: bool, padded: bool) -> None:
        super().__init__(("name",), shape.dimensions)
        self.shape, self._has_order = shape, has_order
        self.subwords = keras.layers.Layer(name="subwords", dtype="float32")
        # Not for Adam, which would visit every row in every step.
        self.table, self.rarities = (
            self.subwords.add_weight(size, start, trainable=False, name=name, autocast=False)
            for name, size, start in (
                ("table", (shape.rows, shape.dimensions + ROLE_COLUMNS), "zeros"),
                ("rarities", (shape.slots,), "ones"),
            )
        )
        self.roles = _dense("roles", ROLE_COLUMNS + TRAITS + 1, ROLES, "tanh")
        self.gates = _dense("gates", ROLES, 1, "softplus", 0.1)
        self.convolution = WordConvolution(ROLES + ORDER_COLUMNS, FILTERS, WINDOW, "convolution")
        self.name_lstm = PackedLSTM(FILTERS, LSTM_UNITS, padded, "name_lstm")
        self.order = _dense("order", LSTM_UNITS, shape.width, None, 0.01)
        self.order.kernel.assign(self.order.kernel * float(has_order))  # `SubwordEncoder` has no switch.

    def batch_spec(self) -> NameBatch:
        def ints(*shape: int | None) -> tf.TensorSpec:
            return tf.TensorSpec([None, *shape], tf.int64)

        def floats(columns: int) -> tf.TensorSpec:
            return tf.TensorSpec([None, columns])

        bag = Bag(ints(), ints(), ints(), ints())
        words = Words(floats(self.shape.width), floats(TRAITS), ints(2), floats(1), bag, ints())
        return NameBatch(words, bag, Packed(ints(None), ints(2), ints(), ints(), ()))

    def encode(self, batch: NameBatch, training: bool) -> tf.Tensor:
        return self.encode_from(batch, tf.gather(self.table.value, batch.words.rows))

    def encode_from(self, batch: NameBatch, rows: tf.Tensor) -> tf.Tensor:
        """Each name's unit vector, given the batch's rows of the table."""
        vectors, roles, weights = self._words(batch.words, rows)
        sums = _unit(_sums(vectors * weights, batch.bag, tf.size(batch.packed.sequence_of_atom)))
        inputs = tf.concat([roles, tf.slice(vectors, [0, 0], [-1, ORDER_COLUMNS])], 1)
        packed = batch.packed._replace(vectors=inputs)
        layout = Layout(packed)
        states = self.name_lstm.states(tf.nn.relu(self.convolution.convolve(packed, layout)), layout)
        return _unit(sums + self.order(tf.cast(layout.mean(states), tf.float32) * float(self._has_order)))

    def _words(self, words: Words, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Unit vectors, roles, and weights in a name."""
        learned = words.scale * _sums(rows, words.subwords, tf.shape(words.scale)[0])
        meaning, role = tf.split(learned, [self.shape.dimensions, ROLE_COLUMNS], axis=1)
        meaning = tf.pad(meaning, [[0, 0], [0, self.shape.width - self.shape.dimensions]])
        rarities = tf.reduce_max(tf.gather(self.rarities.value, words.slots), axis=1, keepdims=True)
        roles = self.roles(tf.concat([role, words.traits, rarities], 1))
        return _unit(words.spelling + meaning), roles, rarities * self.gates(roles)


def _dense(
    name: str, inputs: int, units: int, activation: str | None, scale: float = 1
) -> keras.layers.Dense:
    start = keras.initializers.VarianceScaling(scale**2, "fan_avg", "uniform")
    layer = keras.layers.Dense(units, activation, kernel_initializer=start, name=name, dtype="float32")
    layer.build((None, inputs))
    return layer


def _sums(vectors: tf.Tensor, bag: Bag, count: tf.Tensor) -> tf.Tensor:
    """The gradient is a sum of the same kind, which is five times as fast as TensorFlow's own."""

    @tf.custom_gradient
    def run(vectors: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.sparse.segment_sum(
                upstream, bag.their_owners, bag.sorted_items, num_segments=tf.shape(vectors)[0]
            )

        return tf.sparse.segment_sum(vectors, bag.items, bag.owners, num_segments=count), gradient

    return run(vectors)


@tf.custom_gradient
def _unit(vectors: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """TensorFlow's own gradient would pass over these, the step's largest tensors, twice as often."""
    scale = tf.math.rsqrt(tf.reduce_sum(tf.square(vectors), axis=1, keepdims=True) + 1e-12)
    unit = vectors * scale

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        upstream = tf.convert_to_tensor(upstream)
        return scale * (upstream - unit * tf.reduce_sum(upstream * unit, axis=1, keepdims=True))

    return unit, gradient
