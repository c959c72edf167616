"""Yip's negatives: the most similar cross-concept pairs, up to a quota.

Pairs rank by falling Jaccard index, then by a seeded hash. Nothing is sorted: counting finds the
level and the hash at which the quota is met, and only then are pairs emitted.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import sqrt

import numpy as np
from pyspark import RDD

from atomlink.config import PairSettings
from atomlink.errors import InputError
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import Purpose, pair_hashes, salt
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.join import JaccardJoin, Tiling, as_fraction
from atomlink.stages.pairs.join_kernel import Matches
from atomlink.stages.pairs.pair_rows import BATCH_PAIRS, Kind, Pairs
from atomlink.stages.pairs.token_sets import TokenSets

# Templated names pile up at simple fractions, so the search stops on each before it goes lower.
_LADDER = [Fraction(step) for step in ("1", "4/5", "7/10", "2/3", "3/5", "1/2", "2/5", "1/3", "1/4", "1/5")]
_HASHES = 1 << 64


@dataclass(frozen=True)
class _Cut:
    """The pair at `rank`, from 1, among the `ties` pairs of one level."""

    level: float
    rank: int
    ties: int

    def band(self, deviations: float) -> tuple[int, int]:
        """Hashes are uniform, so that pair's hash lies near `rank / ties` of the way up."""
        margin = deviations * (sqrt(min(self.rank, self.ties - self.rank)) + 1)
        low, high = (int((self.rank + offset) / self.ties * _HASHES) for offset in (-margin, margin))
        return max(low, 0), min(high, _HASHES - 1)


def top_jaccard(
    sets: "RDD[TokenSets]", positives: int, settings: PairSettings, seed: int, tiling: Tiling | None = None
) -> tuple["RDD[Pairs]", int]:
    """The `ratio * positives` best pairs, or all that there are; and their number."""
    quota = settings.ratio * positives
    join, levels = _descend(sets, quota, settings, tiling)
    ties = salt(seed, Purpose.TIE)
    count = min(quota, levels.total())
    # One cut for each whole ratio, so that a smaller ratio can be read from the same table.
    cuts = [_cut_at(rank, levels) for rank in range(positives, count + 1, positives)]
    last_hashes = _hashes_at(cuts, join, ties)
    cut_levels = np.array([cut.level for cut in cuts])

    def emit(batches: Iterator[Matches]) -> Iterator[Pairs]:
        held: list[Pairs] = []
        for batch in batches:
            hashes = pair_hashes(batch.left, batch.right, ties)
            ratio = _min_ratios(batch.jaccard, hashes, cut_levels, last_hashes)
            rows = np.flatnonzero(ratio <= settings.ratio)
            held.append(Pairs.of(*blocks.take(batch, rows), Kind.TOP_JACCARD, ratio[rows]))
            if sum(len(pairs.left) for pairs in held) >= BATCH_PAIRS:
                yield blocks.concatenate(held)
                held = []
        if held:
            yield blocks.concatenate(held)

    return join.per_task(emit), count


def _descend(
    sets: "RDD[TokenSets]", quota: int, settings: PairSettings, tiling: Tiling | None
) -> tuple[JaccardJoin, Counter[float]]:
    """Lower the threshold until the quota is met."""
    floor = as_fraction(settings.min_jaccard)
    for threshold in (*(step for step in _LADDER if step > floor), floor):
        join = JaccardJoin(sets, threshold, tiling)
        if join.comparisons > settings.max_comparisons:
            raise InputError(
                f"Finding {quota:,} negatives means joining at a Jaccard index of {float(threshold):.2f}, "
                f"about {join.comparisons:,} comparisons. Raise pairs.min_jaccard, lower pairs.ratio, "
                f"or raise pairs.max_comparisons (now {settings.max_comparisons:,})."
            )
        levels = join.levels()
        if levels.total() >= quota:
            break
    return join, levels


def _cut_at(rank: int, levels: Counter[float]) -> _Cut:
    for level in sorted(levels, reverse=True):
        if rank <= levels[level]:
            return _Cut(level, rank, levels[level])
        rank -= levels[level]
    raise ValueError("the rank lies past the last pair")


def _hashes_at(cuts: list[_Cut], join: JaccardJoin, ties: np.uint64, deviations: float = 6) -> Array:
    """The hash of the pair at each cut. Only a narrow band of hashes around it reaches the driver."""
    if not cuts:
        return np.zeros(0, np.uint64)
    bands = np.array([cut.band(deviations) for cut in cuts], np.uint64)
    levels = np.array([cut.level for cut in cuts])

    def survey(batches: Iterator[Matches]) -> Iterator[tuple[Array, list[Array]]]:
        below = np.zeros(len(levels), np.int64)
        inside = [[np.zeros(0, np.uint64)] for _ in levels]
        for batch in batches:
            hashes = pair_hashes(batch.left, batch.right, ties)
            for level in np.unique(levels):
                at_level = np.flatnonzero(levels == level)
                tied = np.sort(hashes[(batch.jaccard == level) & (hashes <= bands[at_level, 1].max())])
                for index in at_level:
                    low = tied.searchsorted(bands[index, 0])
                    high = tied.searchsorted(bands[index, 1], "right")
                    below[index] += low
                    inside[index].append(tied[low:high].copy())
        yield below, [np.concatenate(parts) for parts in inside]

    surveys = join.per_task(survey).collect()
    found = np.zeros(len(cuts), np.uint64)
    for index, cut in enumerate(cuts):
        band = np.sort(np.concatenate([inside[index] for _, inside in surveys]))
        place = cut.rank - 1 - sum(below[index] for below, _ in surveys)
        if not 0 <= place < len(band):
            return _hashes_at(cuts, join, ties, deviations * 4)
        found[index] = band[place]
    return found


@kernel
def _min_ratios(jaccard: Array, hashes: Array, cut_levels: Array, last_hashes: Array) -> Array:
    """One more than the number of cuts that rank before each pair."""
    ratios = np.empty(len(jaccard), np.int32)
    for pair in range(len(jaccard)):
        # From the last cut back, since most pairs of a large level miss them all.
        cut = len(cut_levels)
        while cut and (-jaccard[pair], hashes[pair]) <= (-cut_levels[cut - 1], last_hashes[cut - 1]):
            cut -= 1
        ratios[pair] = cut + 1
    return ratios
