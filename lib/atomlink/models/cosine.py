"""A frozen encoder's cosine as a score. Only its slope and its offset are learned."""

from typing import Any

import keras
import tensorflow as tf

from atomlink.models.encoder import Encoder

_SLOPE = 10.0


class CosineOfEncodings(Encoder):
    def __init__(self) -> None:
        super().__init__(("name",), 0)
        self.line = keras.layers.Layer(name="line", dtype="float32")
        self.log_slope, self.offset = (
            self.line.add_weight((), "zeros", name=name) for name in ("log_slope", "offset")
        )

    def batch_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, None])

    def with_vectors(self, batch: Any, vectors: object) -> Any:
        return batch

    def encode(self, batch: tf.Tensor, training: bool) -> tf.Tensor:
        return batch

    def compare(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._logits(left, right))

    def cross_entropy(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels, self._logits(left, right))

    def _logits(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        cosines = tf.reduce_sum(left * right, axis=1)
        return _SLOPE * tf.exp(self.log_slope.value) * (cosines - 0.7) + self.offset.value
