"""Folds: by concept, so that a test sees new concepts, or by pair, as Yip has them."""

from dataclasses import dataclass

import numpy as np
from pyspark import RDD
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from atomlink.arrays import Array
from atomlink.config import FOLDS, PairSettings
from atomlink.pairs import blocks
from atomlink.pairs.hashing import Purpose, pair_hashes, salt
from atomlink.pairs.positives import positives_per_concept
from atomlink.pairs.table import Pairs
from atomlink.pairs.token_sets import TokenSets, concept_key

_FOLD_BITS = (1 << 32) - 1


@dataclass(frozen=True)
class Pool:
    """Atoms that are paired among themselves: one fold's, or all when folds go by pair."""

    fold: int | None
    concept_sizes: Array
    concepts_of_size: Array
    positives: int

    @property
    def atoms(self) -> int:
        return int(self.concept_sizes @ self.concepts_of_size)

    def select(self, sets: "RDD[TokenSets]") -> "RDD[TokenSets]":
        if (fold := self.fold) is None:
            return sets
        return sets.map(
            lambda block: blocks.take(block, np.flatnonzero((block.concept & _FOLD_BITS) % FOLDS == fold))
        )

    def assign_folds(self, pairs: "RDD[Pairs]", seed: int) -> "RDD[Pairs]":
        fold = self.fold

        def assign(block: Pairs) -> Pairs:
            if fold is not None:
                return block._replace(fold=np.full_like(block.fold, fold))
            hashes = pair_hashes(block.left, block.right, salt(seed, Purpose.FOLD))
            return block._replace(fold=(hashes % FOLDS).astype(np.int8))

        return pairs.map(assign)


def pools(atoms: DataFrame, settings: PairSettings, seed: int) -> list[Pool]:
    concepts = atoms.groupBy(concept_key(seed).alias("key")).agg(F.count("*").alias("size"))
    fold = (
        F.col("key").bitwiseAND(_FOLD_BITS) % FOLDS
        if settings.folds_by == "concept"
        else F.lit(None).cast("int")
    )
    census = concepts.groupBy(fold.alias("fold"), "size").count().collect()
    found = []
    for name in sorted({row["fold"] for row in census}):
        sizes, counts = np.array([(row["size"], row["count"]) for row in census if row["fold"] == name]).T
        positives = positives_per_concept(sizes, settings.max_positives_per_concept) @ counts
        found.append(Pool(name, sizes, counts, int(positives)))
    return found
