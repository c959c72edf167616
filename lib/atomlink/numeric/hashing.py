"""Seeded hashes, which stand in for random numbers so that no result depends on partitioning."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel


class Purpose(IntEnum):
    """Hashes for different purposes must be independent: a tie-break must not decide a fold."""

    TIE = 1
    FOLD = 2
    ROW_ORDER = 3
    ATOM_ORDER = 4
    SAMPLE = 5
    TEXT = 6


class HashIndex(NamedTuple):
    hashes: Array  # ascending
    rows: Array

    @classmethod
    def of(cls, hashes: Array, rows: Array) -> "HashIndex":
        """Rows with one hash keep their order, each once."""
        order = np.sort(np.unique(hashes + rows.astype(np.uint64), return_index=True)[1])
        order = order[np.argsort(hashes[order], kind="stable")]
        return cls(hashes[order], rows[order].astype(np.int32))

    def find(self, wanted: Array, limit: int) -> Ragged:
        first, end = (self.hashes.searchsorted(wanted, side) for side in ("left", "right"))
        return Ragged.gather(self.rows, first, np.minimum(end - first, limit))


def salt(seed: int, purpose: Purpose) -> np.uint64:
    return np.uint64(mix(np.uint64(seed << 8 | purpose)))


@kernel
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser. It is one-to-one, so distinct values never tie."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def pair_hashes(left: Array, right: Array, salted: np.uint64) -> Array:
    hashes = np.empty(len(left), np.uint64)
    for row in range(len(left)):
        hashes[row] = mix((np.uint64(left[row]) << np.uint64(32) | np.uint64(right[row])) ^ salted)
    return hashes


@kernel
def numbered(values: Array) -> tuple[Array, Array]:
    """The distinct values as they first appear, and each value's place among them. It needs no sort."""
    distinct, places = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    mask = (4 << int(np.log2(len(values) + 1))) - 1
    table, count = np.full(mask + 1, -1, np.int32), 0  # open-addressed
    for at, value in enumerate(values):
        slot = (value * 2654435761 >> 8) & mask
        while table[slot] >= 0 and distinct[table[slot]] != value:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], distinct[count] = count, value
            count += 1
        places[at] = table[slot]
    return distinct[:count], places


def atom_hashes(atoms: Array, salted: np.uint64) -> Array:
    return pair_hashes(atoms, atoms, salted)


def text_hashes(column: pa.Array | pa.ChunkedArray, seed: int) -> Array:
    strings = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return _text_hashes(*Ragged.from_texts(strings), salt(seed, Purpose.TEXT))


@kernel
def _text_hashes(letters: Array, offsets: Array, salted: np.uint64) -> Array:
    hashes = np.full(len(offsets) - 1, salted, np.uint64)
    for row in range(len(hashes)):
        for letter in letters[offsets[row] : offsets[row + 1]]:
            hashes[row] = mix(hashes[row] ^ np.uint64(letter))
    return hashes
