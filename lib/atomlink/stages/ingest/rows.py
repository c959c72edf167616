"""An RRF table as a DataFrame: read in parallel, checked, and with every dropped row counted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.errors import InputError
from atomlink.formats import rrf
from atomlink.lake.schemas import REJECTS
from atomlink.lake.spark.commits import Keep
from atomlink.lake.spark.numbering import count_by

MALFORMED = "malformed"
_UNREADABLE = "unreadable"
_FAULT = pa.struct([*REJECTS.schema, pa.field("reason", pa.string())])


@dataclass(frozen=True)
class Rows:
    frame: DataFrame  # the well-formed rows; `dropped` is null or the reason
    rejects: DataFrame | None
    read: int
    dropped: dict[str, int]


def first_reason(reasons: Mapping[str, Column]) -> Column:
    """The name of the first condition that holds, or null."""
    return F.coalesce(
        *(F.when(condition, reason) for reason, condition in reasons.items()), F.lit(None).cast("string")
    )


def read_rows(
    spark: SparkSession,
    table: rrf.RrfTable,
    columns: Sequence[str],
    reasons: Mapping[str, Column],
    skip_bad_rows: bool,
    keep: Keep,
) -> Rows:
    pieces = rrf.pieces(table)
    schema = pa.schema([*((name, pa.string()) for name in columns), ("fault", _FAULT)])

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from _read_piece(pieces[index], schema, skip_bad_rows)

    rows = keep(
        spark.range(len(pieces), numPartitions=len(pieces))
        .mapInArrow(read, from_arrow_schema(schema))
        .withColumn("dropped", F.coalesce("fault.reason", first_reason(reasons)))
    )
    counts = Counter(count_by(rows, "dropped"))
    faults = rows.where(F.col("fault").isNotNull()).select("fault.*")
    if counts[_UNREADABLE]:
        raise InputError(faults.where(F.col("reason") == _UNREADABLE).orderBy("file").take(1)[0]["problem"])
    if counts[MALFORMED] and not skip_bad_rows:
        file, line, problem, *_ = faults.orderBy("file", "line").take(1)[0]
        raise rrf.malformed(file, line, problem)
    table.check_total(counts.total())
    rejects = faults.drop("reason") if counts[MALFORMED] else None
    return Rows(rows.where(F.col("fault").isNull()).drop("fault"), rejects, counts.total(), _dropped(counts))


def _dropped(by_reason: Mapping[str | None, int]) -> dict[str, int]:
    return dict(sorted((reason, count) for reason, count in by_reason.items() if reason))


def _read_piece(piece: rrf.Piece, schema: pa.Schema, skip_bad_rows: bool) -> Iterator[pa.RecordBatch]:
    """Faults travel as rows, so that the driver can report the first without a stack trace."""
    file, first_line = str(piece.file), None
    try:
        for rows, bad_rows in rrf.read_piece(piece, schema.names[:-1]):
            yield rows.append_column("fault", pa.nulls(len(rows), _FAULT))
            if bad_rows:
                first_line = first_line or rrf.first_line(piece)
                faults = [
                    (file, first_line + bad.index, bad.problem, bad.text, MALFORMED) for bad in bad_rows
                ]
                yield pa.RecordBatch.from_pylist([{"fault": fault} for fault in faults], schema)
                if not skip_bad_rows:
                    return
    except InputError as error:
        yield pa.RecordBatch.from_pylist([{"fault": (file, None, str(error), None, _UNREADABLE)}], schema)
