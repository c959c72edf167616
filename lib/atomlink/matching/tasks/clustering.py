"""Rebuild concepts without their CUIs, as the Metathesaurus is built: by inserting one source after another.

Merges cannot run away. A source concept joins one cluster at most, so it can never bridge two; a
cluster takes one code of each source, unless another is nearly certain; and it stops at a set size.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.config import Settings
from atomlink.evaluation.clusters import cluster_metrics
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import CLUSTERS, DUPLICATES
from atomlink.lake.spark.commits import commit, read
from atomlink.lake.spark.session import partitions_for, size_shuffles
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.catalog.semantic_groups import semantic_groups
from atomlink.matching.decisions import DECISIONS, decide
from atomlink.matching.index.index import Index
from atomlink.matching.index.staged import SEARCH, release_index, staged_vectors
from atomlink.matching.matcher_store import load_matcher
from atomlink.matching.ranker import Proposals, Ranker
from atomlink.matching.rules import closure
from atomlink.matching.tasks.matched_answers import matched_answers
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.storage import Location

_UNITS_PER_TASK = 50_000
_NEARLY_CERTAIN = 0.95
_PRECISION = 0.98  # from which a join needs no review
_HOPELESS = -7.0  # A logit. Such candidates change no decision, and need not travel to the driver.


@dataclass(frozen=True)
class _Work:
    """What an executor opens for itself. Its Python workers keep that from task to task."""

    atoms: ReleaseView
    model: Location
    index: Location  # the driver's, so that a release is encoded once
    settings: Settings
    fingerprint: str

    def __hash__(self) -> int:
        return hash(self.fingerprint)


@lru_cache(1)
def _opened(work: _Work) -> tuple[ReleaseView, Ranker, Index]:
    matcher = load_matcher(work.model)
    atoms = matcher.word_model.view(replace(work.atoms))
    return (
        atoms,
        Ranker.of(work.settings, matcher),
        release_index(atoms, matcher.word_model.encoder, work.index),
    )


def build_clusters(
    spark: SparkSession,
    release: Release,
    atoms: ReleaseView,
    model: Location,
    is_unseen: Array,
    settings: Settings,
    recipe: Recipe,
) -> Manifest:
    """`is_unseen` marks the CUIs on which the result is measured."""
    matcher = load_matcher(model)
    view = matcher.word_model.view(atoms)
    with release.location.scratch("index") as index:
        with (
            (staged_vectors(view, matcher.word_model.encoder) / SEARCH).open("rb") as staged,
            index.create() as copy,
        ):
            shutil.copyfileobj(staged, copy)
        work = _Work(replace(atoms, workers=None), model, index, settings, recipe.fingerprint)
        cluster_of_unit, probability, joins = _insert_sources(
            spark, work, view, Ranker.of(settings, matcher), settings
        )
    units, cui = atoms.units, np.asarray(atoms.cui.indices)
    by_rules = closure([units], [semantic_groups([], atoms, settings, is_judged=True)[1]])
    figures = {
        name: cluster_metrics(clusters[units.concept_of], cui, is_unseen[cui])
        for name, clusters in (
            ("matcher", cluster_of_unit),
            ("source_concepts", np.arange(units.size)),
            ("rules", by_rules),
        )
    }
    duplicates = _duplicates(atoms, cluster_of_unit, probability)
    distinct, numbers = np.unique(cluster_of_unit, return_inverse=True)
    counts: dict[str, object] = {
        "clusters": len(distinct),
        "concepts": len(is_unseen),
        "tested_concepts": int(is_unseen.sum()),
    }
    counts |= figures.pop("matcher") | {
        "baselines": figures,
        "duplicates": len(duplicates),
        "likeliest_duplicates": duplicates[:10].to_pylist(),
    }
    size_shuffles(spark, len(cui))
    joins = joins.take(pc.index_in(np.arange(units.size), joins["row"]))
    assigned = spark.createDataFrame(
        pa.table(
            {
                "source_concept": atoms.source_concept.dictionary,
                "cluster": numbers,
                "status": joins["status"],
                "reason": joins["wording"],
            }
        )
    )
    frames = {
        CLUSTERS: read(spark, atoms.snapshot).join(assigned, "source_concept", "inner"),
        DUPLICATES: spark.createDataFrame(
            duplicates if len(duplicates) else [], from_arrow_schema(DUPLICATES.schema)
        ).orderBy(F.desc("score")),
    }
    return commit(
        release,
        frames,
        Manifest(recipe=recipe, input_versions={"atoms": atoms.snapshot.version}, counts=counts),
    )


def _insert_sources(
    spark: SparkSession, work: _Work, atoms: ReleaseView, ranker: Ranker, settings: Settings
) -> tuple[Array, Array, pa.Table]:
    """Each unit's cluster, named after its first unit; the probability with which it joined; and the
    decisions on the units that joined one, or nearly did.
    """
    usage, joins = atoms.usage(by_cui=False), [DECISIONS.empty_table()]
    units, source_of_unit, limit = atoms.units, atoms.sources.source_of_unit, settings.matcher.candidates
    cluster_of_unit, joined_with = np.full(units.size, NONE, np.int32), np.ones(units.size)
    for turn, source in enumerate(np.argsort(-np.bincount(source_of_unit), kind="stable")):
        rows = np.flatnonzero(source_of_unit == source)
        if turn:
            so_far = spark.sparkContext.broadcast(cluster_of_unit)
            propose = partial(_propose, work, so_far, limit)
            parts = np.array_split(rows, partitions_for(spark, len(rows), _UNITS_PER_TASK))
            proposals = Proposals.joined(
                spark.sparkContext.parallelize(parts, len(parts)).flatMap(propose).collect()
            )
            so_far.destroy()
            clusters = units.regrouped(cluster_of_unit, units.size).around(proposals.concept)
            ranking = ranker.rank(units, clusters, proposals)
            concept, probability = ranking.choices()
            joining = _admitted(concept, probability, cluster_of_unit, settings.cluster.max_size)
            answers = matched_answers(
                units,
                clusters,
                ranking,
                joining,
                concept[joining],
                confidence=ranker.calibration.confidence_of(probability[joining], True),
                is_calibrated=np.full(len(joining), ranker.calibration.has_reached(_PRECISION)),
            )
            joins.append(decide(answers, _PRECISION, usage))
            joining = joining[~joins[-1]["is_near_miss"].to_numpy()]
            cluster_of_unit[joining], joined_with[joining] = concept[joining], probability[joining]
        alone = rows[cluster_of_unit[rows] == NONE]
        cluster_of_unit[alone] = alone
    return cluster_of_unit, joined_with, pa.concat_tables(joins)


def _propose(
    work: _Work, cluster_of_unit: "Broadcast[Array]", limit: int, rows: Array
) -> Iterator[Proposals]:
    """On an executor: candidates for some units, among the clusters so far."""
    atoms, ranker, index = _opened(work)
    clusters = atoms.units.regrouped(cluster_of_unit.value, atoms.units.size)
    for found in ranker.propose(atoms.units, rows, clusters, index, limit):
        yield found.take(found.logit > _HOPELESS)


def _admitted(concept: Array, probability: Array, cluster_of_unit: Array, max_size: int) -> Array:
    asking = np.flatnonzero(concept != NONE)
    turn = ranks_by(concept[asking], probability[asking])
    sizes = np.bincount(cluster_of_unit[cluster_of_unit != NONE], minlength=len(concept))
    return asking[
        ((turn == 0) | (probability[asking] >= _NEARLY_CERTAIN)) & (sizes[concept[asking]] + turn < max_size)
    ]


def _duplicates(atoms: ReleaseView, cluster_of_unit: Array, probability: Array) -> pa.Table:
    """Pairs of CUIs that the matcher has put in one cluster, the likeliest first."""
    cui, cuis, is_split = atoms.sources.concept_of_unit, atoms.cui.dictionary, atoms.sources.is_split
    # Where the editors have split a source concept, they have seen that its concepts are alike.
    units = np.flatnonzero((cui != cui[cluster_of_unit]) & ~is_split & ~is_split[cluster_of_unit])
    units = units[np.argsort(-probability[units], kind="stable")]
    ends = np.stack([cluster_of_unit[units], units])
    low, high = np.sort(cui[ends], axis=0).astype(np.int64)
    ends = ends[:, np.sort(np.unique(low * len(cuis) + high, return_index=True)[1])]
    names = [atoms.names.texts.take(atoms.units.label_rows[end]) for end in ends]
    return pa.table(
        [*(cuis.take(cui[end]) for end in ends), probability[ends[1]].round(6), *names],
        schema=DUPLICATES.schema,
    )
