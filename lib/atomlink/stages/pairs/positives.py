"""Positives: pairs of atoms within one concept."""

from collections.abc import Iterator

import numpy as np
from pyspark import RDD

from atomlink.config import FOLDS
from atomlink.numeric.arrays import Array, ranks_within, run_offsets, slices_of_weight
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import Purpose, atom_hashes, salt
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.pair_rows import BATCH_PAIRS, Kind, Pairs
from atomlink.stages.pairs.token_sets import TokenSets, jaccards


def positives_per_concept(atoms: Array, cap: int) -> Array:
    every_pair = atoms * (atoms - 1) // 2
    return np.minimum(every_pair, cap) if cap else every_pair


def by_concept(sets: "RDD[TokenSets]", partitions: int) -> "RDD[TokenSets]":
    """Blocks that hold whole concepts."""

    def address(block: TokenSets) -> Iterator[tuple[int, TokenSets]]:
        return blocks.split(block, block.concept // np.uint64(FOLDS) % np.uint64(partitions))

    return blocks.exchange(sets.flatMap(address), partitions)


def positives(concepts: "RDD[TokenSets]", cap: int, seed: int) -> "RDD[Pairs]":
    return concepts.flatMap(lambda block: _within_concepts(block, cap, seed))


def _within_concepts(sets: TokenSets, cap: int, seed: int) -> Iterator[Pairs]:
    sets = blocks.take(
        sets, np.lexsort((atom_hashes(sets.atom, salt(seed, Purpose.ATOM_ORDER)), sets.concept))
    )
    bounds = run_offsets(sets.concept)
    for left, right in _capped(bounds, sets.source, cap) if cap else _every_pair(bounds):
        yield Pairs.of(sets.atom[left], sets.atom[right], jaccards(sets, left, right), Kind.SYNONYM, 0)


def _every_pair(bounds: Array) -> Iterator[tuple[Array, Array]]:
    rows = np.arange(bounds[-1])
    later = np.repeat(bounds[1:], np.diff(bounds)) - rows - 1
    for part in slices_of_weight(later, BATCH_PAIRS):
        left = np.repeat(rows[part], later[part])
        yield left, left + 1 + ranks_within(later[part])


def _capped(bounds: Array, source: Array, cap: int) -> Iterator[tuple[Array, Array]]:
    wanted = positives_per_concept(np.diff(bounds), cap)
    for part in slices_of_weight(wanted, BATCH_PAIRS):
        yield _cross_source_first(bounds[part.start : part.stop + 1], source, wanted[part])


@kernel
def _cross_source_first(bounds: Array, source: Array, wanted: Array) -> tuple[Array, Array]:
    """Pair rows one apart, then two apart, and so on: every atom gets a turn before any gets many."""
    left, right = np.empty((2, wanted.sum()), np.int64)
    found = 0
    for concept in range(len(wanted)):
        start, end = bounds[concept], bounds[concept + 1]
        enough = found + wanted[concept]
        has_two_sources = (source[start:end] != source[start]).any()
        for crossing in (True, False):
            if crossing and not has_two_sources:
                continue
            for gap in range(1, end - start):
                if found == enough:
                    break
                for row in range(start, end - gap):
                    if found < enough and (source[row] != source[row + gap]) == crossing:
                        left[found], right[found] = row, row + gap
                        found += 1
    return left, right
