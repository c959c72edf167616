"""Semantic groups: a concept's ancestor at the first level below its source's root that branches."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from atomlink.numeric.arrays import Array, Ragged


def semantic_groups(edges: DataFrame, tops: DataFrame, concepts: DataFrame) -> DataFrame:
    """`context_id` and the words of its `group`, for concepts that have such an ancestor.

    One task walks each source's hierarchy, as integers: level by level in Spark, a deep taxonomy
    would need dozens of shuffles.
    """
    top_ids = tops.join(concepts.select("source_concept", "context_id"), "source_concept", "inner")
    under_root = top_ids.select("source", "context_id", F.lit(-1))
    ancestors = (
        edges.union(under_root)
        .groupBy("source")
        .applyInArrow(_groups_of_source, "context_id int, group_id int")
    )
    titles = concepts.select(F.col("context_id").alias("group_id"), F.col("title").alias("group"))
    return ancestors.join(titles, "group_id", "inner").select("context_id", "group")


def _groups_of_source(edges: pa.Table) -> pa.Table:
    nodes, groups = find_groups(edges["child_id"].to_numpy(), edges["parent_id"].to_numpy())
    return pa.table({"context_id": nodes, "group_id": groups})


def find_groups(child: Array, parent: Array) -> tuple[Array, Array]:
    """Nodes and their groups. A parent of -1 is the root; without one, parentless nodes are tops.

    Under several groups, a node takes the nearest, and then the one with the smallest id.
    """
    nodes, ends = np.unique(np.concatenate(([-1], child, parent)).astype(np.int32), return_inverse=True)
    child, parent = np.split(ends[1:], 2)
    children = Ragged.grouping(parent, child, len(nodes))
    level = np.unique(child[parent == 0]) if (parent == 0).any() else np.setdiff1d(parent, child)
    reached = np.zeros(len(nodes), bool)
    while len(level) == 1:
        reached[level] = True
        level = np.unique(children.take(level).values)
        level = level[~reached[level]]
    group = np.full(len(nodes), -1)
    group[level], reached[level] = level, True
    while len(level):
        level = level[np.argsort(group[level], kind="stable")]
        below = children.take(level)
        is_new = ~reached[below.values]
        inherited = np.repeat(group[level], below.lengths)[is_new]
        level, first = np.unique(below.values[is_new], return_index=True)
        group[level], reached[level] = inherited[first], True
    return nodes[group >= 0], nodes[group[group >= 0]]
