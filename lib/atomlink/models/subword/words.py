"""Words as the subword encoder's tables know them. No table grows with the vocabulary."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.config import ModelSettings
from atomlink.numeric.arrays import Array, Ragged, unit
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


class Bag(NamedTuple):
    """Which items each owner sums: listed by owner, and again by item for the gradient."""

    items: Any
    owners: Any
    sorted_items: Any
    their_owners: Any

    @classmethod
    def of(cls, rows: Ragged) -> "Bag":
        columns = (
            rows.values,
            rows.owners,
            *np.divmod(np.sort(rows.values.astype(np.int64) << 32 | rows.owners), 1 << 32),
        )
        return cls(*(column.astype(np.int64, copy=False) for column in columns))


class Words(NamedTuple):
    """A batch's distinct words. Arrays outside a network, tensors inside."""

    spelling: Any
    initials: Any
    traits: Any
    slots: Any  # [word, 2]: in the table of rarities
    scale: Any  # of the sum of its subwords
    subwords: Bag  # places in `rows`
    rows: Any  # the distinct rows of the table

    @classmethod
    def of(cls, vocabulary: pa.Array, shape: Shape) -> "Words":
        found = Subwords.of(vocabulary, shape.width)
        rows, subwords = np.unique(_rows(found.learned.values, shape), return_inverse=True)
        return cls(
            found.spelling,
            found.initials,
            found.traits,
            _slots(found.hashes, shape),
            (found.learned.lengths[:, None] ** -0.5).astype(np.float32),
            Bag.of(Ragged(subwords, found.learned.offsets)),
            rows,
        )


def rarities_of(names: Names, shape: Shape) -> Array:
    """A word has two slots, and is as rare as the rarer, so that a shared slot seldom misleads."""
    uses = np.bincount(names.words.values, minlength=len(names.vocabulary))
    most = np.zeros(shape.slots, np.int64)
    np.maximum.at(most, _slots(word_hashes(names.vocabulary), shape), uses[:, None])
    return rarity(most, len(names))


def table_from(vocabulary: pa.Array, vectors: Array, shape: Shape) -> Array:
    """A start from other vectors of some words: their main directions, on the whole words' rows."""
    centred = vectors - vectors.mean(0)
    directions = np.linalg.svd(centred, full_matrices=False)[2][: shape.dimensions]
    lengths = Subwords.of(vocabulary, shape.width).learned.lengths
    table = np.zeros((shape.rows, shape.dimensions + ROLE_COLUMNS), np.float32)
    rows = _rows(word_hashes(vocabulary), shape)
    table[rows, : len(directions)] = unit(centred @ directions.T) * np.sqrt(lengths)[:, None] * 0.7
    return table


def _rows(hashes: Array, shape: Shape) -> Array:
    return (hashes % np.uint64(shape.rows)).astype(np.int64)


def _slots(hashes: Array, shape: Shape) -> Array:
    return (hashes.view(np.uint32).reshape(-1, 2) % shape.slots).astype(np.int64)
