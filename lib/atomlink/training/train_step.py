"""One training step, the same on every rank."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.distributed.ranks import Ranks
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array
from atomlink.training.placement import host_operations
from atomlink.training.training_data import TrainingData


@dataclass(frozen=True)
class StepResult:
    loss: float
    spread: float  # of the encodings; 0 when all atoms look alike
    stop: bool  # whether any rank asked to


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
        signature = [self._batch_spec(), tf.TensorSpec([None]), tf.TensorSpec([3])]
        self._step = tf.function(self._graph, autograph=False).get_concrete_function(*signature)

    def host_operations(self) -> Counter[str]:
        return host_operations(self._step.graph)

    def start_epoch(self, epoch: int) -> None:
        """Not called again for an epoch that resumes."""

    def pack(self, pairs: Array) -> Any:
        """A rank's rows of left, right and label, made ready on the feed's thread."""
        raise NotImplementedError

    def step(self, batch: StepInput, rate: float = 1, stop: bool = False) -> StepResult:
        """Learn from one batch on each rank, at `rate` times the learning rates."""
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

    def _graph(self, atoms: Any, labels: tf.Tensor, controls: tf.Tensor) -> list[tf.Tensor]:
        """The loss, spread and stops in one tensor, and any others."""
        raise NotImplementedError

    def _run(
        self, atoms: Any, batch: StepInput, rate: float, stop: bool
    ) -> tuple[StepResult, list[tf.Tensor]]:
        arguments = atoms, batch.labels, np.array([batch.weight, rate, stop], np.float32)
        # An ordinary call would spend a fifth of a small step on matching arguments to the signature.
        totals, *others = self._step.inference_fn.call_flat(
            *map(tf.constant, tf.nest.flatten(arguments)), *self._step.captured_inputs
        )[: len(self._step.structured_outputs)]
        loss, spread, stops = totals.numpy().tolist()
        return StepResult(loss, spread, stops > 0), others

    def _descend(self, gradients: list[tf.Tensor], rate: tf.Tensor, others: Any) -> Any:
        """Apply all ranks' gradients, and return the sums of the `others`."""
        gradients, others = self._sum_over_ranks((gradients, others))
        self._adam.learning_rate.assign(rate * self._settings.learning_rate)
        self._optimizer.apply(gradients, self.encoder.trainable_variables)
        return others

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
