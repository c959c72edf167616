"""What a user's examples teach the encoder: a shift for each subword, toward the concepts they meant by it.

Only terms are shifted. The release's vectors, and so its index, stay as they are.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from atomlink.matching.linking.readings import Readings
from atomlink.numeric.arrays import Array, Ragged, look_up, unit
from atomlink.text.subwords import Subwords

_SCALE, _LEARNING_RATE, _DROPOUT = 12, 0.01, 0.3
_EPOCHS, _BATCH = 30, 4096


class Adapter(NamedTuple):
    subwords: Array  # their hashes, ascending
    shifts: Array

    @classmethod
    def fit(cls, readings: Readings, truth: Array, rivals: Ragged, centres: Array, seed: int) -> "Adapter":
        """Each term should come nearer to the centre that is its `truth` than to any other of its batch."""
        rng, vectors = np.random.default_rng(seed), _term_vectors(readings)
        subwords = np.unique(Subwords.of(readings.names.vocabulary, 8).learned.values)
        weights = _subword_weights(readings, subwords)
        shifts = np.zeros((len(subwords), vectors.shape[1]), np.float32)
        squares = np.full((len(subwords), 1), 1e-12, np.float32)
        for _ in range(_EPOCHS):
            for rows in np.array_split(rng.permutation(len(truth)), -(-len(truth) // _BATCH)):
                among = np.union1d(truth[rows], rivals.take(rows).values)
                kept = weights[rows]
                kept.data *= (rng.random(kept.nnz) > _DROPOUT) / np.float32(1 - _DROPOUT)
                shifted = vectors[rows] + kept @ shifts
                direction = unit(shifted)
                errors = np.exp(direction @ (_SCALE * centres[among].T))
                errors /= errors.sum(1, keepdims=True)
                errors[np.arange(len(rows)), among.searchsorted(truth[rows])] -= 1
                pull = errors @ centres[among]
                pull -= direction * np.einsum("ij,ij->i", pull, direction)[:, None]
                gradient = kept.T @ (pull / np.maximum(np.linalg.norm(shifted, axis=1, keepdims=True), 1e-6))
                squares += np.einsum("ij,ij->i", gradient, gradient)[:, None] / gradient.shape[1]
                shifts -= gradient * (_LEARNING_RATE / np.sqrt(squares))
        return cls(subwords, shifts)

    def vectors(self, readings: Readings) -> Array:
        """One for each term."""
        return unit(_term_vectors(readings) + _subword_weights(readings, self.subwords) @ self.shifts)


def _term_vectors(readings: Readings) -> Array:
    return unit(np.add.reduceat(readings.vectors.floats(), readings.offsets[:-1]))


def _subword_weights(readings: Readings, known: Array) -> sparse.csr_array:
    """For each term, the mean over its readings."""
    subwords = Subwords.of(readings.names.vocabulary, 8).learned
    places = look_up(known, subwords.values)
    of_words = _matrix(Ragged(places + 1, subwords.offsets), 0.5, len(known) + 1)[:, 1:]
    of_readings = _matrix(readings.names.words, 0.5, len(subwords.lengths))
    of_terms = _matrix(Ragged(np.arange(len(readings.names)), readings.offsets), 1, len(readings.names))
    return of_terms @ of_readings @ of_words


def _matrix(rows: Ragged, power: float, columns: int) -> sparse.csr_array:
    weights = rows.lengths[rows.owners].astype(np.float32) ** -power
    return sparse.csr_array((weights, *rows), (len(rows.lengths), columns))
