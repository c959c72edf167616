"""Context words of each source concept, in order of priority. Nothing here sees a CUI."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def source_concepts(encoded: DataFrame, max_words: int) -> DataFrame:
    """Each one's `title` (its preferred name) and `synonyms` (the words of all its names).

    Its `context_id` is the id of its first atom.
    """
    names = F.sort_array(F.collect_list(F.struct(~F.col("preferred"), "atom_id", "words")))
    concepts = encoded.groupBy("source_concept", "source").agg(
        F.min("atom_id").alias("context_id"), names.alias("names")
    )
    return concepts.select(
        "source_concept",
        "source",
        "context_id",
        F.slice(F.col("names")[0]["words"], 1, max_words).alias("title"),
        _first_distinct(F.col("names.words"), max_words).alias("synonyms"),
    )


def numbered_edges(edges: DataFrame, concepts: DataFrame) -> DataFrame:
    """Edges between context ids, which are far cheaper to shuffle than names."""
    ids = concepts.select("source_concept", "context_id")
    for end in ("child", "parent"):
        edges = edges.join(ids.toDF(end, f"{end}_id"), end, "inner")
    return edges.select("source", "child_id", "parent_id")


def hierarchy_words(edges: DataFrame, concepts: DataFrame, max_words: int) -> DataFrame:
    """The words of the parents and then the children: of their titles, and of all their names."""
    upward = edges.select(
        F.col("child_id").alias("context_id"),
        F.lit(False).alias("is_child"),
        F.col("parent_id").alias("neighbour"),
    )
    downward = edges.select("parent_id", F.lit(True), "child_id")
    words = concepts.select(F.col("context_id").alias("neighbour"), "title", "synonyms")
    neighbours = F.sort_array(F.collect_list(F.struct("is_child", "neighbour", "title", "synonyms")))
    return (
        upward.union(downward)
        .join(words, "neighbour", "inner")
        .groupBy("context_id")
        .agg(neighbours.alias("neighbours"))
        .select(
            "context_id",
            _first_distinct(F.col("neighbours.title"), max_words).alias("hierarchy"),
            _first_distinct(F.col("neighbours.synonyms"), max_words).alias("hierarchy_synonyms"),
        )
    )


def _first_distinct(names: Column, max_words: int) -> Column:
    return F.slice(F.array_distinct(F.flatten(names)), 1, max_words)
