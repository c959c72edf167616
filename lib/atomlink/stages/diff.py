"""What changed from one release to the next. Atoms are followed by their AUI."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.lake.release import Snapshot
from atomlink.lake.spark.commits import read, scratch
from atomlink.lake.spark.session import size_shuffles
from atomlink.results import Diff

_MANY_ATOMS, _MANY_EDGES = 0.2, 0.5
_CHANGES = ("added", "removed", "moved")


def differences(spark: SparkSession, old: Snapshot, new: Snapshot, retired: Snapshot) -> Diff:
    size_shuffles(spark, new.manifest.counts["atoms"])
    before, after = (
        read(spark, side).select("aui", F.col("cui").alias(name), F.col("source").alias(f"{name}_source"))
        for side, name in ((old, "old"), (new, "new"))
    )
    with scratch() as keep:
        atoms = keep(before.join(after, "aui", "full"))
        tests = (F.col("old").isNull(), F.col("new").isNull(), F.col("old") != F.col("new"))
        changed = atoms.groupBy(F.coalesce("new_source", "old_source").alias("source")).agg(
            *(F.count_if(test).alias(name) for name, test in zip(_CHANGES, tests, strict=True))
        )
        sources = {
            row["source"]: {
                f"{name}_{what}": side.manifest.counts["sources"].get(row["source"], {}).get(what, 0)
                for what in ("atoms", "edges")
                for side, name in ((old, "old"), (new, "new"))
            }
            | {change: row[change] for change in _CHANGES}
            for row in sorted(changed.collect())
        }
        concepts = _concepts(atoms, read(spark, retired))
    totals = {change: sum(source[change] for source in sources.values()) for change in _CHANGES}
    notes = [note for name, source in sources.items() if (note := _warning(name, source))]
    return {"atoms": totals, "concepts": concepts, "sources": sources, "notes": notes}


def _concepts(atoms: DataFrame, retired: DataFrame) -> dict[str, int]:
    """Where MRCUI is silent on a CUI that has gone, it was merged if its atoms stayed together.

    If none stayed, it was retired; or in a release with an MRCUI, it lives on with atoms that we filter out.
    """
    earlier = (
        atoms.where(F.col("old").isNotNull())
        .groupBy(F.col("old").alias("cui"))
        .agg(F.count_distinct("new").alias("heirs"))
    )
    later = (
        atoms.where(F.col("new").isNotNull())
        .select(F.col("new").alias("cui"), F.lit(True).alias("is_current"))
        .distinct()
    )
    stated = retired.groupBy("cui").agg(F.bool_or(F.col("relation") == "SY").alias("is_merged"))
    is_gone, is_merged = F.col("is_current").isNull(), F.coalesce("is_merged", F.col("heirs") == 1)
    is_filtered = F.col("is_merged").isNull() & (F.col("heirs") == 0) & F.lit(not retired.isEmpty())
    counts = (
        earlier.join(later, "cui", "full")
        .join(stated, "cui", "left")
        .agg(
            F.count_if(F.col("heirs").isNull()).alias("new"),
            F.count_if(is_gone & is_merged).alias("merged"),
            F.count_if(F.col("heirs") > 1).alias("split"),
            F.count_if(is_gone & ~is_merged & ~is_filtered).alias("retired"),
            F.count_if(is_gone & is_filtered).alias("filtered_out"),
        )
    )
    return counts.collect()[0].asDict()


def _warning(name: str, source: dict[str, int]) -> str:
    losses = []
    if source["removed"] > _MANY_ATOMS * source["old_atoms"]:
        losses.append(f"{source['removed']:,} of its {source['old_atoms']:,} atoms")
    if source["new_atoms"] and source["new_edges"] < (1 - _MANY_EDGES) * source["old_edges"]:
        extent = "most of its hierarchy" if source["new_edges"] else "its hierarchy"
        losses.append(f"{extent} ({source['old_edges']:,} edges, now {source['new_edges']:,})")
    return f"{name} has lost {' and '.join(losses)}." if losses else ""
