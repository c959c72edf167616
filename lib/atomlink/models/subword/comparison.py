"""From two encodings to a logit: by cosines, and by the words and names that only one side has."""

from typing import NamedTuple

import keras
import tensorflow as tf

from atomlink.models.subword.features import NOTHING

TAGS = 8
_UNITS = 64, 32
_COSINE_GAIN = 3.0  # Small differences between cosines decide, so they should start out large.


class Name(NamedTuple):
    vector: tf.Tensor
    spelling: tf.Tensor  # as `vector`, with nothing learned
    initials: tf.Tensor
    order: tf.Tensor  # the LSTM's mean state
    words: tf.Tensor  # hashes
    tags: tf.Tensor  # [name, word, TAGS]: a word's rarity, weight and role
    key: tf.Tensor


class Surroundings(NamedTuple):
    title: Name  # the source concept's preferred name
    synonyms: tf.Tensor
    spelling: tf.Tensor
    relatives: tf.Tensor
    words: tf.Tensor  # hashes, of the synonyms' words
    keys: tf.Tensor
    is_given: tf.Tensor


class Atom(NamedTuple):
    name: Name
    surroundings: Surroundings | tuple[()]


def dense(name: str, inputs: int, units: int, activation: str | None, scale: float = 1) -> keras.layers.Dense:
    start = keras.initializers.VarianceScaling(scale**2, "fan_avg", "uniform")
    layer = keras.layers.Dense(units, activation, kernel_initializer=start, name=name, dtype="float32")
    layer.build((None, inputs))
    return layer


class Comparison(keras.layers.Layer):
    """One head judges by names alone and one with context. Both learn from every pair."""

    def __init__(self, order_units: int, has_context: bool) -> None:
        super().__init__(name="comparison", dtype="float32")
        of_names = 4 + 3 * TAGS + 2 * order_units
        inputs = {"names": of_names} | ({"context": 2 * of_names + 20 + 4 * TAGS} if has_context else {})
        self.heads = {
            head: [
                dense(f"{head}_{depth}", *sizes, "relu" if sizes[1] > 1 else None)
                for depth, sizes in enumerate(zip((count, *_UNITS), (*_UNITS, 1), strict=True))
            ]
            for head, count in inputs.items()
        }
        self.built = True

    def logit(self, left: Atom, right: Atom) -> tf.Tensor:
        by_names, *with_context = self.logits(left, right)
        if not (left.surroundings and right.surroundings):
            return by_names
        is_given = left.surroundings.is_given + right.surroundings.is_given > 0
        return tf.where(is_given, with_context[0], by_names)

    def logits(self, left: Atom, right: Atom) -> list[tf.Tensor]:
        """Of each head. It judges both orders of a pair, so order cannot matter."""
        features = [_of_names(left.name, right.name)]
        if left.surroundings and right.surroundings:
            around = _of_surroundings(left.name, left.surroundings, right.name, right.surroundings)
            features.append(tf.concat([features[0], around], 1))
        logits = []
        for rows, layers in zip(features, self.heads.values(), strict=True):
            for layer in layers:
                rows = layer(rows)
            logits.append(tf.reduce_mean(tf.reshape(rows, [2, -1]), axis=0))
        return logits


def _of_names(a: Name, b: Name) -> tf.Tensor:
    shared = [*map(_cosine, a[:3], b[:3]), _floats(a.key == b.key)[:, None]]
    (only_a, both_a), (only_b, both_b) = _split_tags(a, b.words), _split_tags(b, a.words)
    return _both_orders([*shared, (both_a + both_b) / 2], [only_a, a.order], [only_b, b.order])


def _of_surroundings(a: Name, ours: Surroundings, b: Name, theirs: Surroundings) -> tf.Tensor:
    def side(name: Name, own: Surroundings, other: Surroundings) -> list[tf.Tensor]:
        is_shared, is_name = _is_among(own.keys, other.keys), _floats(own.keys != NOTHING)
        shared, names = (tf.reduce_sum(marks, axis=1, keepdims=True) for marks in (is_shared, is_name))
        return [
            _cosine(name.vector, other.synonyms),
            _cosine(own.title.vector, other.synonyms),
            _cosine(own.synonyms, other.relatives),
            _is_among(name.key[:, None], other.keys),
            is_shared[:, :1],
            shared / names,
            tf.math.log1p(shared),
            tf.math.log(names) / 2,
            _split_tags(name, other.words)[0],
            _split_tags(own.title, other.words)[0],
        ]

    has_relatives = [_floats(tf.reduce_any(own.relatives != 0, axis=1))[:, None] for own in (ours, theirs)]
    shared = [*map(_cosine, ours[1:4], theirs[1:4]), has_relatives[0] * has_relatives[1]]
    by_side = _both_orders(shared, side(a, ours, theirs), side(b, theirs, ours))
    return tf.concat([by_side, _of_names(ours.title, theirs.title)], 1)


def _both_orders(shared: list[tf.Tensor], a: list[tf.Tensor], b: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.concat([*shared, *a, *b], 1), tf.concat([*shared, *b, *a], 1)], 0)


def _split_tags(name: Name, others: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The sums over its words that the others lack, and over those that they have."""
    shared = tf.reduce_sum(name.tags * _is_among(name.words, others)[:, :, None], axis=1)
    return tf.reduce_sum(name.tags, axis=1) - shared, shared


def _is_among(hashes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    return _floats(tf.reduce_any(hashes[:, :, None] == others[:, None], axis=2) & (hashes != NOTHING))


def _cosine(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return _COSINE_GAIN * (tf.reduce_sum(a * b, axis=1, keepdims=True) - 0.5)


def _floats(marks: tf.Tensor) -> tf.Tensor:
    return tf.cast(marks, tf.float32)
