"""Labelled pairs, and how they become the rows of the `pairs` table."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from atomlink.config import FOLDS
from atomlink.lake.schemas import PAIRS
from atomlink.numeric.arrays import Array
from atomlink.numeric.hashing import Purpose, pair_hashes, salt
from atomlink.stages.pairs import blocks

BATCH_PAIRS = 1_000_000
_PAIRS_PER_FILE = 2_000_000
_ARROW_BATCH = 65_536
_JACCARD_BINS = 10


class Kind(IntEnum):
    SYNONYM = 0
    TOP_JACCARD = 1
    NEIGHBOUR = 2
    SIBLING = 3
    SHARED_WORD = 4
    RANDOM = 5


class Pairs(NamedTuple):
    left: Array
    right: Array
    jaccard: Array
    kind: Array
    min_ratio: Array
    fold: Array

    @classmethod
    def of(cls, a: Array, b: Array, jaccard: Array, kind: Array | Kind, min_ratio: Array | int) -> "Pairs":
        """Pairs of atom ids in either order, with no fold yet."""
        return cls(
            np.minimum(a, b),
            np.maximum(a, b),
            jaccard,
            np.full(len(a), kind, np.int8),
            np.full(len(a), min_ratio, np.int32),
            np.zeros(len(a), np.int8),
        )


def shuffled(pairs: "RDD[Pairs]", count: int, seed: int) -> "RDD[Pairs]":
    """Deal pairs into files by hash, so that any stretch of the table is a fair sample of it."""
    files = max(1, -(-count // _PAIRS_PER_FILE))

    def address(block: Pairs) -> Iterator[tuple[int, Pairs]]:
        return blocks.split(block, _row_order(block, seed) % np.uint64(files))

    return blocks.exchange(pairs.flatMap(address), files)


def to_frame(spark: SparkSession, files: "RDD[Pairs]", seed: int) -> DataFrame:
    """The same rows in the same order, on any cluster."""

    def in_order(file: Pairs) -> Iterator[Pairs]:
        order = np.argsort(_row_order(file, seed))
        for start in range(0, len(order), _ARROW_BATCH):
            yield blocks.take(file, order[start : start + _ARROW_BATCH])

    return blocks.to_frame(spark, files.flatMap(in_order), _to_arrow, PAIRS.schema)


def count(files: "RDD[Pairs]") -> dict[str, Any]:
    shape = (len(Kind), FOLDS, _JACCARD_BINS)

    def tally(file: Pairs) -> Array:
        band = np.searchsorted(np.arange(1, _JACCARD_BINS) / _JACCARD_BINS, file.jaccard, "right")
        cells = np.ravel_multi_index((file.kind, file.fold, band), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)

    table = files.map(tally).fold(np.zeros(shape, np.int64), np.add)
    by_label = {"positives": table[Kind.SYNONYM], "negatives": table[Kind.SYNONYM + 1 :].sum(0)}
    return {
        **{label: int(cells.sum()) for label, cells in by_label.items()},
        "kinds": dict(+Counter({kind.name.lower(): int(table[kind].sum()) for kind in Kind})),
        "folds": {label: cells.sum(1).tolist() for label, cells in by_label.items()},
        "jaccard_tenths": {label: cells.sum(0).tolist() for label, cells in by_label.items()},
    }


def _row_order(pairs: Pairs, seed: int) -> Array:
    return pair_hashes(pairs.left, pairs.right, salt(seed, Purpose.ROW_ORDER))


def _to_arrow(pairs: Pairs) -> pa.RecordBatch:
    label = (pairs.kind == Kind.SYNONYM).astype(np.int8)
    kind = pa.array([kind.name.lower() for kind in Kind]).take(pairs.kind)
    columns = [pairs.left, pairs.right, label, pairs.jaccard, kind, pairs.fold, pairs.fold, pairs.min_ratio]
    return pa.record_batch(columns, schema=PAIRS.schema)
