"""Scores for pairs of atoms, with each distinct atom encoded once."""

import numpy as np
import tensorflow as tf

from atomlink.arrays import Array
from atomlink.evaluation.metrics import rounded
from atomlink.models.inputs import Features, pack, with_vectors
from atomlink.models.siamese import Encoder
from atomlink.training.watchdog import beat

_ATOMS_AT_ONCE = 2048
_PAIRS_AT_ONCE = 16_384


class Scorer:
    def __init__(self, encoder: Encoder, features: Features) -> None:
        self._features = features
        self._encode = tf.function(
            lambda batch: encoder.encode(batch, training=False),
            input_signature=[encoder.batch_spec()],
            autograph=False,
        )

    def scores(self, left: Array, right: Array, vectors: Array) -> Array:
        if not len(left):
            return np.zeros(0)
        atoms, places = np.unique([left, right], return_inverse=True)
        encoded = []
        for at in range(0, len(atoms), _ATOMS_AT_ONCE):
            encoded.append(
                self._encode(with_vectors(pack(self._features, atoms[at : at + _ATOMS_AT_ONCE]), vectors))
            )
            beat()
        encodings = np.concatenate(encoded)
        chunks = np.array_split(places.reshape(2, -1), -(-len(left) // _PAIRS_AT_ONCE), axis=1)
        distances = np.concatenate([np.abs(encodings[a] - encodings[b]).sum(1) for a, b in chunks])
        # Atoms without a word all get one encoding, but that is no evidence that they match.
        has_words = self._features.get("bag", self._features["name"]).length[atoms] > 0
        has_words |= self._features["name"].length[atoms] > 0
        return rounded(np.exp(-distances) * has_words[places.reshape(2, -1)].all(0))
