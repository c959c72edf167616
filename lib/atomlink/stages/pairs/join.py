"""The exact Jaccard self-join: Spark partitions the inverted index, and the kernel verifies."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import numpy as np
from pyspark import RDD

from atomlink.numeric.arrays import Array, ranks_within, run_offsets, slices_of_weight
from atomlink.numeric.hashing import Purpose, atom_hashes, salt
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.join_kernel import Matches, Postings, matches
from atomlink.stages.pairs.token_sets import TokenSets

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Tiling:
    """How work is cut. It bounds a task's time and memory, and never changes the result."""

    block_entries: int = 8192
    task_entries: int = 1_000_000
    task_comparisons: int = 600_000_000


def as_fraction(threshold: float) -> Fraction:
    """0.6 as exactly 3/5, so that the kernel compares in integers."""
    return max(Fraction(threshold).limit_denominator(1_000_000), Fraction(1, 1_000_000))


class JaccardJoin:
    """All pairs of atoms from different concepts whose Jaccard index reaches `threshold`."""

    def __init__(self, sets: "RDD[TokenSets]", threshold: Fraction, tiling: Tiling | None = None) -> None:
        tiling = tiling or Tiling()
        lengths = sets.map(lambda block: np.bincount(_prefixes(block, threshold)[1])).fold(
            np.zeros(0, np.int64), _add
        )
        cuts = np.maximum(1, -(-lengths // tiling.block_entries))
        self.threshold = threshold
        self.comparisons = int((lengths * (lengths - 1) // 2).sum())
        # A list with one entry matches nothing, so it is not sent at all.
        cuts[lengths < 2] = 0
        cores = sets.context.defaultParallelism
        tasks = max((lengths * cuts).sum() / tiling.task_entries, self.comparisons / tiling.task_comparisons)
        partitions = cores * max(1, min(int(np.ceil(tasks / cores)), 4096))
        shared_cuts = sets.context.broadcast(cuts.astype(np.int32))
        addressed = sets.flatMap(lambda block: _post(block, threshold, shared_cuts.value, partitions, tiling))
        self._postings = blocks.exchange(addressed, partitions)

    def per_task(self, consume: Callable[[Iterator[Matches]], Iterable[_Result]]) -> "RDD[_Result]":
        """Hand each task's matches to `consume`. Later calls reuse the first one's shuffle."""
        threshold = self.threshold
        return self._postings.flatMap(lambda postings: consume(matches(postings, threshold)))

    def levels(self) -> Counter[float]:
        """The number of pairs at each Jaccard index."""
        return sum(self.per_task(_count_levels).collect(), Counter())


def _prefixes(sets: TokenSets, threshold: Fraction) -> tuple[Array, Array, Array]:
    """The row, token and `rest` of each prefix token: all but a set's last `threshold * size - 1`."""
    lengths = sets.tokens.lengths
    least_shared = -(-sets.size.astype(np.int64) * threshold.numerator // threshold.denominator)
    prefix = np.clip(lengths - least_shared + 1, 0, lengths)
    rows, positions = np.repeat(np.arange(len(prefix)), prefix), ranks_within(prefix)
    return rows, sets.tokens.values[sets.tokens.offsets[rows] + positions], lengths[rows] - positions


def _post(
    sets: TokenSets, threshold: Fraction, cuts: Array, partitions: int, tiling: Tiling
) -> Iterator[tuple[int, Postings]]:
    """Address each prefix token's entry to its tiles.

    A list cut into n blocks has a tile for each pair of blocks, and an entry goes to n of them.
    Tiles are dealt round the partitions in turn, which spreads even one huge list evenly.
    """
    all_rows, all_tokens, all_rests = _prefixes(sets, threshold)
    hashes = (atom_hashes(sets.atom, salt(0, Purpose.ATOM_ORDER)) >> np.uint64(1)).astype(np.int64)
    for part in slices_of_weight(cuts[all_tokens], tiling.task_entries):
        copies = cuts[all_tokens[part]]
        rows, token, rest = (np.repeat(column[part], copies) for column in (all_rows, all_tokens, all_rests))
        own, other = hashes[rows] % cuts[token], ranks_within(copies)
        low, high = np.minimum(own, other), np.maximum(own, other)
        tile = high * (high + 1) // 2 + low
        side = np.where(own == other, 2, own > other).astype(np.int8)
        for partition, entries in blocks.rows_by_partition((token + tile) % partitions):
            of = rows[entries]
            yield (
                partition,
                Postings(
                    tile=token[entries].astype(np.int64) << 32 | tile[entries],
                    side=side[entries],
                    rest=rest[entries].astype(np.int32),
                    atom=sets.atom[of],
                    concept=sets.concept[of],
                    size=sets.size[of],
                    tokens=sets.tokens.take(of),
                ),
            )


def _add(left: Array, right: Array) -> Array:
    size = max(len(left), len(right))
    return np.pad(left, (0, size - len(left))) + np.pad(right, (0, size - len(right)))


def _count_levels(batches: Iterator[Matches]) -> list[Counter[float]]:
    levels: Counter[float] = Counter()
    for batch in batches:
        # Matches come in long runs of one level, so counting runs is far quicker than sorting.
        bounds = run_offsets(batch.jaccard)
        distinct, level_of_run = np.unique(batch.jaccard[bounds[:-1]], return_inverse=True)
        counts = np.bincount(level_of_run, np.diff(bounds)).astype(np.int64)
        levels.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    return [levels]
