"""Scores for pairs of atoms, with each distinct atom encoded once where the model allows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from atomlink.distributed.watchdog import heartbeat
from atomlink.evaluation.metrics import rounded
from atomlink.models.batches import Features
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array

_ATOMS_AT_ONCE = 2048
_ATOMS_HELD = 50_000  # The widest encodings take 9 kB each.
_PAIRS_AT_ONCE = 2048
_PAIRWISE_AT_ONCE = 256


class BatchScorer:
    def __init__(self, encoder: Encoder, features: Features) -> None:
        self._encoder, self._features = encoder, features
        self._encode = tf.function(
            lambda batch: encoder.encode(batch, training=False),
            input_signature=[encoder.batch_spec()],
            autograph=False,
        )
        self._compare = tf.function(
            lambda encodings, pairs: encoder.compare(*(_take(encodings, pairs[side]) for side in (0, 1))),
            autograph=False,
            reduce_retracing=True,
        )

    def scores(self, left: Array, right: Array, vectors: Array) -> Array:
        if not len(left):
            return np.zeros(0)
        scores = np.concatenate(list(self._scores(np.stack([left, right]), vectors)))
        return rounded(self._features.vetted(scores, left, right))

    def _scores(self, pairs: Array, vectors: Array) -> Iterator[Array]:
        if self._encoder.is_pairwise:
            for chunk in _chunks(pairs, _PAIRWISE_AT_ONCE):
                yield self._compare(
                    self._encodings(chunk.ravel(), vectors), np.arange(chunk.size).reshape(2, -1)
                )
            return
        atoms, places = np.unique(pairs, return_inverse=True)
        if len(atoms) > _ATOMS_HELD:
            for chunk in _chunks(pairs, _ATOMS_HELD // 2):
                yield from self._scores(chunk, vectors)
            return
        parts = [self._encodings(chunk, vectors) for chunk in _chunks(atoms, _ATOMS_AT_ONCE)]
        encodings = tf.nest.map_structure(lambda *columns: tf.concat(columns, 0), *parts)
        for chunk in _chunks(places.reshape(2, -1), _PAIRS_AT_ONCE):
            yield self._compare(encodings, chunk)

    def _encodings(self, atoms: Array, vectors: Array) -> Any:
        heartbeat()
        return self._encode(self._encoder.with_vectors(self._features.pack(atoms), vectors))


def _take(encodings: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), encodings)


def _chunks(items: Array, size: int) -> list[Array]:
    return np.array_split(items, -(-items.shape[-1] // size), axis=-1)
