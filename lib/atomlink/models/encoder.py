"""What the training loop and the scorer ask of a model's network.

A vector for each word or byte is an input, not a weight: that table stays in host memory, where ranks can
share it.
"""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from atomlink.models.batches import Packed, with_vectors
from atomlink.numeric.arrays import Array


class Encoder(keras.layers.Layer):
    # Whether an atom's encoding depends on its partner. Batches then hold left atoms, then right ones.
    is_pairwise = False

    def __init__(self, parts: tuple[str, ...], dimensions: int) -> None:
        super().__init__()
        self.parts, self.dimensions = parts, dimensions

    def batch_spec(self) -> Any:
        packed = Packed(
            words=tf.TensorSpec([None, None], tf.int64),
            places=tf.TensorSpec([None, 2], tf.int64),
            sequence_of_atom=tf.TensorSpec([None], tf.int64),
            word_ids=tf.TensorSpec([None], tf.int64),
            vectors=tf.TensorSpec([None, self.dimensions], tf.float32),
        )
        return dict.fromkeys(self.parts, packed)

    def with_vectors(self, batch: Any, vectors: Array) -> Any:
        return with_vectors(batch, vectors)

    def encode(self, batch: Any, training: bool) -> Any:
        """A float32 tensor, or a tuple of tensors, with a row for each atom of the batch."""
        raise NotImplementedError

    def compare(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        """A score from 0 to 1 for each pair of encodings, the same in either order."""
        raise NotImplementedError

    def cross_entropy(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def export(self) -> dict[str, Array]:
        return {name: weight.numpy() for name, weight in self._named_weights().items()}

    def load(self, weights: Mapping[str, Array]) -> None:
        for name, weight in self._named_weights().items():
            weight.assign(weights[name])

    def named_layers(self) -> list[keras.layers.Layer]:
        return self._layers

    def _named_weights(self) -> dict[str, keras.Variable]:
        """Stored models depend on these names, so they come from our own layer names alone."""
        named: dict[str, keras.Variable] = {}
        for layer in self.named_layers():
            for weight in layer.weights:
                name = f"{layer.name}.{weight.name}"
                named[f"{name}_backward" if name in named else name] = weight
        return named


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def build_encoder(
    network: Callable[[int, bool], Encoder], dimensions: int, precision: str = "float32"
) -> Encoder:
    """A model's network, as suits this process's device."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        return network(dimensions, has_gpu())
    finally:
        keras.config.set_dtype_policy(policy)
