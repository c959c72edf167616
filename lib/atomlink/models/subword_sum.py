"""The matcher's encoder: the sum of a name's subword vectors, at unit length.

All that it learns of names is in the table of vectors, so using it needs no TensorFlow.
"""

import keras
import tensorflow as tf

from atomlink.models.batches import NO_WORD, Batch
from atomlink.models.encoder import Encoder

_SHARPNESS = 12.0


class SubwordEncoder(Encoder):
    def __init__(self, dimensions: int) -> None:
        super().__init__(("name",), dimensions)
        self.boundary = keras.layers.Layer(name="boundary")
        self.cosine = self.boundary.add_weight(
            (), keras.initializers.Constant(0.6), name="cosine", autocast=False
        )

    def encode(self, batch: Batch, training: bool) -> tf.Tensor:
        packed = batch["name"]
        by_sequence = tf.transpose(packed.words)
        places = tf.where(by_sequence != NO_WORD)
        sums = tf.sparse.segment_sum(packed.vectors, tf.gather_nd(by_sequence, places), places[:, 0])
        return tf.gather(
            tf.pad(tf.math.l2_normalize(sums, axis=1), [[0, 1], [0, 0]]), packed.sequence_of_atom
        )

    def compare(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._logits(left, right))

    def cross_entropy(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Each pair by its label, and each synonym against all the other names of its batch."""
        synonyms = tf.where(labels > 0)[:, 0]
        contrast = 0.0
        for anchors, others in ((left, right), (right, left)):
            logits = _SHARPNESS * tf.matmul(tf.gather(anchors, synonyms), others, transpose_b=True)
            contrast += tf.nn.sparse_softmax_cross_entropy_with_logits(synonyms, logits) / 2
        by_label = tf.nn.sigmoid_cross_entropy_with_logits(labels, self._logits(left, right))
        return by_label + tf.scatter_nd(synonyms[:, None], contrast, tf.shape(labels, tf.int64))

    def _logits(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return _SHARPNESS * (tf.reduce_sum(left * right, axis=1) - self.cosine.value)
