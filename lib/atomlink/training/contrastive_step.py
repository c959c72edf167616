"""The subword encoder's step: each pair by its label, and each synonym against all ranks' other concepts.

Its table stays on the device, and so does all its work: whatever decides a tensor's size is worked out
in `pack`. Ranks exchange only the rows that a step touches.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from atomlink.config import TrainSettings
from atomlink.datasets.feed import StepInput
from atomlink.datasets.name_index import hard_negatives
from atomlink.distributed.ranks import Ranks
from atomlink.models.layers.packed import split_rows
from atomlink.models.subword.comparison import Atom
from atomlink.models.subword.features import SubwordBatch, SubwordFeatures
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.network import SubwordNetwork
from atomlink.numeric.arrays import Array, look_up
from atomlink.numeric.hashing import Purpose, atom_hashes, pair_hashes, salt
from atomlink.training.train_step import StepResult, TrainStep, spread_of
from atomlink.training.training_data import TrainingData

_SHARPNESS = 20.0
_MINED_PER_ATOM = 4
_MINED_AMONG = 400_000  # names. A larger release gives each epoch other ones.
_FIRST_SQUARE = 1e-9  # A row's first gradient, if faint, should not move it a whole step.
_ABSENT = -1


_Rivals = tuple[tf.Tensor, tf.Tensor]  # vectors, and their concepts


class _Batch(NamedTuple):
    atoms: SubwordBatch  # the left atoms, the right ones, and the names mined for the left ones
    concepts: Any
    synonyms: Any  # the places of the pairs that are


class ContrastiveStep(TrainStep):
    encoder: SubwordNetwork

    def __init__(
        self, encoder: SubwordNetwork, data: TrainingData, settings: TrainSettings, ranks: Ranks
    ) -> None:
        assert data.concepts
        assert isinstance(data.features, SubwordFeatures)
        self._features, self._concepts = data.features, data.concepts
        self._squares = keras.Variable(np.full((encoder.shape.rows, 1), _FIRST_SQUARE), dtype="float32")
        self._salt = np.zeros(1, np.uint64)
        # Names near each of some atoms, which are in ascending order.
        self._mined_for, self._mined = np.zeros(0, np.int64), np.zeros((0, _MINED_PER_ATOM), np.int64)
        super().__init__(encoder, data, settings, ranks)

    def start_epoch(self, epoch: int) -> None:
        """Find the names that the encoder now confuses. Each rank searches for a share of them."""
        self._salt[0] = salt(epoch, Purpose.SAMPLE)
        atoms, ranks = self._concepts.minable, self._ranks
        if not (len(atoms) and self._settings.mining and self._settings.contrast):
            return
        keys, concept_of = self._features.names.keys, self._concepts.of_atom
        atoms = np.sort(atoms[np.argsort(atom_hashes(concept_of[atoms], self._salt[0]))[:_MINED_AMONG]])
        _, first, twin = np.unique(
            keys[atoms] + concept_of[atoms].astype(np.uint64), return_index=True, return_inverse=True
        )
        distinct, encoder = atoms[first], SubwordEncoder.of(self.encoder.export())
        own = np.array_split(np.arange(len(distinct)), ranks.size)[ranks.rank]
        hits = hard_negatives(
            self._features.names.take(distinct), concept_of[distinct], encoder, own, _MINED_PER_ATOM
        )
        self._mined_for = atoms
        self._mined = np.append(distinct, _ABSENT)[np.concatenate(ranks.gather(hits))[twin]]

    def pack(self, pairs: Array) -> _Batch:
        """Hashes make the choices, so that a pair is treated alike on any rank."""
        choice = pair_hashes(pairs[:, 0], pairs[:, 1], self._salt[0]).astype(np.int64) >> 1
        left, right = np.where(choice % 2, pairs[:, :2].T, pairs[:, 1::-1].T)
        places = look_up(self._mined_for, left)
        rows = np.flatnonzero((pairs[:, 2] == 1) & (places >= 0))
        mined = self._mined[places[rows], choice[rows] // 2 % _MINED_PER_ATOM]
        atoms, mined = np.append(left, right), mined[mined != _ABSENT]
        concepts = self._concepts.of_atom[np.append(atoms, mined)].astype(np.int64)
        batch = _Batch(self._features.pack(atoms, mined), concepts, np.flatnonzero(pairs[:, 2] == 1))
        return tf.nest.map_structure(tf.identity, batch)  # Copied to the device ahead of its step.

    def step(self, batch: StepInput, rate: float = 1, stop: bool = False) -> StepResult:
        return self._run(batch.atoms, batch, rate, stop)[0]

    def state(self) -> dict[str, Array]:
        return super().state() | {"salt": self._salt, "mined_for": self._mined_for, "mined": self._mined}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self._salt, self._mined_for, self._mined = state["salt"], state["mined_for"], state["mined"]

    def _variables(self) -> list[keras.Variable]:
        return [*super()._variables(), self._squares]

    def _batch_spec(self) -> _Batch:
        return _Batch(self.encoder.batch_spec(), *[tf.TensorSpec([None], tf.int64)] * 2)

    def _graph(self, atoms: _Batch, labels: tf.Tensor, controls: tf.Tensor) -> list[tf.Tensor]:
        weight, rate, stop = tf.unstack(controls)
        used, scale = atoms.atoms.words.rows, self._optimizer.scale_loss(tf.constant(1.0))
        rows = tf.gather(self.encoder.table.value, used)
        with tf.GradientTape() as tape:
            tape.watch(rows)
            encoded = self.encoder.encode_from(atoms.atoms, rows)
            loss = self._pair_loss(encoded, labels)
            if self._settings.contrast:
                # A rank without pairs of its own repeats another's, which must not count twice.
                concepts = tf.where(weight > 0, atoms.concepts, _ABSENT)
                loss += self._contrast(encoded, tf.size(labels), atoms.synonyms, concepts)
            loss *= weight
            scaled_loss = scale * loss
        gradients, row_gradients = tape.gradient(scaled_loss, (self._weights, rows))
        totals = self._descend(gradients, rate, tf.stack([loss, spread_of(encoded.name.vector), stop]))
        if self._settings.update_vectors:
            size = rate * self._settings.vector_learning_rate
            self._adagrad(used, tf.convert_to_tensor(row_gradients) / scale, size)
        return [totals]

    def _pair_loss(self, encoded: Atom, labels: tf.Tensor) -> tf.Tensor:
        count = tf.size(labels)
        halves = [
            split_rows(column, [count, count, tf.shape(column)[0] - 2 * count])
            for column in tf.nest.flatten(encoded)
        ]
        left, right = (tf.nest.pack_sequence_as(encoded, [own[side] for own in halves]) for side in (0, 1))
        logits = tf.stack(self.encoder.comparison.logits(left, right))
        labels = tf.broadcast_to(labels, tf.shape(logits))
        if self._settings.loss == "mse":
            return tf.reduce_sum(tf.square(tf.sigmoid(logits) - labels))
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))

    def _contrast(
        self, encoded: Atom, count: tf.Tensor, synonyms: tf.Tensor, concepts: tf.Tensor
    ) -> tf.Tensor:
        """InfoNCE. A synonym competes with the right atom of every pair, and with all mined names."""
        anchors, partners = tf.gather(concepts, synonyms), synonyms + tf.cast(count, tf.int64)
        spaces = [encoded.name.vector, *([encoded.surroundings.synonyms] if encoded.surroundings else [])]
        offered = [
            (tf.split(vectors, [count, -1])[1], concepts[count : tf.shape(vectors)[0]]) for vectors in spaces
        ]
        losses = []
        for vectors, (rivals, their_concepts) in zip(spaces, self._of_all_ranks(offered), strict=True):
            ours, theirs = tf.gather(vectors, synonyms), tf.gather(vectors, partners)
            is_rival = (anchors[:, None] != their_concepts) & (their_concepts != _ABSENT)
            lead = tf.matmul(ours, rivals, transpose_b=True) - tf.reduce_sum(ours * theirs, 1, keepdims=True)
            odds = tf.exp(_SHARPNESS * lead) * tf.cast(is_rival, tf.float32)
            losses.append(tf.reduce_sum(tf.math.log1p(tf.reduce_sum(odds, axis=1))))
        return tf.add_n(losses)

    def _of_all_ranks(self, offered: list[_Rivals]) -> list[_Rivals]:
        """In one exchange. Each rank's vectors get their gradients from all ranks' losses."""
        ranks, spaces = self._ranks, len(offered)
        if ranks.size == 1:
            return offered
        with tf.device("CPU"):
            sizes = ranks.concatenate(tf.stack([tf.size(concepts) for _, concepts in offered]))

        @tf.custom_gradient
        def joined(own: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                start = tf.reduce_sum(sizes[: ranks.rank * spaces])
                return ranks.sum(upstream)[start : start + tf.shape(own)[0]]

            return ranks.concatenate(own), gradient

        vectors, concepts = (tf.concat(column, 0) for column in zip(*offered, strict=True))
        vectors, concepts = (
            split_rows(column, tf.unstack(sizes, ranks.size * spaces))
            for column in (joined(vectors), ranks.concatenate(concepts))
        )
        return [
            (tf.concat(vectors[space::spaces], 0), tf.concat(concepts[space::spaces], 0))
            for space in range(spaces)
        ]

    def _adagrad(self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Ranks apply the same rows in the same order, so their tables stay identical."""
        if self._ranks.size > 1:
            rows, gradients = self._ranks.concatenate(rows), self._ranks.concatenate(gradients)
            order = tf.cast(tf.argsort(tf.cast(rows, tf.float32), stable=True), tf.int64)
            rows = tf.gather(rows, order)
            # A row's first mention gets the sum, and its others zeros.
            first = tf.searchsorted(rows, rows, out_type=tf.int64)
            gradients = tf.sparse.segment_sum(gradients, order, first, num_segments=tf.size(rows))
        if self._settings.precision == "mixed_float16":  # What has overflowed is skipped.
            gradients = tf.where(tf.math.is_finite(gradients), gradients, 0.0)
        squares, table = self._squares.value, self.encoder.table.value
        squares.scatter_add(tf.IndexedSlices(tf.reduce_mean(tf.square(gradients), 1, keepdims=True), rows))
        sizes = rate * tf.math.rsqrt(tf.gather(squares, rows))
        table.scatter_sub(tf.IndexedSlices(gradients * sizes, rows))
