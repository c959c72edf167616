"""Folds: by concept, so that a test sees new concepts, or by pair, as Yip has them."""

from collections import Counter
from dataclasses import dataclass
from operator import add

import numpy as np
from pyspark import RDD

from atomlink.config import PairSettings
from atomlink.folds import fold_of
from atomlink.numeric.hashing import Purpose, pair_hashes, salt
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.pair_rows import Pairs
from atomlink.stages.pairs.positives import positives_per_concept
from atomlink.stages.pairs.token_sets import TokenSets


@dataclass(frozen=True)
class Pool:
    """Atoms that are paired among themselves: one fold's, or all when folds go by pair."""

    fold: int | None
    atoms: int
    concepts: int
    positives: int

    def select(self, sets: "RDD[TokenSets]") -> "RDD[TokenSets]":
        if (fold := self.fold) is None:
            return sets
        return sets.map(lambda block: blocks.take(block, np.flatnonzero(fold_of(block.concept) == fold)))

    def assign_folds(self, pairs: "RDD[Pairs]", seed: int) -> "RDD[Pairs]":
        fold = self.fold

        def assign(block: Pairs) -> Pairs:
            if fold is not None:
                return block._replace(fold=np.full_like(block.fold, fold))
            hashes = pair_hashes(block.left, block.right, salt(seed, Purpose.FOLD))
            return block._replace(fold=fold_of(hashes))

        return pairs.map(assign)


def pools_of(concepts: "RDD[TokenSets]", settings: PairSettings) -> list[Pool]:
    """From blocks of whole concepts."""
    by_concept = settings.folds_by == "concept"

    def census(block: TokenSets) -> Counter[tuple[int, int]]:
        keys, sizes = np.unique(block.concept, return_counts=True)
        return Counter(zip((fold_of(keys) * by_concept).tolist(), sizes.tolist(), strict=True))

    counted = concepts.map(census).fold(Counter(), add)
    found = []
    for fold in sorted({fold for fold, _ in counted}):
        sizes, counts = np.array([(size, count) for (of, size), count in counted.items() if of == fold]).T
        positives = positives_per_concept(sizes, settings.max_positives_per_concept) @ counts
        found.append(
            Pool(fold if by_concept else None, int(sizes @ counts), int(counts.sum()), int(positives))
        )
    return found
