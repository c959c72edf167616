"""The join and the top-down cut, held to brute force."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from atomlink.config import PairSettings
from atomlink.lake.schemas import ATOMS
from atomlink.lake.spark.commits import scratch
from atomlink.numeric.hashing import Purpose, pair_hashes, salt
from atomlink.stages.pairs import join_kernel, top_jaccard
from atomlink.stages.pairs.join import JaccardJoin, Tiling, as_fraction
from atomlink.stages.pairs.token_sets import token_sets
from releases import loose_snapshot

THRESHOLDS = [1, 0.8, 0.7, 2 / 3, 0.6, 0.5, 0.35, 0.1]


def random_atoms(rng):
    """Skewed words, repeats within a name, empty names, a templated family and one very common name."""
    words = [f"w{index}" for index in range(rng.choice([6, 40, 300]))]
    weights = [(rank + 1) ** -rng.choice([0, 1, 2]) for rank in range(len(words))]
    names = [rng.choices(words, weights, k=rng.choice([0, 1, 2, 3, 3, 4, 5, 8, 15])) for _ in range(200)]
    names += [[*rng.sample(name, len(name) // 4 * 3), rng.choice(words)] for name in names[:50]]
    names += [["influenza", "a", "virus", f"strain{rng.randrange(200)}"] for _ in range(rng.choice([5, 100]))]
    names += [["environmental", "samples"]] * rng.choice([2, 150])
    rng.shuffle(names)
    return [
        {"atom_id": index, "cui": f"C{rng.randrange(120)}", "tokens": name}
        for index, name in enumerate(names)
    ]


def brute_force(atoms, threshold):
    found = {}
    for a, b in combinations(atoms, 2):
        shared, union = len(set(a["tokens"]) & set(b["tokens"])), len({*a["tokens"], *b["tokens"]})
        if a["cui"] != b["cui"] and shared and Fraction(shared, union) >= threshold:
            found[a["atom_id"], b["atom_id"]] = shared / union
    return found


def stored_sets(spark, folder, atoms, rng, keep):
    files = rng.randint(1, 3)
    parts = [pa.Table.from_pylist(atoms[start::files]) for start in range(files)]
    parts = [part.set_column(0, "atom_id", part["atom_id"].cast(pa.int32())) for part in parts]
    return token_sets(spark.sparkContext, loose_snapshot(folder, ATOMS, parts), 0, keep, with_sources=False)


def random_tiling(rng):
    return Tiling(block_entries=rng.choice([7, 30, 8192]), task_entries=rng.choice([6000, 1_000_000]))


@pytest.mark.parametrize("seed", range(16))
def test_the_join_equals_brute_force(spark, tmp_path, seed):
    rng = random.Random(seed)
    atoms, threshold = random_atoms(rng), as_fraction(THRESHOLDS[seed % len(THRESHOLDS)])

    def listed(batches):
        return [
            ((a, b), j) for batch in batches for a, b, j in zip(*(c.tolist() for c in batch), strict=True)
        ]

    with scratch() as keep:
        join = JaccardJoin(stored_sets(spark, tmp_path, atoms, rng, keep), threshold, random_tiling(rng))
        found, levels = join.per_task(listed).collect(), join.levels()
    expected = brute_force(atoms, threshold)
    assert sorted(found) == sorted(expected.items())
    assert levels == Counter(expected.values())


@pytest.mark.parametrize(
    ("seed", "positives", "ratio"), [(0, 1, 1), (1, 900, 6), (2, 1500, 10), (3, 40, 3), (4, 9000, 50)]
)
def test_the_cut_takes_the_best_pairs_for_every_ratio(spark, tmp_path, seed, positives, ratio):
    rng = random.Random(seed)
    atoms = random_atoms(rng)
    with scratch() as keep:
        sets = stored_sets(spark, tmp_path, atoms, rng, keep)
        settings = PairSettings(ratio=ratio, min_jaccard=0.6)
        pairs, count = top_jaccard.top_jaccard(sets, positives, settings, seed, random_tiling(rng))
        found = [
            row
            for block in pairs.collect()
            for row in zip(block.left, block.right, block.min_ratio, strict=True)
        ]
    similar = brute_force(atoms, Fraction(3, 5))
    hashes = dict(zip(similar, pair_hashes(*np.array(list(similar)).T, salt(seed, Purpose.TIE)), strict=True))
    best = sorted(similar, key=lambda pair: (-similar[pair], hashes[pair]))[: positives * ratio]
    assert sorted(found) == sorted((*pair, rank // positives + 1) for rank, pair in enumerate(best))
    assert count == len(best)


def test_a_band_that_misses_is_widened(spark, tmp_path):
    atoms = [{"atom_id": index, "cui": f"C{index}", "tokens": ["same"]} for index in range(100)]
    ties, cuts = salt(0, Purpose.TIE), [top_jaccard._Cut(1.0, 1000, 4950)]
    with scratch() as keep:
        join = JaccardJoin(stored_sets(spark, tmp_path, atoms, random.Random(0), keep), Fraction(1))
        (found,) = top_jaccard._hashes_at(cuts, join, ties, deviations=0.05)
    assert found == np.sort(pair_hashes(*np.triu_indices(100, 1), ties))[999]


def test_the_kernel_hands_over_millions_of_matches_in_small_batches():
    count = 3000
    ones = np.ones(count, np.int32)
    tokens = join_kernel.Ragged.from_lengths(ones, ones)
    ids = np.arange(count, dtype=np.int32)
    postings = join_kernel.Postings(
        ones.astype(np.int64), 2 * ones.astype(np.int8), ones, ids, ids.astype(np.uint64), ones, tokens
    )
    sizes = [len(batch.left) for batch in join_kernel.matches(postings, Fraction(1))]
    assert sum(sizes) == count * (count - 1) // 2
    assert max(sizes) < 350_000
