"""The pairs stage."""

from typing import Any

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.config import PairSettings
from atomlink.errors import InputError
from atomlink.lake.commits import commit, read, scratch
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import EDGES, PAIRS
from atomlink.lake.session import partitions_for, size_shuffles
from atomlink.pairs import folds, limits, table
from atomlink.pairs.mixed import mixed
from atomlink.pairs.positives import positives
from atomlink.pairs.token_sets import TokenSets, token_sets
from atomlink.pairs.top_jaccard import top_jaccard

_ATOMS_PER_TASK = 500_000
_NEGATIVES_PER_TASK = 10_000_000


def build_pairs(
    spark: SparkSession, release: Release, stored: Snapshot, settings: PairSettings, seed: int, recipe: Recipe
) -> Manifest:
    ingested = stored.manifest.counts
    size_shuffles(spark, ingested["atoms"])
    atoms = read(spark, stored)
    pools = folds.pools(atoms, settings, seed)
    if sum(pool.concepts_of_size.sum() for pool in pools) != ingested["concepts"]:
        raise InputError(f"Two CUIs have the same 64-bit hash under seed={seed}. Choose another seed.")
    limits.check_positives(atoms, pools, settings)
    if settings.negatives == "mixed":
        atoms = _with_parents(atoms, read(spark, release.companion(stored, EDGES)))
    with scratch() as keep:
        sets = token_sets(atoms, seed, keep)
        limits.check_negatives(sets, pools, settings)
        made = [_pair_up(spark, pool, pool.select(sets), settings, seed) for pool in pools if pool.positives]
        pairs = spark.sparkContext.union([pairs for pairs, _ in made])
        files = table.shuffled(pairs, sum(count for _, count in made), seed)
        counts = table.count(files)
        if "yip_2019aa" in ingested:
            counts["yip_2019aa"] = ingested["yip_2019aa"]
        manifest = Manifest(
            recipe=recipe,
            input_versions={"atoms": stored.version},
            counts=counts,
            notes=_notes(counts, settings),
        )
        return commit(release, {PAIRS: table.to_frame(spark, files, seed)}, manifest)


def _with_parents(atoms: DataFrame, edges: DataFrame) -> DataFrame:
    parents = edges.groupBy(F.col("child").alias("source_concept")).agg(
        F.sort_array(F.collect_set(F.xxhash64("parent"))).alias("parents")
    )
    return atoms.join(parents, "source_concept", "left")


def _pair_up(
    spark: SparkSession, pool: folds.Pool, sets: "RDD[TokenSets]", settings: PairSettings, seed: int
) -> tuple["RDD[table.Pairs]", int]:
    """One pool's pairs, and about how many they are."""
    synonyms = positives(
        sets, settings.max_positives_per_concept, seed, partitions_for(spark, pool.atoms, _ATOMS_PER_TASK)
    )
    if settings.negatives == "top_jaccard":
        negatives, count = top_jaccard(sets, pool.positives, settings, seed)
    else:
        count = min(settings.ratio * pool.positives, pool.atoms**2 // 2)
        negatives = mixed(sets, settings, seed, partitions_for(spark, count, _NEGATIVES_PER_TASK))
    return pool.assign_folds(synonyms.union(negatives), seed), pool.positives + count


def _notes(counts: dict[str, Any], settings: PairSettings) -> list[str]:
    if counts["negatives"] >= settings.ratio * counts["positives"]:
        return []
    return [
        f"There are only {counts['negatives']:,} negatives, short of {settings.ratio} for each positive. "
        "The table keeps every positive; training and evaluation sample them down to the ratio."
    ]
