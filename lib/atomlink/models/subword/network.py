"""The subword encoder's layers.

A word is its spelling plus what was learned of its subwords. A name is the weighted sum of its words,
moved by a convolution and an LSTM that read them in order. Synonyms and relatives are sums too.
"""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from atomlink.models.batches import Packed
from atomlink.models.encoder import Encoder
from atomlink.models.layers.packed import Layout, PackedLSTM, WordConvolution, split_rows
from atomlink.models.subword.comparison import TAGS, Atom, Comparison, Name, Surroundings, dense
from atomlink.models.subword.features import (
    NAMES_COMPARED,
    NOTHING,
    SYNONYM_WORDS_COMPARED,
    WORDS_COMPARED,
    ContextBatch,
    NameBatch,
    SubwordBatch,
)
from atomlink.models.subword.words import (
    FILTERS,
    LSTM_UNITS,
    ORDER_COLUMNS,
    ROLE_COLUMNS,
    ROLES,
    WINDOW,
    Bag,
    Shape,
    Words,
)
from atomlink.text.subwords import INITIALS, TRAITS


class _WordStates(NamedTuple):
    weighted: tf.Tensor
    spelling: tf.Tensor  # as `weighted`, with nothing learned
    ordered: tf.Tensor  # what the convolution reads
    tags: tf.Tensor


class SubwordNetwork(Encoder):
    def __init__(self, shape: Shape, has_context: bool, has_order: bool, padded: bool) -> None:
        super().__init__(("name",), shape.dimensions)
        self.shape, self._has_context, self._has_order = shape, has_context, has_order
        self.subwords = keras.layers.Layer(name="subwords", dtype="float32")
        # Not for Adam, which would visit every row in every step.
        self.table, self.rarities = (
            self.subwords.add_weight(size, start, trainable=False, name=name, autocast=False)
            for name, size, start in (
                ("table", (shape.rows, shape.dimensions + ROLE_COLUMNS), "zeros"),
                ("rarities", (shape.slots,), "ones"),
            )
        )
        self.roles = dense("roles", ROLE_COLUMNS + TRAITS + 1, ROLES, "tanh")
        self.gates = dense("gates", ROLES, 1, "softplus", 0.1)
        self.convolution = WordConvolution(ROLES + ORDER_COLUMNS, FILTERS, WINDOW, "convolution")
        self.name_lstm = PackedLSTM(FILTERS, LSTM_UNITS, padded, "name_lstm")
        self.order = dense("order", LSTM_UNITS, shape.width, None, 0.01)
        self.order.kernel.assign(self.order.kernel * float(has_order))  # `SubwordEncoder` has no switch.
        self.comparison = Comparison(LSTM_UNITS, has_context)

    def batch_spec(self) -> SubwordBatch:
        def ints(*shape: int | None) -> tf.TensorSpec:
            return tf.TensorSpec([None, *shape], tf.int64)

        def floats(columns: int) -> tf.TensorSpec:
            return tf.TensorSpec([None, columns])

        bag, is_given = Bag(ints(), ints(), ints(), ints()), tf.TensorSpec([None])
        spelt = map(floats, (self.shape.width, INITIALS, TRAITS))
        return SubwordBatch(
            Words._make([*spelt, ints(2), floats(1), bag, ints()]),
            ints(),
            NameBatch(Packed(ints(None), ints(2), ints(), ints(), ()), bag, ints(WORDS_COMPARED), ints()),
            ContextBatch(bag, bag, ints(SYNONYM_WORDS_COMPARED), ints(NAMES_COMPARED), is_given)
            if self._has_context
            else (),
        )

    def with_vectors(self, batch: Any, vectors: object) -> Any:
        return batch

    def encode(self, batch: SubwordBatch, training: bool) -> Atom:
        return self.encode_from(batch, tf.gather(self.table.value, batch.words.rows))

    def encode_from(self, batch: SubwordBatch, rows: tf.Tensor) -> Atom:
        """Given the batch's rows of the table. The names may be more than the atoms with surroundings."""
        words = self._words(batch.words, rows)
        names = self._names(batch, words)
        if not batch.context:
            return Atom(names, ())
        context, count = batch.context, tf.size(batch.context.is_given)
        sizes = [tf.size(names.key) - count, count]
        names, titles = map(Name._make, zip(*(split_rows(column, sizes) for column in names), strict=True))
        synonyms, relatives = (
            _unit_sums(words.weighted, bag, count) for bag in (context.synonyms, context.relatives)
        )
        return Atom(
            names,
            Surroundings(
                titles,
                synonyms,
                _unit_sums(words.spelling, context.synonyms, count),
                relatives,
                _hashes(batch, context.synonym_words),
                context.keys,
                context.is_given,
            ),
        )

    def compare(self, left: Atom, right: Atom) -> tf.Tensor:
        return tf.sigmoid(self.comparison.logit(left, right))

    def named_layers(self) -> list[keras.layers.Layer]:
        return [*(layer for layer in self._layers if layer is not self.comparison), *self.comparison._layers]

    def _words(self, words: Words, rows: tf.Tensor) -> _WordStates:
        learned = words.scale * _sums(rows, words.subwords, tf.shape(words.scale)[0])
        meaning, role = tf.split(learned, [self.shape.dimensions, ROLE_COLUMNS], axis=1)
        meaning = tf.pad(meaning, [[0, 0], [0, self.shape.width - self.shape.dimensions]])
        rarities = tf.reduce_max(tf.gather(self.rarities.value, words.slots), axis=1, keepdims=True)
        roles = self.roles(tf.concat([role, words.traits, rarities], 1))
        vectors, weights = _unit(words.spelling + meaning), rarities * self.gates(roles)
        return _WordStates(
            vectors * weights,
            words.spelling * rarities**2,
            tf.concat([roles, tf.slice(vectors, [0, 0], [-1, ORDER_COLUMNS])], 1),
            tf.concat([rarities, weights, roles[:, : TAGS - 2]], 1),
        )

    def _names(self, batch: SubwordBatch, words: _WordStates) -> Name:
        names, count = batch.names, tf.size(batch.names.keys)
        vectors = _unit_sums(words.weighted, names.bag, count)
        packed = names.packed._replace(vectors=tf.gather(words.ordered, names.packed.word_ids))
        layout = Layout(packed)
        states = self.name_lstm.states(tf.nn.relu(self.convolution.convolve(packed, layout)), layout)
        order = tf.cast(layout.mean(states), tf.float32) * float(self._has_order)
        return Name(
            _unit(vectors + self.order(order)),
            _unit_sums(words.spelling, names.bag, count),
            _unit_sums(batch.words.initials, names.bag, count),
            order,
            _hashes(batch, names.first_words),
            tf.gather(tf.pad(words.tags, [[1, 0], [0, 0]]), names.first_words + 1),
            names.keys,
        )


def _hashes(batch: SubwordBatch, words: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.concat([tf.constant([NOTHING], tf.int64), batch.hashes], 0), words + 1)


def _unit_sums(vectors: tf.Tensor, bag: Bag, count: tf.Tensor) -> tf.Tensor:
    return _unit(_sums(vectors, bag, count))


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
