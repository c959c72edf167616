"""The pairs stage."""

from typing import Any

from pyspark import RDD
from pyspark.sql import SparkSession

from atomlink.config import PairSettings
from atomlink.errors import InputError
from atomlink.folds import FoldLineage
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import EDGES, FOLD_ASSIGNMENTS, PAIRS
from atomlink.lake.spark.commits import commit, read, scratch
from atomlink.lake.spark.session import partitions_for, size_shuffles
from atomlink.stages.pairs import pair_rows, size_limits
from atomlink.stages.pairs.inheritance import assign_folds
from atomlink.stages.pairs.mixed import mixed
from atomlink.stages.pairs.pools import Pool, pools_of
from atomlink.stages.pairs.positives import by_concept, positives
from atomlink.stages.pairs.token_sets import token_sets
from atomlink.stages.pairs.top_jaccard import top_jaccard

_ATOMS_PER_TASK = 500_000
_LEAST_PER_TASK, _NEGATIVES_PER_TASK = 250_000, 10_000_000


def build_pairs(
    spark: SparkSession,
    release: Release,
    stored: Snapshot,
    settings: PairSettings,
    seed: int,
    recipe: Recipe,
    lineage: FoldLineage | None,
) -> Manifest:
    ingested, edges = stored.manifest.counts, release.companion(stored, EDGES)
    size_shuffles(spark, ingested["atoms"])

    def pair_up(pool: Pool) -> tuple["RDD[pair_rows.Pairs]", int]:
        """One pool's pairs, and about how many they are."""
        synonyms = positives(pool.select(concepts), settings.max_positives_per_concept, seed)
        if settings.negatives == "top_jaccard":
            negatives, count = top_jaccard(pool.select(sets), pool.positives, settings, seed)
        else:
            count = min(settings.ratio * pool.positives, pool.atoms**2 // 2)
            # Each task indexes its whole pool, so more of them pay only where cores would idle.
            spare = min(spark.sparkContext.defaultParallelism // len(pools), count // _LEAST_PER_TASK)
            tasks = max(spare, -(-count // _NEGATIVES_PER_TASK))
            negatives = mixed(pool.select(sets), edges, settings, seed, tasks)
        return pool.assign_folds(synonyms.union(negatives), seed), pool.positives + count

    with scratch() as keep:
        frames, moved = {}, None
        if settings.folds_by == "concept":
            earlier = read(spark, lineage.folds) if lineage else None
            assignment = assign_folds(read(spark, stored), earlier, lineage.test_fold if lineage else 0, seed)
            frames[FOLD_ASSIGNMENTS], moved = assignment.frame, assignment.moved
        sets = token_sets(spark.sparkContext, stored, seed, keep, moved=moved)
        concepts = by_concept(sets, partitions_for(spark, ingested["atoms"], _ATOMS_PER_TASK))
        pools = pools_of(concepts, settings)
        if sum(pool.concepts for pool in pools) != ingested["concepts"]:
            raise InputError(f"Two CUIs have the same 64-bit hash under seed={seed}. Choose another seed.")
        size_limits.check_positives(read(spark, stored), pools, settings)
        size_limits.check_negatives(sets, pools, settings)
        pairs, expected = zip(*(pair_up(pool) for pool in pools if pool.positives), strict=True)
        files = pair_rows.shuffled(spark.sparkContext.union(list(pairs)), sum(expected), seed)
        counts = pair_rows.count(files)
        if "yip_2019aa" in ingested:
            counts["yip_2019aa"] = ingested["yip_2019aa"]
        if lineage and moved is not None:
            counts["heritage"] = lineage.record() | {"moved_concepts": len(moved)}
        notes = _notes(counts, settings)
        manifest = Manifest(
            recipe=recipe, input_versions={"atoms": stored.version}, counts=counts, notes=notes
        )
        return commit(release, frames | {PAIRS: pair_rows.to_frame(spark, files, seed)}, manifest)


def _notes(counts: dict[str, Any], settings: PairSettings) -> list[str]:
    if counts["negatives"] >= settings.ratio * counts["positives"]:
        return []
    return [
        f"There are only {counts['negatives']:,} negatives, short of {settings.ratio} for each positive. "
        "The table keeps every positive; training and evaluation sample them down to the ratio."
    ]
