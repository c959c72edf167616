"""Reading and writing the lake's tables with Spark."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, TypeVar

from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.lake.manifest import Manifest
from atomlink.lake.release import MANIFEST_KEY, TABLE_PROPERTIES, Release, Snapshot
from atomlink.lake.schemas import Table

_ROW_GROUP_ROWS = 250_000  # The trainer's unit of reading and shuffling.


def read(spark: SparkSession, snapshot: Snapshot) -> DataFrame:
    """Read the snapshot's own files, which spares Spark a replay of the Delta log."""
    if not snapshot.files:
        return _empty(spark, snapshot.table)
    schema = from_arrow_schema(snapshot.table.schema)
    return spark.read.schema(schema).parquet(*(file.hadoop_uri for file in snapshot.files))


def _empty(spark: SparkSession, table: Table) -> DataFrame:
    """Unlike an empty list of rows, this starts no Python worker."""
    columns = from_arrow_schema(table.schema)
    return spark.range(0).select(
        *(F.lit(None).cast(column.dataType).alias(column.name) for column in columns)
    )


def commit(release: Release, frames: Mapping[Table, DataFrame | None], manifest: Manifest) -> Manifest:
    """Replace a stage's tables as one. None stands for no rows.

    The main table goes last, and its manifest pins the versions of the others. So a run that dies
    half-way, or races with another, cannot pair one run's tables with another's.
    """
    versions = {}
    for table, frame in frames.items():
        if table.companion_of:
            token = f"{table.stage} {manifest.recipe.fingerprint} {uuid.uuid4()}"
            _overwrite(release, table, frame, token)
            versions[table.name] = release.written_version(table, token)
    (main,) = (table for table in frames if not table.companion_of)
    manifest = manifest.model_copy(update={"companion_versions": versions})
    _overwrite(release, main, frames[main], manifest.model_dump_json())
    return manifest


_Data = TypeVar("_Data", bound="DataFrame | RDD[Any]")


class Keep(Protocol):
    def __call__(self, data: _Data, /) -> _Data: ...


@contextmanager
def scratch() -> Iterator[Keep]:
    """Yield a function that keeps data on the executors' disks until the block ends.

    Unlike a local checkpoint, such data is computed again if an executor is lost.
    """
    with ExitStack() as kept:

        def keep(data: _Data) -> _Data:
            data.persist(StorageLevel.DISK_ONLY)
            kept.callback(data.unpersist)
            return data

        yield keep


def _overwrite(release: Release, table: Table, frame: DataFrame | None, metadata: str) -> None:
    if frame is None:
        release.write(table, table.schema.empty_table(), metadata)  # Spark would take seconds over it.
        return
    # Delta would skip a commit that leaves an empty table empty, and with it our record.
    frame.sparkSession.conf.set("spark.databricks.delta.skipRecordingEmptyCommits", "false")
    declared = (F.col(field.name).cast(field.dataType) for field in from_arrow_schema(table.schema))
    (
        frame.select(*declared)
        .write.format("delta")
        .mode("overwrite")
        .options(overwriteSchema=True, **TABLE_PROPERTIES)
        .option(MANIFEST_KEY, metadata)
        .option("parquet.block.row.count.limit", _ROW_GROUP_ROWS)
        .save((release.location / table.name).hadoop_uri)
    )
