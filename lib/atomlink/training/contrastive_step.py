"""The subword encoder's step: a name must be nearer to its synonym than to any other concept's in the batch.

Its table stays on the device, and so does all its work: whatever decides the size of a batch's tensors is
worked out in `pack`. Ranks make two exchanges: of the layers' gradients, and of the rows that they touched.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.datasets.rivals import NO_RIVAL
from atomlink.distributed.ranks import Ranks
from atomlink.models.encoder import has_gpu
from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.name_batches import NameBatch
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.network import SubwordNetwork
from atomlink.numeric.arrays import Array
from atomlink.numeric.hashing import Purpose, pair_hashes, salt
from atomlink.training.rival_lists import RivalLists
from atomlink.training.train_step import Signals, StepResult, TrainStep, spread_of
from atomlink.training.training_data import TrainingData

_SHARPNESS = 14.0
_GROUP_PAIRS = 256  # at most, whose names compete with each other
_FILLER = -1
_NAMES_FOR_SPREAD = 256  # are ample to show a collapse
_FIRST_SQUARE = 1e-9  # A row's first gradient, if faint, should not move it a whole step.
# The learning rates are for a step of so many pairs on all ranks, and follow the root of its real size.
_PAIRS_OF_LEARNING_RATES, _MOST_FACTOR = 4096, 3


class _Batch(NamedTuple):
    names: NameBatch  # the anchors, their synonyms, and their rivals
    concepts: Any  # of those: [3, group, pair]


class ContrastiveStep(TrainStep):
    encoder: SubwordNetwork

    def __init__(
        self, encoder: SubwordNetwork, data: TrainingData, settings: TrainSettings, ranks: Ranks
    ) -> None:
        assert data.concepts
        assert isinstance(data.features, SubwordFeatures)
        self._packer, self._concepts = data.features.packer.for_many_batches(), data.concepts
        self._squares = keras.Variable(np.full((encoder.shape.rows, 1), _FIRST_SQUARE), dtype="float32")
        self._epoch, self._rivals = np.zeros(1, np.int64), RivalLists.none()
        # On a GPU, this copies a batch to it ahead of its step.
        self._to_tensor = tf.identity if has_gpu() else tf.constant
        factor = min(_MOST_FACTOR, (settings.batch_size * ranks.size / _PAIRS_OF_LEARNING_RATES) ** 0.5)
        rates = {name: factor * getattr(settings, name) for name in ("learning_rate", "vector_learning_rate")}
        super().__init__(encoder, data, settings.model_copy(update=rates), ranks)

    def name_encoder(self) -> SubwordEncoder:
        return SubwordEncoder.of(self.encoder.export(), self._packer.name_words)

    def start_epoch(self, epoch: int) -> None:
        self._epoch[0] = epoch
        if epoch:
            return
        if self._settings.mining and len(self._concepts.minable):
            self._rivals = RivalLists.mined(self._packer, self._concepts, self._ranks)
        else:
            self._rivals = RivalLists.of_pairs(self._concepts.negatives)

    def pack(self, pairs: Array) -> _Batch:
        """Hashes make the choices, so that a pair is treated alike on any rank."""
        groups, count = -(-len(pairs) // _GROUP_PAIRS), len(pairs)
        pairs = np.resize(pairs, (count + -count % groups, 3))  # A few fillers make the groups equal.
        epoch = int(self._epoch[0])
        choice = (pair_hashes(pairs[:, 0], pairs[:, 1], salt(epoch, Purpose.SAMPLE)) >> np.uint64(1)).astype(
            np.int64
        )
        anchors, synonyms = np.where(choice & 1, pairs[:, :2].T, pairs[:, 1::-1].T)
        rivals = self._rivals.chosen(anchors, choice >> 1, epoch)
        atoms = np.stack([anchors, synonyms, np.where(rivals == NO_RIVAL, synonyms, rivals)], dtype=np.int64)
        concepts = self._concepts.of_atom[atoms].astype(np.int64)
        concepts[:, count:] = _FILLER
        batch = _Batch(self._packer.pack(atoms.ravel()), concepts.reshape(3, groups, -1))
        return tf.nest.map_structure(self._to_tensor, batch)

    def step(self, batch: StepInput, signals: Signals) -> StepResult:
        return self._run(batch.atoms, batch, signals)[0]

    def state(self) -> dict[str, Array]:
        return super().state() | {"epoch": self._epoch, **self._rivals._asdict()}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self._epoch = state["epoch"]
        self._rivals = RivalLists._make(state[name] for name in RivalLists._fields)

    def _variables(self) -> list[keras.Variable]:
        return [*super()._variables(), self._squares]

    def _batch_spec(self) -> _Batch:
        return _Batch(self.encoder.batch_spec(), tf.TensorSpec([3, None, None], tf.int64))

    def _graph(
        self, atoms: _Batch, labels: tf.Tensor, weight: tf.Tensor, signals: Signals
    ) -> list[tf.Tensor]:
        used, scale = atoms.names.words.rows, self._optimizer.scale_loss(tf.constant(1.0))
        rows = tf.gather(self.encoder.table.value, used)
        with tf.GradientTape() as tape:
            tape.watch(rows)
            vectors = self.encoder.encode_from(atoms.names, rows)
            loss = weight * contrastive_loss(vectors, atoms.concepts)
            scaled_loss = scale * loss
        gradients, row_gradients = tape.gradient(scaled_loss, (self._weights, rows))
        totals, _ = self._descend(gradients, loss, spread_of(vectors[:_NAMES_FOR_SPREAD]), signals)
        if self._settings.update_vectors:
            size = signals.rate * self._settings.vector_learning_rate
            self._adagrad(used, tf.convert_to_tensor(row_gradients) / scale, size)
        return [totals]

    def _adagrad(self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Every rank applies the sum of all ranks' gradients to its own copy of the table."""
        if self._settings.precision == "mixed_float16":  # What has overflowed is skipped.
            gradients = tf.where(tf.math.is_finite(gradients), gradients, 0.0)
        if self._ranks.size > 1:
            rows, gradients = self._of_all_ranks(rows, gradients)
        # To read rows and write them back is three times as fast on a CPU as to subtract in place.
        table, variable = self.encoder.table.value, self._squares.value
        squares = tf.gather(variable, rows) + tf.reduce_mean(tf.square(gradients), 1, keepdims=True)
        variable.scatter_update(tf.IndexedSlices(squares, rows))
        moved = tf.gather(table, rows) - gradients * (rate * tf.math.rsqrt(squares))
        table.scatter_update(tf.IndexedSlices(moved, rows))

    def _of_all_ranks(self, rows: tf.Tensor, gradients: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The rows that any rank touched, and the sums of their gradients."""
        # A row's number travels as one more column. A float holds it exactly, up to the table's limit.
        gathered = self._ranks.concatenate(tf.concat([gradients, tf.cast(rows, tf.float32)[:, None]], 1))
        rows, places = tf.unique(tf.cast(gathered[:, -1], tf.int64), tf.int64)
        return rows, tf.math.unsorted_segment_sum(gathered, places, tf.size(rows))[:, :-1]


def contrastive_loss(vectors: tf.Tensor, concepts: tf.Tensor) -> tf.Tensor:
    """InfoNCE, summed over the anchors. Its cost grows no faster than the batch.

    An anchor's synonym competes with all synonyms and rivals in its group that are of other concepts.
    """
    shape = tf.concat([tf.shape(concepts), tf.shape(vectors)[1:]], 0)
    anchors, synonyms, rivals = tf.unstack(tf.reshape(vectors, shape), 3)
    anchors, ours = _SHARPNESS * anchors, concepts[0]

    def odds(others: tf.Tensor, theirs: tf.Tensor) -> tf.Tensor:
        competes = tf.cast((ours[:, :, None] != theirs[:, None]) & (theirs[:, None] != _FILLER), tf.float32)
        return tf.reduce_sum(tf.exp(tf.matmul(anchors, others, transpose_b=True)) * competes, 2)

    against = odds(synonyms, concepts[1]) + odds(rivals, concepts[2])
    losses = tf.math.log1p(against * tf.exp(-tf.reduce_sum(anchors * synonyms, 2)))
    return tf.reduce_sum(losses * tf.cast(ours != _FILLER, tf.float32))
