"""Array helpers that the stages and the trainer share: mainly rows of unequal length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]


class Ragged(NamedTuple):
    """Rows of unequal length: row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Array
    offsets: Array

    @classmethod
    def from_lengths(cls, values: Array, lengths: Array) -> "Ragged":
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        values = np.array([value for row in rows for value in row], np.int32)
        return cls.from_lengths(values, np.array([len(row) for row in rows], np.int64))

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> "Ragged":
        return cls.from_lengths(np.frombuffer(b"".join(rows), np.uint8), np.fromiter(map(len, rows), int))

    @classmethod
    def from_texts(cls, texts: pa.Array) -> "Ragged":
        """Each text's bytes."""
        _, ends, letters = texts.buffers()
        offsets = np.frombuffer(ends, np.int32)[texts.offset : texts.offset + len(texts) + 1]
        return cls(np.frombuffer(letters or b"", np.uint8), offsets.astype(np.int64))

    @classmethod
    def grouping(cls, keys: Array, values: Array, rows: int) -> "Ragged":
        """Row `i` holds the values whose key is `i`, in their given order."""
        return cls.from_lengths(values[np.argsort(keys, kind="stable")], np.bincount(keys, minlength=rows))

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> "Ragged":
        return cls.from_lengths(np.asarray(pc.list_flatten(column)), list_lengths(column))

    @classmethod
    def gather(cls, values: Array, starts: Array, lengths: Array) -> "Ragged":
        """Copy the rows `values[start:start + length]` side by side."""
        positions, offsets = cls.spans(starts, lengths)
        return cls(values[positions], offsets)

    @classmethod
    def spans(cls, starts: Array, lengths: Array) -> "Ragged":
        """Row `i` counts up from `starts[i]`."""
        offsets = cls.from_lengths(starts, lengths).offsets
        return cls(np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets)

    @classmethod
    def concatenate(cls, parts: Iterable["Ragged"]) -> "Ragged":
        values, lengths = zip(*((part.values, part.lengths) for part in parts), strict=True)
        return cls.from_lengths(np.concatenate(values), np.concatenate(lengths))

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def row(self, index: int) -> Array:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def head(self, limit: int) -> "Ragged":
        return Ragged.gather(self.values, self.offsets[:-1], np.minimum(self.lengths, limit))

    def take(self, rows: Array) -> "Ragged":
        starts = self.offsets[rows]
        return Ragged.gather(self.values, starts, self.offsets[rows + 1] - starts)

    def take_or_none(self, rows: Array) -> "Ragged":
        """A negative row is an empty one."""
        starts = self.offsets[rows]
        return Ragged.gather(self.values, starts, (self.offsets[rows + 1] - starts) * (rows >= 0))

    def joined_rows(self, rows: "Ragged") -> "Ragged":
        """For each of `rows`, the rows that it lists, end to end."""
        taken = self.take(rows.values)
        return Ragged(taken.values, taken.offsets[rows.offsets])

    def padded(self, width: int, fill: int) -> Array:
        matrix, head = np.full((len(self.lengths), width), fill, self.values.dtype), self.head(width)
        matrix[head.owners, ranks_within(head.lengths)] = head.values
        return matrix

    def sums(self, vectors: Array) -> Array:
        """For each row, the sum of the vectors that it lists."""
        ones = np.ones(len(self.values), np.float32)
        return sparse.csr_array((ones, *self), (len(self.lengths), len(vectors))) @ vectors

    def to_arrow(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), self.values)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None], 1e-9)


def list_lengths(column: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(pc.list_value_length(column).fill_null(0))


def ranks_within(lengths: Array) -> Array:
    """0, 1, 2, ... starting again for each of the rows with these lengths."""
    ends = np.cumsum(lengths)
    return np.arange(ends[-1] if len(ends) else 0) - np.repeat(ends - lengths, lengths)


def run_offsets(ordered: Array) -> Array:
    """Where each run of equal values starts, and the end of the last."""
    if not len(ordered):
        return np.zeros(1, np.int64)
    return np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))


def ranks_by(groups: Array, scores: Array) -> Array:
    """Each row's place in its group, from 0 for the highest score. Earlier rows win ties."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = ranks_within(np.diff(run_offsets(groups[order])))
    return ranks


def highest_by(groups: Array, values: Array) -> Array:
    """For each row, the highest value in its group. The rows of a group must stand together."""
    offsets = run_offsets(groups)
    return np.repeat(np.maximum.reduceat(values, offsets[:-1]), np.diff(offsets))


def look_up(keys: Array, wanted: Array) -> Array:
    """The place of each wanted value among the ascending `keys`, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


def slices_of_weight(weights: Array, limit: int) -> Iterator[slice]:
    """Cut rows into consecutive slices that each weigh about `limit`, plus at most one row."""
    bounds = run_offsets((np.cumsum(weights) - weights) // limit).tolist()
    return map(slice, bounds[:-1], bounds[1:])


def regroup(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Join small batches into tables of about `rows` rows."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= rows:
            yield pa.Table.from_batches(held)
            held = []
    if any(map(len, held)):
        yield pa.Table.from_batches(held)
