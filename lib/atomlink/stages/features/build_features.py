"""The features stage."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.config import FeatureSettings
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import EDGES, FEATURES, TOPS, VOCABULARY
from atomlink.lake.spark.commits import commit, read, scratch
from atomlink.lake.spark.session import size_shuffles
from atomlink.stages.features.context_words import hierarchy_words, numbered_edges, source_concepts
from atomlink.stages.features.groups import semantic_groups
from atomlink.stages.features.vocabulary import build_vocabulary, encode, words_by_id
from atomlink.text.tokens import TOKENIZERS

_NO_WORDS = "cast(array() as array<int>)"


def build_features(
    spark: SparkSession, release: Release, stored: Snapshot, settings: FeatureSettings, recipe: Recipe
) -> Manifest:
    size_shuffles(spark, stored.manifest.counts["atoms"])
    atoms = read(spark, stored).drop("cui")  # The CUI is the label: no feature may come through it.
    edges, tops = (read(spark, release.companion(stored, table)) for table in (EDGES, TOPS))
    tokenize = TOKENIZERS[stored.manifest.recipe.settings["tokenizer"]]
    group_words = {source: tokenize(group) for source, group in settings.source_groups.items()}
    with scratch() as keep:
        vocabulary = build_vocabulary(atoms, {word for words in group_words.values() for word in words}, keep)
        words = words_by_id(vocabulary)
        encoded = keep(encode(atoms, words))
        concepts = keep(source_concepts(encoded, settings.context_words))
        links = keep(numbered_edges(edges, concepts))
        contexts = keep(
            concepts.join(hierarchy_words(links, concepts, settings.context_words), "context_id", "left")
            .join(semantic_groups(links, tops, concepts), "context_id", "left")
            .select(
                "source_concept",
                "source",
                "context_id",
                "synonyms",
                *(
                    F.coalesce(bag, F.expr(_NO_WORDS)).alias(bag)
                    for bag in ("hierarchy", "hierarchy_synonyms")
                ),
                F.coalesce("group", *_groups_of_sources(group_words, words), F.expr(_NO_WORDS)).alias(
                    "group"
                ),
            )
        )
        names = encoded.select(
            "atom_id", "source_concept", F.slice("words", 1, settings.name_words).alias("name")
        )
        # Vectors are trained in row order, so the order must not depend on the cluster.
        features = (
            names.join(contexts.hint("shuffle_hash"), "source_concept", "inner")
            .repartitionByRange("context_id")
            .sortWithinPartitions("atom_id")
        )
        counts = {"atoms": stored.manifest.counts["atoms"], "words": len(words)} | _coverage(contexts)
        manifest = Manifest(recipe=recipe, input_versions={"atoms": stored.version}, counts=counts)
        return commit(release, {FEATURES: features, VOCABULARY: vocabulary}, manifest)


def _groups_of_sources(group_words: dict[str, list[str]], words: pa.Array) -> list[Column]:
    return [
        F.when(F.col("source") == source, F.lit(pc.index_in(pa.array(group), words).to_pylist()))
        for source, group in group_words.items()
        if group
    ]


def _coverage(contexts: DataFrame) -> dict[str, Any]:
    """How many source concepts have each kind of context, in all and by source."""
    measures = {
        "source_concepts": F.count("*"),
        "with_hierarchy": F.count_if(F.size("hierarchy") > 0),
        "with_group": F.count_if(F.size("group") > 0),
    }
    rows = (
        contexts.groupBy("source").agg(*(column.alias(name) for name, column in measures.items())).collect()
    )
    by_source = {row["source"]: {name: row[name] for name in measures} for row in sorted(rows)}
    return {name: sum(row[name] for row in rows) for name in measures} | {"sources": by_source}
