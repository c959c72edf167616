"""A step that judges each pair by its label, with the vectors of words in host memory."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.distributed.ranks import Ranks
from atomlink.models.batches import Batch
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel
from atomlink.training.train_step import Signals, StepResult, TrainStep, spread_of
from atomlink.training.training_data import TrainingData

_HALF = 1 << 16


class PairStep(TrainStep):
    """Row-wise Adagrad for just the word vectors that a step touches."""

    def __init__(self, encoder: Encoder, data: TrainingData, settings: TrainSettings, ranks: Ranks) -> None:
        self._squares = np.zeros(len(data.vectors), np.float32)
        super().__init__(encoder, data, settings, ranks)

    def pack(self, pairs: Array) -> Batch:
        return self._data.features.pack(pairs[:, :2].T.ravel())

    def step(self, batch: StepInput, signals: Signals) -> StepResult:
        result, rows = self._run(self.encoder.with_vectors(batch.atoms, self.vectors), batch, signals)
        if rows:
            numbers, gradients = np.hsplit(np.asarray(rows[0]), [2])
            word_ids = numbers.astype(np.int64) @ [_HALF, 1]
            order = np.argsort(word_ids, kind="stable")
            size = signals.rate * self._settings.vector_learning_rate
            _adagrad(self.vectors, self._squares, order, word_ids, gradients, size)
        return result

    def state(self) -> dict[str, Array]:
        table = {"vectors": self.vectors, "squares": self._squares}
        return super().state() | (table if self._settings.update_vectors else {})

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        if self._settings.update_vectors:
            self.vectors, self._squares = state["vectors"], state["squares"]

    def _graph(self, atoms: Batch, labels: tf.Tensor, weight: tf.Tensor, signals: Signals) -> list[tf.Tensor]:
        statistics = [variable.value for variable in self.encoder.non_trainable_weights]
        rows = [packed.vectors for packed in atoms.values()] if self._settings.update_vectors else []
        scale = self._optimizer.scale_loss(tf.constant(1.0))
        with tf.GradientTape() as tape:
            tape.watch(rows)
            encoded = self.encoder.encode(atoms, training=True)
            left, right = tf.split(encoded, 2)
            loss = weight * tf.reduce_sum(self._losses(left, right, labels))
            scaled_loss = scale * loss
        gradients, row_gradients = tape.gradient(scaled_loss, (self._weights, rows))
        shares = [statistic / self._ranks.size for statistic in statistics]
        totals, averages = self._descend(gradients, loss, spread_of(encoded), signals, shares)
        for statistic, average in zip(statistics, averages, strict=True):
            statistic.assign(average)
        if not rows:
            return [totals]
        word_ids = tf.concat([packed.word_ids for packed in atoms.values()], 0)
        row_gradients = tf.concat([tf.convert_to_tensor(gradient) for gradient in row_gradients], 0) / scale
        # One exchange: each word's number travels in two more columns, which floats hold exactly.
        numbers = tf.cast(tf.stack([word_ids // _HALF, word_ids % _HALF], 1), tf.float32)
        return [totals, self._ranks.concatenate(tf.concat([numbers, row_gradients], 1))]

    def _losses(self, left: tf.Tensor, right: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        if self._settings.loss == "mse":
            return tf.square(self.encoder.compare(left, right) - labels)
        return self.encoder.cross_entropy(left, right, labels)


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
