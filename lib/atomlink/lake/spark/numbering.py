"""Counting rows, and numbering them without funnelling a table through one task."""

from itertools import accumulate
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from atomlink.lake.spark.commits import Keep

_ROW_BITS = 33  # monotonically_increasing_id keeps the partition above these bits.


def count_by(frame: DataFrame, key: str | Column) -> dict[Any, int]:
    return {row[0]: row[1] for row in frame.groupBy(key).count().collect()}


def numbered(frame: DataFrame, order: list[str], column: str, keep: Keep) -> DataFrame:
    """Number rows from 0 by `order`, which must be unique: then any partitioning gives the same ids."""
    partitions = int(str(frame.sparkSession.conf.get("spark.sql.shuffle.partitions")))
    placed = keep(
        frame.repartitionByRange(partitions, *order)
        .sortWithinPartitions(*order)
        .withColumn("_place", F.monotonically_increasing_id())
    )
    partition = F.shiftright("_place", _ROW_BITS).cast("int")
    sizes = count_by(placed, partition)
    starts = list(accumulate((sizes.get(index, 0) for index in range(partitions)), initial=0))
    within = F.col("_place").bitwiseAND((1 << _ROW_BITS) - 1)
    return placed.withColumn(column, (F.get(F.lit(starts), partition) + within).cast("int")).drop("_place")
