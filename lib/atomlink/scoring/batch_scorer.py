"""Scores for pairs of atoms, with each distinct atom encoded once where the model allows."""

import numpy as np
import tensorflow as tf

from atomlink.distributed.watchdog import heartbeat
from atomlink.evaluation.metrics import rounded
from atomlink.models.batches import Features, pack, with_vectors
from atomlink.models.encoder import Encoder
from atomlink.numeric.arrays import Array

_ATOMS_AT_ONCE = 2048
_PAIRS_AT_ONCE = 16_384
_PAIRWISE_AT_ONCE = 256


class BatchScorer:
    def __init__(self, encoder: Encoder, features: Features) -> None:
        self._encoder, self._features = encoder, features
        self._encode = tf.function(
            lambda batch: encoder.encode(batch, training=False),
            input_signature=[encoder.batch_spec()],
            autograph=False,
        )

    def scores(self, left: Array, right: Array, vectors: Array) -> Array:
        if not len(left):
            return np.zeros(0)
        pairs = np.stack([left, right])
        if self._encoder.is_pairwise:
            sides = (
                np.split(self._encodings(chunk.ravel(), vectors), 2)
                for chunk in _chunks(pairs, _PAIRWISE_AT_ONCE)
            )
        else:
            atoms, places = np.unique(pairs, return_inverse=True)
            encodings = np.concatenate(
                [self._encodings(chunk, vectors) for chunk in _chunks(atoms, _ATOMS_AT_ONCE)]
            )
            sides = (list(encodings[chunk]) for chunk in _chunks(places.reshape(2, -1), _PAIRS_AT_ONCE))
        scores = np.concatenate([self._encoder.compare(*map(tf.constant, pair)) for pair in sides])
        # Atoms without a word all get one encoding, but that is no evidence that they match.
        has_words = self._features.get("bag", self._features["name"]).length[pairs] > 0
        has_words |= self._features["name"].length[pairs] > 0
        return rounded(scores * has_words.all(0))

    def _encodings(self, atoms: Array, vectors: Array) -> Array:
        heartbeat()
        return self._encode(with_vectors(pack(self._features, atoms), vectors)).numpy()


def _chunks(items: Array, size: int) -> list[Array]:
    return np.array_split(items, -(-items.shape[-1] // size), axis=-1)
