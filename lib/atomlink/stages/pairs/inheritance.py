"""Each concept's fold, stored so that the next release can inherit it.

Atoms move between CUIs. A concept takes the fold of its earlier atoms that lies furthest from the test
fold, so an atom that a model has trained or validated on never comes to be tested.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from atomlink.errors import InputError
from atomlink.folds import after_test, hashed_folds

_LEAST_SHARED = 0.1


@dataclass(frozen=True)
class Assignment:
    frame: DataFrame
    moved: pa.Table  # the concepts whose fold is not that of their CUI's hash


def assign_folds(atoms: DataFrame, earlier: DataFrame | None, test_fold: int, seed: int) -> Assignment:
    def with_fold(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield batch.append_column("fold", pa.array(hashed_folds(batch["cui"], seed)))

    own = atoms.select("aui", "cui").mapInArrow(with_fold, "aui string, cui string, fold tinyint")
    if earlier is None:
        return Assignment(own, pa.table({"cui": pa.array([], pa.string()), "fold": pa.array([], pa.int8())}))
    _check_shared(atoms, earlier)
    distance = after_test(F.col("earlier"), test_fold)
    moved = (
        own.join(earlier.select("aui", F.col("fold").alias("earlier")), "aui", "inner")
        .groupBy("cui", "fold")
        .agg(F.max_by("earlier", distance).alias("inherited"))
        .where(F.col("inherited") != F.col("fold"))
        .select("cui", "inherited")
    )
    current = own.join(moved, "cui", "left").select(
        "aui", "cui", F.coalesce("inherited", "fold").alias("fold")
    )
    # An atom that has gone may come back in a later release.
    gone = earlier.join(atoms, "aui", "left_anti").withColumn("cui", F.lit(None))
    return Assignment(current.unionByName(gone), moved.toDF("cui", "fold").toArrow())


def _check_shared(atoms: DataFrame, earlier: DataFrame) -> None:
    """The same names under new AUIs would be tested as if no model had seen them."""
    both = atoms.select("aui", F.lit(1).alias("now")).join(earlier.select("aui", "cui"), "aui", "full")
    now, before, shared = both.agg(
        F.count("now"), F.count("cui"), F.count_if(F.col("now").isNotNull() & F.col("cui").isNotNull())
    ).collect()[0]
    if shared < _LEAST_SHARED * min(now, before):
        raise InputError(
            f"--previous: only {shared:,} of {now:,} atoms are in the earlier release, so its folds cannot "
            "be inherited. Atoms are known by AUI; in a terms table, by source, code and term. "
            "Without a source column, give both tables the same file name."
        )
