"""One training step, the same on every rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.distributed.ranks import Ranks
from atomlink.models.batches import Batch, with_vectors
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel


@dataclass(frozen=True)
class StepResult:
    loss: float
    spread: float  # of the encodings; 0 when all atoms look alike
    stop: bool  # whether any rank asked to


class TrainStep:
    """Adam for the encoder, and row-wise Adagrad for just the word vectors that a step touches."""

    def __init__(self, encoder: Encoder, vectors: Array, settings: TrainSettings, ranks: Ranks) -> None:
        self.encoder, self.vectors = encoder, vectors
        self._settings, self._ranks = settings, ranks
        self._squares = np.zeros(len(vectors), np.float32)
        self._adam = keras.optimizers.Adam(settings.learning_rate)
        is_narrow = settings.precision == "mixed_float16"
        self._optimizer = keras.optimizers.LossScaleOptimizer(self._adam) if is_narrow else self._adam
        self._optimizer.build(encoder.trainable_variables)
        signature = [encoder.batch_spec(), tf.TensorSpec([None]), tf.TensorSpec([3])]
        self._step = tf.function(self._graph, autograph=False).get_concrete_function(*signature)

    def step(self, batch: StepInput, rate: float = 1, stop: bool = False) -> StepResult:
        """Learn from one batch on each rank, at `rate` times the learning rates."""
        atoms = with_vectors(batch.atoms, self.vectors)
        arguments = atoms, batch.labels, np.array([batch.weight, rate, stop], np.float32)
        # An ordinary call would spend a fifth of a small step on matching arguments to the signature.
        totals, *rows = self._step.inference_fn.call_flat(
            *map(tf.constant, tf.nest.flatten(arguments)), *self._step.captured_inputs
        )[: 3 if self._settings.update_vectors else 1]
        if rows:
            word_ids, gradients = map(np.asarray, rows)
            order = np.argsort(word_ids, kind="stable")
            size = rate * self._settings.vector_learning_rate
            _adagrad(self.vectors, self._squares, order, word_ids, gradients, size)
        loss, spread, stops = totals.numpy().tolist()
        return StepResult(loss, spread, stops > 0)

    def state(self) -> dict[str, Array]:
        arrays = {f"variable_{index}": variable.numpy() for index, variable in enumerate(self._variables())}
        return arrays | (
            {"vectors": self.vectors, "squares": self._squares} if self._settings.update_vectors else {}
        )

    def restore(self, state: Mapping[str, Array]) -> None:
        for index, variable in enumerate(self._variables()):
            variable.assign(state[f"variable_{index}"])
        if self._settings.update_vectors:
            self.vectors, self._squares = state["vectors"], state["squares"]

    def _variables(self) -> list[keras.Variable]:
        return [*self.encoder.weights, *self._optimizer.variables]

    def _graph(self, atoms: Batch, labels: tf.Tensor, controls: tf.Tensor) -> list[tf.Tensor]:
        weight, rate, stop = tf.unstack(controls)
        # Horovod must be given TensorFlow's variables, not Keras's wrappers.
        weights = [variable.value for variable in self.encoder.trainable_variables]
        statistics = [variable.value for variable in self.encoder.non_trainable_weights]
        rows = [packed.vectors for packed in atoms.values()] if self._settings.update_vectors else []
        scale = self._optimizer.scale_loss(tf.constant(1.0))
        with tf.GradientTape() as tape:
            tape.watch(rows)
            encoded = self.encoder.encode(atoms, training=True)
            left, right = tf.split(encoded, 2)
            loss = weight * tf.reduce_sum(self._losses(left, right, labels))
            scaled_loss = scale * loss
        gradients, row_gradients = tape.gradient(scaled_loss, (weights, rows))
        totals = tf.stack([loss, tf.reduce_max(tf.abs(encoded - encoded[:1])), stop])
        shares = [statistic / self._ranks.size for statistic in statistics]
        totals, gradients, averages = self._sum_over_ranks((totals, gradients, shares))
        self._adam.learning_rate.assign(rate * self._settings.learning_rate)
        self._optimizer.apply(gradients, self.encoder.trainable_variables)
        for statistic, average in zip(statistics, averages, strict=True):
            statistic.assign(average)
        if not rows:
            return [totals]
        word_ids = tf.concat([packed.word_ids for packed in atoms.values()], 0)
        row_gradients = tf.concat([tf.convert_to_tensor(gradient) for gradient in row_gradients], 0) / scale
        return [totals, self._ranks.concatenate(word_ids), self._ranks.concatenate(row_gradients)]

    def _losses(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        if self._settings.loss == "mse":
            return tf.square(self.encoder.compare(left, right) - labels)
        return self.encoder.cross_entropy(left, right, labels)

    def _sum_over_ranks(self, nested: Any) -> Any:
        """One allreduce for everything: latency, not size, is what a step pays for."""
        if self._ranks.size == 1:
            return nested
        tensors = [tf.convert_to_tensor(tensor) for tensor in tf.nest.flatten(nested)]
        summed = self._ranks.sum(tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0))
        pieces = tf.split(summed, [tensor.shape.num_elements() for tensor in tensors])
        return tf.nest.pack_sequence_as(
            nested, [tf.reshape(piece, tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True)]
        )


@kernel
def _adagrad(
    vectors: Array, squares: Array, order: Array, word_ids: Array, gradients: Array, rate: float
) -> None:
    """Ranks apply the same rows in the same order, so their tables stay identical."""
    total = np.zeros(vectors.shape[1], np.float32)
    for place, row in enumerate(order):
        word = word_ids[row]
        for column in range(len(total)):
            total[column] += gradients[row, column]
        if place + 1 < len(order) and word_ids[order[place + 1]] == word:
            continue
        square = 0.0
        for value in total:
            square += float(value * value)
        if np.isfinite(square):  # Otherwise float16 overflowed, and the step is skipped.
            squares[word] += square / len(total)
            size = np.float32(rate / (np.sqrt(squares[word]) + 1e-6))
            for column in range(len(total)):
                vectors[word, column] -= size * total[column]
        total[:] = 0
