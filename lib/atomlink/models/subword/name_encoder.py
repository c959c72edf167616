"""The subword encoder's vectors of words and names, from its stored weights and without TensorFlow."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.models.batches import NO_WORD, Packed
from atomlink.models.layers import lstm_kernels
from atomlink.models.subword.name_batches import NameBatch, NamePacker, Words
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
)
from atomlink.numeric.arrays import Array, Ragged, unit
from atomlink.text.names import Names
from atomlink.text.subwords import TRAITS, Vocabulary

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
_NAME_WORDS = "name_words"
_NAMES_AT_ONCE = 2048  # Their states then fit in the processor's cache.


class WordStates(NamedTuple):
    vectors: Array  # at unit length
    roles: Array
    rarities: Array  # [word, 1]
    weights: Array  # [word, 1]: in the sum that makes a name


@dataclass(frozen=True)
class SubwordEncoder:
    weights: Mapping[str, Array]
    name_words: int  # It reads no more of a name.

    @classmethod
    def of(cls, arrays: Mapping[str, Array], name_words: int) -> "SubwordEncoder":
        """From a model's arrays. `name_words` counts unless they say it themselves."""
        return cls({name: arrays[name] for name in WEIGHTS}, int(arrays.get(_NAME_WORDS, name_words)))

    @classmethod
    def untrained(cls, shape: Shape, tables: Mapping[str, Array], name_words: int) -> "SubwordEncoder":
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
        return cls(
            {name: np.zeros(size, np.float32) for name, size in sizes.items()} | dict(tables), name_words
        )

    def learned(self) -> dict[str, Array]:
        """The weights that training can go on from. Layers of zeros could never learn."""
        return {name: weight for name, weight in self.weights.items() if weight.any()}

    @property
    def shape(self) -> Shape:
        rows, columns = self.weights[TABLE].shape
        return Shape(rows, columns - ROLE_COLUMNS)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(
            b"".join(array.tobytes() for _, array in sorted(self.arrays().items()))
        ).hexdigest()

    def arrays(self) -> dict[str, Array]:
        """All that `of` needs."""
        return {**self.weights, _NAME_WORDS: np.array(self.name_words)}

    def halved(self) -> "SubwordEncoder":
        """With its tables at half precision, which is how matchers keep them."""
        tables = {name: self.weights[name].astype(np.float16) for name in (TABLE, RARITIES)}
        return replace(self, weights={**self.weights, **tables})

    def word_vectors(self, vocabulary: pa.Array) -> Array:
        words = self.word_states(Words.of(Vocabulary.of(vocabulary), np.arange(len(vocabulary)), self.shape))
        return words.vectors * words.weights

    def name_vectors(self, names: Names) -> Array:
        if not len(names.words.values):
            return np.zeros((len(names), self.shape.width), np.float32)
        return self.encode(NamePacker.of(names, self.shape, self.name_words), np.arange(len(names)))

    def encode(self, names: NamePacker, rows: Array) -> Array:
        """The unit vectors of some of the names."""
        vectors = np.empty((len(rows), self.shape.width), np.float32)
        for start in range(0, len(rows), _NAMES_AT_ONCE):
            batch = names.pack(rows[start : start + _NAMES_AT_ONCE])
            vectors[start : start + _NAMES_AT_ONCE] = self.name_states(batch, self.word_states(batch.words))[
                0
            ]
        return vectors

    def word_states(self, words: Words) -> WordStates:
        rows = self.weights[TABLE].take(words.rows, axis=0).astype(np.float32, copy=False)
        learned = words.scale * words.subwords.rows(len(words.scale)).sums(rows)
        vectors = words.spelling.copy()
        vectors[:, : self.shape.dimensions] += learned[:, :-ROLE_COLUMNS]
        rarities = np.maximum(*self.weights[RARITIES][words.slots.T])[:, None].astype(np.float32)
        roles = np.tanh(self._dense("roles", np.hstack([learned[:, -ROLE_COLUMNS:], words.traits, rarities])))
        return WordStates(
            unit(vectors), roles, rarities, rarities * np.logaddexp(0, self._dense("gates", roles))
        )

    def name_states(self, batch: NameBatch, words: WordStates) -> tuple[Array, Array]:
        """Each name's unit vector, and its mean state of the LSTM."""
        count = len(batch.packed.sequence_of_atom)
        sums = unit(batch.bag.rows(count).sums(words.vectors * words.weights))
        if not self.weights["order.kernel"].any():  # It is untrained, or does not read order.
            return unit(sums + self.weights["order.bias"]), np.zeros((count, LSTM_UNITS), np.float32)
        order = self._order(batch.packed, np.hstack([words.roles, words.vectors[:, :ORDER_COLUMNS]]))
        return unit(sums + self._dense("order", order)), order

    def _order(self, packed: Packed, inputs: Array) -> Array:
        filters = self.weights["convolution.kernel"]
        times, sequences = packed.places.T
        padded = np.pad(packed.words, [(len(filters) // 2,) * 2, (0, 0)], constant_values=NO_WORD)
        inputs = np.pad(inputs, [(0, 1), (0, 0)])  # NO_WORD is the last row.
        convolved = self.weights["convolution.bias"] + sum(
            (inputs @ tap).take(padded[times + offset, sequences], axis=0)
            for offset, tap in enumerate(filters)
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
        outputs = inputs @ self.weights[f"{layer}.kernel"]
        outputs += self.weights[f"{layer}.bias"]
        return outputs
