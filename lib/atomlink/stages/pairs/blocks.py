"""Blocks: many rows as a few arrays.

Spark moves and stores a block as one record, so a shuffle costs a memory copy and not an object for
each row. A block is a named tuple of equally long columns, each an array or a `Ragged`.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import RDD, SparkContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.lake.release import Snapshot
from atomlink.machine import keep_freed_memory
from atomlink.numeric.arrays import Array, Ragged, regroup, run_offsets

Block = TypeVar("Block", bound=tuple[Any, ...])
Item = TypeVar("Item")
_ATOMS_PER_BLOCK = 1_500_000


def take(block: Block, rows: Array) -> Block:
    return type(block)(*(column.take(rows) for column in block))


def concatenate(blocks: Sequence[Block]) -> Block:
    columns = (
        Ragged.concatenate(parts) if isinstance(parts[0], Ragged) else np.concatenate(parts)
        for parts in zip(*blocks, strict=True)
    )
    return type(blocks[0])(*columns)


def rows_by_partition(partition_of_row: Array) -> Iterator[tuple[int, Array]]:
    # NumPy sorts 16-bit keys by radix, in linear time.
    narrow = np.min_scalar_type(int(partition_of_row.max(initial=0)))
    order = np.argsort(partition_of_row.astype(narrow), kind="stable")
    for rows in np.split(order, run_offsets(partition_of_row[order])[1:-1]):
        if len(rows):
            yield int(partition_of_row[rows[0]]), rows


def split(block: Block, partition_of_row: Array) -> Iterator[tuple[int, Block]]:
    for partition, rows in rows_by_partition(partition_of_row):
        yield partition, take(block, rows)


def exchange(addressed: "RDD[tuple[int, Block]]", partitions: int) -> "RDD[Block]":
    """Send each block to its partition, where all become one. Row order is then arbitrary."""

    def merge(arrivals: Iterable[tuple[int, Block]]) -> list[Block]:
        blocks = [block for _, block in arrivals]
        return [concatenate(blocks)] if blocks else []

    return addressed.partitionBy(partitions, int).mapPartitions(merge)


def shares_of(context: SparkContext, atoms: Snapshot) -> "RDD[Snapshot]":
    """A task costs Spark a tenth of a second in each pass, so there are no more than memory asks for."""
    cores = context.defaultParallelism
    waves = -(-atoms.manifest.counts["atoms"] // (_ATOMS_PER_BLOCK * cores))
    tasks = max(1, min(len(atoms.files), waves * cores))
    return context.parallelize(
        [replace(atoms, files=atoms.files[task::tasks]) for task in range(tasks)], tasks
    )


def from_table(
    shares: "RDD[Snapshot]", columns: Sequence[str], pack: Callable[[pa.Table], Item]
) -> "RDD[Item]":
    """Pack a block of rows at a time. The same shares give the same blocks.

    Each task reads its Parquet files straight into Arrow. By way of the JVM, every row would be taken
    apart and put together again, which takes longer than the join itself.
    """

    def read(share: Snapshot) -> Iterator[Item]:
        keep_freed_memory()
        return map(pack, regroup(share.batches(columns), _ATOMS_PER_BLOCK))

    return shares.flatMap(read)


def to_frame(
    spark: SparkSession, blocks: "RDD[Item]", unpack: Callable[[Item], pa.RecordBatch], schema: pa.Schema
) -> DataFrame:
    def unpickled(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for block in batch["block"]:
                yield unpack(pickle.loads(block.as_buffer()))

    rows = spark.createDataFrame(blocks.map(lambda block: (pickle.dumps(block, 5),)), "block binary")
    return rows.mapInArrow(unpickled, from_arrow_schema(schema))
