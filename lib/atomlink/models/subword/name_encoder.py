"""The subword encoder's vectors of words and names, from its stored weights and without TensorFlow."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from atomlink.models.batches import NO_WORD, Sequences, pack_sequences
from atomlink.models.layers import lstm_kernels
from atomlink.models.subword.words import (
    FILTERS,
    LSTM_UNITS,
    ORDER_COLUMNS,
    RARITIES,
    ROLE_COLUMNS,
    ROLES,
    TABLE,
    WINDOW,
    Shape,
    Words,
)
from atomlink.numeric.arrays import Array, Ragged, run_offsets, unit
from atomlink.text.names import Names
from atomlink.text.subwords import TRAITS

WEIGHTS = (
    TABLE,
    RARITIES,
    *(
        f"{layer}.{part}"
        for layer in ("roles", "gates", "convolution", "order")
        for part in ("kernel", "bias")
    ),
    *(f"name_lstm.{part}" for part in ("kernel", "recurrent_kernel", "bias")),
)
_RECURRENT = "name_lstm.recurrent_kernel"
_LONGEST_NAME = 100  # words


@dataclass(frozen=True)
class SubwordEncoder:
    weights: Mapping[str, Array]

    @classmethod
    def of(cls, weights: Mapping[str, Array]) -> "SubwordEncoder":
        """From a whole network's weights."""
        return cls({name: weights[name] for name in WEIGHTS})

    @classmethod
    def untrained(cls, shape: Shape, tables: Mapping[str, Array]) -> "SubwordEncoder":
        """Nothing but the given tables: spellings, weighted by their rarity."""
        layers = {
            "roles": (ROLE_COLUMNS + TRAITS + 1, ROLES),
            "gates": (ROLES, 1),
            "convolution": (WINDOW, ROLES + ORDER_COLUMNS, FILTERS),
            "name_lstm": (FILTERS, 4 * LSTM_UNITS),
            "order": (LSTM_UNITS, shape.width),
        }
        sizes: dict[str, tuple[int, ...]] = {
            TABLE: (shape.rows, shape.dimensions + ROLE_COLUMNS),
            _RECURRENT: (LSTM_UNITS, 4 * LSTM_UNITS),
        }
        for layer, size in layers.items():
            sizes |= {f"{layer}.kernel": size, f"{layer}.bias": size[-1:]}
        return cls({name: np.zeros(size, np.float32) for name, size in sizes.items()} | dict(tables))

    def learned(self) -> dict[str, Array]:
        """The weights that training can go on from. Layers of zeros could never learn."""
        return {name: weight for name, weight in self.weights.items() if weight.any()}

    @property
    def shape(self) -> Shape:
        rows, columns = self.weights[TABLE].shape
        return Shape(rows, columns - ROLE_COLUMNS)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(self.weights[name].tobytes() for name in WEIGHTS)).hexdigest()

    def halved(self) -> "SubwordEncoder":
        """With its tables at half precision, which is how matchers keep them."""
        tables = {name: self.weights[name].astype(np.float16) for name in (TABLE, RARITIES)}
        return SubwordEncoder({**self.weights, **tables})

    def word_vectors(self, vocabulary: pa.Array) -> Array:
        vectors, _, weights = self._words(vocabulary)
        return vectors * weights

    def name_vectors(self, names: Names) -> Array:
        words = names.words.head(_LONGEST_NAME)
        if not len(words.values):
            return np.zeros((len(names), self.shape.width), np.float32)
        vectors, roles, weights = self._words(names.vocabulary)
        order = self._order(words, np.hstack([roles, vectors[:, :ORDER_COLUMNS]]))
        return unit(unit(words.sums(vectors * weights)) + self._dense("order", order))

    def _words(self, vocabulary: pa.Array) -> tuple[Array, Array, Array]:
        """Unit vectors, roles, and weights in a name."""
        words = Words.of(vocabulary, self.shape)
        subwords = Ragged(words.subwords.items, run_offsets(words.subwords.owners))
        learned = words.scale * subwords.sums(self.weights[TABLE][words.rows].astype(np.float32))
        vectors = words.spelling
        vectors[:, : self.shape.dimensions] += learned[:, :-ROLE_COLUMNS]
        rarities = self.weights[RARITIES][words.slots].max(1, keepdims=True).astype(np.float32)
        roles = np.tanh(self._dense("roles", np.hstack([learned[:, -ROLE_COLUMNS:], words.traits, rarities])))
        return unit(vectors), roles, rarities * np.logaddexp(0, self._dense("gates", roles))

    def _order(self, names: Ragged, inputs: Array) -> Array:
        """Each name's mean state of the LSTM."""
        packed = pack_sequences(Sequences.of(names), np.arange(len(names.lengths)))
        filters = self.weights["convolution.kernel"]
        times, sequences = packed.places.T
        padded = np.pad(packed.words, [(len(filters) // 2,) * 2, (0, 0)], constant_values=NO_WORD)
        inputs = np.pad(inputs[packed.word_ids], [(0, 1), (0, 0)])  # NO_WORD is the last row.
        convolved = self.weights["convolution.bias"] + sum(
            (inputs @ tap)[padded[times + offset, sequences]] for offset, tap in enumerate(filters)
        )
        states = lstm_kernels.forward(
            self._dense("name_lstm", np.maximum(convolved, 0)),
            np.arange(len(times)),
            self.weights[_RECURRENT],
            np.bincount(times),
        )[0]
        by_sequence = Ragged.grouping(sequences, np.arange(len(times)), packed.words.shape[1] + 1)
        means = by_sequence.sums(states) / np.maximum(by_sequence.lengths, 1)[:, None].astype(np.float32)
        return means[packed.sequence_of_atom]

    def _dense(self, layer: str, inputs: Array) -> Array:
        return inputs @ self.weights[f"{layer}.kernel"] + self.weights[f"{layer}.bias"]
