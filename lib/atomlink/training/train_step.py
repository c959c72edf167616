"""One training step, the same on every rank."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.distributed.ranks import Ranks
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array
from atomlink.training.training_data import TrainingData


class Signals(NamedTuple):
    """What the loop tells a step. Numbers outside the graph, tensors inside."""

    rate: Any = 1  # the share of the learning rates
    stop: Any = False  # whether this rank was asked to
    seconds: Any = 0  # on the first rank, how long training has run


class StepResult(NamedTuple):
    """The same on every rank."""

    loss: float
    spread: float  # of the encodings; 0 when all atoms look alike
    stop: bool  # whether any rank asked to
    seconds: float


class TrainStep:
    """Adam for the encoder's layers. Each kind of step has its own loss, and updates its own table."""

    def __init__(self, encoder: Encoder, data: TrainingData, settings: TrainSettings, ranks: Ranks) -> None:
        self.encoder, self.vectors = encoder, data.vectors
        self._data, self._settings, self._ranks = data, settings, ranks
        self._adam = keras.optimizers.Adam(settings.learning_rate)
        is_narrow = settings.precision == "mixed_float16"
        self._optimizer = keras.optimizers.LossScaleOptimizer(self._adam) if is_narrow else self._adam
        self._optimizer.build(encoder.trainable_variables)
        # Horovod must be given TensorFlow's variables, not Keras's wrappers.
        self._weights = [variable.value for variable in encoder.trainable_variables]
        self._specs = self._batch_spec(), tf.TensorSpec([None]), tf.TensorSpec([1 + len(Signals._fields)])
        # Given plain tensors, a call spends no time on matching nested arguments to their signature.
        self.function = tf.function(self._flat_graph, autograph=False).get_concrete_function(
            *tf.nest.flatten(self._specs)
        )

    def start_epoch(self, epoch: int) -> None:
        """Not called again for an epoch that resumes."""

    def pack(self, pairs: Array) -> Any:
        """A rank's rows of left, right and label, made ready on the feed's thread."""
        raise NotImplementedError

    def step(self, batch: StepInput, signals: Signals) -> StepResult:
        """Learn from one batch on each rank."""
        raise NotImplementedError

    def state(self) -> dict[str, Array]:
        return {f"variable_{index}": variable.numpy() for index, variable in enumerate(self._variables())}

    def restore(self, state: Mapping[str, Array]) -> None:
        for index, variable in enumerate(self._variables()):
            variable.assign(state[f"variable_{index}"])

    def _variables(self) -> list[keras.Variable]:
        return [*self.encoder.weights, *self._optimizer.variables]

    def _batch_spec(self) -> Any:
        return self.encoder.batch_spec()

    def _graph(self, atoms: Any, labels: tf.Tensor, weight: tf.Tensor, signals: Signals) -> list[tf.Tensor]:
        """The totals that `_descend` gives, and any other tensors."""
        raise NotImplementedError

    def _flat_graph(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        atoms, labels, numbers = tf.nest.pack_sequence_as(self._specs, list(tensors))
        weight, *signals = tf.unstack(numbers)
        return self._graph(atoms, labels, weight, Signals(*signals))

    def _run(self, atoms: Any, batch: StepInput, signals: Signals) -> tuple[StepResult, list[tf.Tensor]]:
        arguments = atoms, batch.labels, np.array([batch.weight, *signals], np.float32)
        totals, *others = self.function(*map(tf.constant, tf.nest.flatten(arguments)))
        loss, spread, stops, seconds = totals.numpy().tolist()
        return StepResult(loss, spread, stops > 0, seconds), others

    def _descend(
        self,
        gradients: list[tf.Tensor],
        loss: tf.Tensor,
        spread: tf.Tensor,
        signals: Signals,
        others: Any = (),
    ) -> tuple[tf.Tensor, Any]:
        """Apply all ranks' gradients. Returns a `StepResult` as one tensor, and the sums of the `others`."""
        totals = tf.stack([loss, spread, signals.stop, signals.seconds])
        gradients, totals, others = self._sum_over_ranks((gradients, totals, others))
        self._adam.learning_rate.assign(signals.rate * self._settings.learning_rate)
        self._optimizer.apply(gradients, self.encoder.trainable_variables)
        return totals, others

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


def spread_of(encodings: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(encodings - encodings[:1]))
