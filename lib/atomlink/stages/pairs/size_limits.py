"""Refuse a request that cannot fit, before the work starts."""

import numpy as np
from pyspark import RDD
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from atomlink.config import PairSettings
from atomlink.errors import InputError
from atomlink.numeric.hashing import Purpose, atom_hashes, salt
from atomlink.stages.pairs import blocks
from atomlink.stages.pairs.join import JaccardJoin, as_fraction
from atomlink.stages.pairs.pools import Pool
from atomlink.stages.pairs.token_sets import TokenSets

_SAMPLE_ATOMS = 20_000
_BYTES_PER_PAIR = 40  # shuffle files and the table together


def check_positives(atoms: DataFrame, pools: list[Pool], settings: PairSettings) -> None:
    positives = sum(pool.positives for pool in pools)
    if not positives:
        raise InputError(
            "No concept has two atoms, so there are no synonyms to learn from. Check the ingest filters."
        )
    if positives > settings.max_pairs:
        cui, size = atoms.groupBy("cui").count().orderBy(F.desc("count")).take(1)[0]
        raise InputError(
            f"There would be {_describe(positives)} of synonyms alone; the largest concept, {cui}, "
            f"has {size:,} atoms. Cap them with pairs.max_positives_per_concept, "
            f"or raise pairs.max_pairs (now {settings.max_pairs:,})."
        )


def check_negatives(sets: "RDD[TokenSets]", pools: list[Pool], settings: PairSettings) -> None:
    positives = sum(pool.positives for pool in pools)
    if positives * (1 + settings.ratio) <= settings.max_pairs:
        return
    negatives = sum(min(settings.ratio * pool.positives, _available(sets, pool, settings)) for pool in pools)
    if positives + negatives > settings.max_pairs:
        raise InputError(
            f"pairs.ratio={settings.ratio} and pairs.min_jaccard={settings.min_jaccard} would give about "
            f"{_describe(positives + negatives)}. Lower pairs.ratio, raise pairs.min_jaccard, "
            f"or raise pairs.max_pairs (now {settings.max_pairs:,})."
        )


def _available(sets: "RDD[TokenSets]", pool: Pool, settings: PairSettings) -> int:
    """Estimate how many negatives there are, by joining a sample of the atoms."""
    if settings.negatives == "mixed":
        return pool.atoms * (pool.atoms - 1) // 2
    one_in = max(1, pool.atoms // _SAMPLE_ATOMS)

    def sample(block: TokenSets) -> TokenSets:
        return blocks.take(
            block, np.flatnonzero(atom_hashes(block.atom, salt(0, Purpose.SAMPLE)) % one_in == 0)
        )

    join = JaccardJoin(pool.select(sets).map(sample), as_fraction(settings.min_jaccard))
    return join.levels().total() * one_in**2


def _describe(pairs: int) -> str:
    return f"{pairs:,} pairs ({pairs * _BYTES_PER_PAIR / 1e9:,.1f} GB on disk)"
