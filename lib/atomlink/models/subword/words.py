"""Words as the subword encoder's tables know them. No table grows with the vocabulary."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.config import ModelSettings
from atomlink.numeric.arrays import Array, unit
from atomlink.text.names import Names, rarity, word_hashes
from atomlink.text.subwords import Subwords

# The names of the two tables in a stored model.
TABLE, RARITIES = "subwords.table", "subwords.rarities"
ROLE_COLUMNS = 8  # of the table, after those of meaning. They decide a word's weight.
ORDER_COLUMNS = 32  # of a word's vector, which the convolution reads
ROLES, FILTERS, WINDOW, LSTM_UNITS = 16, 32, 3, 32
_LEAST_WIDTH, _SLOTS_PER_ROW = 256, 4


class Shape(NamedTuple):
    rows: int
    dimensions: int

    @classmethod
    def of(cls, settings: ModelSettings) -> "Shape":
        return cls(settings.subword_rows, settings.dimensions)

    @property
    def width(self) -> int:
        """Of a word's or a name's vector. Training moves its first `dimensions` numbers."""
        return max(_LEAST_WIDTH, -(-self.dimensions // 8) * 8)

    @property
    def slots(self) -> int:
        return _SLOTS_PER_ROW * self.rows


def rarities_of(names: Names, shape: Shape) -> Array:
    """A word has two slots, and is as rare as the rarer, so that a shared slot seldom misleads."""
    uses = np.bincount(names.words.values, minlength=len(names.vocabulary))
    most = np.zeros(shape.slots, np.int64)
    np.maximum.at(most, slots_of(word_hashes(names.vocabulary), shape), uses[:, None])
    return rarity(most, len(names))


def table_from(vocabulary: pa.Array, vectors: Array, shape: Shape) -> Array:
    """A start from other vectors of some words: their main directions, on the whole words' rows."""
    centred = vectors - vectors.mean(0)
    directions = np.linalg.svd(centred, full_matrices=False)[2][: shape.dimensions]
    lengths = Subwords.of(vocabulary, shape.width).learned.lengths
    table = np.zeros((shape.rows, shape.dimensions + ROLE_COLUMNS), np.float32)
    rows = rows_of(word_hashes(vocabulary), shape)
    table[rows, : len(directions)] = unit(centred @ directions.T) * np.sqrt(lengths)[:, None] * 0.7
    return table


def rows_of(hashes: Array, shape: Shape) -> Array:
    return (hashes % np.uint64(shape.rows)).astype(np.int64)


def slots_of(hashes: Array, shape: Shape) -> Array:
    return (hashes.view(np.uint32).reshape(-1, 2) % shape.slots).astype(np.int64)
