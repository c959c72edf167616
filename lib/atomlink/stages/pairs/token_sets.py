"""Atoms as sets of integer tokens, ranked rarest first."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, SparkContext

from atomlink.folds import moved_to
from atomlink.lake.release import Snapshot
from atomlink.lake.spark.commits import Keep
from atomlink.numeric.arrays import Array, Ragged, list_lengths
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import text_hashes
from atomlink.stages.pairs import blocks


class TokenSets(NamedTuple):
    """A block of atoms, with hashes for their concepts and sources.

    A word that occurs once in the release cannot be shared, so it counts in `size` but is left out
    of `tokens`. Names that differ only in such words then look alike, and are verified as one.
    """

    atom: Array
    concept: Array
    source: Array
    source_concept: Array
    size: Array
    tokens: Ragged


def token_sets(
    context: SparkContext,
    atoms: Snapshot,
    seed: int,
    keep: Keep,
    with_sources: bool = True,
    moved: pa.Table | None = None,
) -> "RDD[TokenSets]":
    """The join alone needs no sources, and then gets zeros for them.

    A concept's hash, modulo the number of folds, is its fold. `moved` lists CUIs and other folds for them.
    """
    shares, exceptions = blocks.shares_of(context, atoms), context.broadcast(moved)
    columns = ["atom_id", "cui", "tokens", *(("source", "source_concept") if with_sources else ())]
    # Reading the table twice is quicker than passing its words through Spark's storage.
    counts = blocks.from_table(shares, ["atom_id", "tokens"], _count_words).collectAsMap()
    ranks = context.broadcast(dict(zip(counts, _ranks_rarest_first(list(counts.values())), strict=True)))
    return keep(
        blocks.from_table(shares, columns, lambda table: _pack(table, ranks.value, seed, exceptions.value))
    )


def jaccards(sets: TokenSets, left: Array, right: Array) -> Array:
    """The Jaccard index of pairs of rows."""
    return _jaccards(sets.tokens.values, sets.tokens.offsets, sets.size, left, right)


@kernel
def overlap(tokens: Array, left: int, left_end: int, right: int, right_end: int) -> int:
    """How many tokens two ascending stretches of `tokens` share."""
    shared = 0
    while left < left_end and right < right_end:
        a, b = tokens[left], tokens[right]
        shared += a == b
        left += a <= b
        right += b <= a
    return shared


@kernel
def jaccard_of_rows(tokens: Array, offsets: Array, size: Array, a: int, b: int) -> float:
    shared = overlap(tokens, offsets[a], offsets[a + 1], offsets[b], offsets[b + 1])
    return shared / (size[a] + size[b] - shared) if shared else 0.0


@kernel
def _jaccards(tokens: Array, offsets: Array, size: Array, left: Array, right: Array) -> Array:
    result = np.empty(len(left))
    for pair in range(len(left)):
        result[pair] = jaccard_of_rows(tokens, offsets, size, left[pair], right[pair])
    return result


def _words(table: pa.Table) -> tuple[int, pa.DictionaryArray]:
    """A block is known by its first atom."""
    return table["atom_id"][0].as_py(), pc.list_flatten(table["tokens"]).dictionary_encode().combine_chunks()


def _count_words(table: pa.Table) -> tuple[int, tuple[pa.Array, Array]]:
    block, words = _words(table)
    return block, (words.dictionary, np.bincount(words.indices).astype(np.int32))


def _pack(table: pa.Table, ranks: dict[int, Array], seed: int, moved: pa.Table | None) -> TokenSets:
    block, words = _words(table)
    tokens, offsets, size = _to_sets(
        *Ragged.from_lengths(ranks[block][np.asarray(words.indices)], list_lengths(table["tokens"]))
    )
    zeros = np.zeros(len(table), np.int8)
    concept, source, source_concept = (
        text_hashes(table[name], seed) if name in table.column_names else zeros
        for name in ("cui", "source", "source_concept")
    )
    if moved:
        fold = np.asarray(moved["fold"].take(pc.index_in(table["cui"], moved["cui"])).fill_null(-1))
        concept = np.where(fold < 0, concept, moved_to(concept, fold))
    atom = np.asarray(table["atom_id"])
    return TokenSets(atom, concept, source, source_concept, size, Ragged(tokens, offsets))


def _ranks_rarest_first(counted: list[tuple[pa.Array, Array]]) -> list[Array]:
    """For each block's words, their ranks among all that are shared, or -1."""
    encoded = pa.chunked_array([words for words, _ in counted], pa.string()).dictionary_encode()
    ids = [np.asarray(chunk.indices) for chunk in encoded.chunks]
    if not ids:
        return [np.zeros(0, np.int32)] * len(counted)
    words = encoded.chunk(0).dictionary
    totals = np.bincount(np.concatenate(ids), np.concatenate([counts for _, counts in counted]))
    shared = np.flatnonzero(totals > 1)
    shared = shared[pc.sort_indices(words.take(shared))]
    ranks = np.full(len(words), -1, np.int32)
    ranks[shared[np.argsort(totals[shared], kind="stable")]] = np.arange(len(shared))
    return np.split(ranks[np.concatenate(ids)], np.cumsum([len(words) for words, _ in counted])[:-1])


@kernel
def _to_sets(ranks: Array, offsets: Array) -> tuple[Array, Array, Array]:
    """Sort each row by insertion, as rows are short, and drop repeats and unshared words (-1)."""
    tokens = np.empty(len(ranks), np.int32)
    ends = np.zeros(len(offsets), np.int64)
    size = np.zeros(len(offsets) - 1, np.int32)
    end = 0
    for row in range(len(size)):
        start = end
        for position in range(offsets[row], offsets[row + 1]):
            rank = ranks[position]
            if rank >= 0:
                at = end
                while at > start and tokens[at - 1] > rank:
                    at -= 1
                if at > start and tokens[at - 1] == rank:
                    continue
                for moved in range(end, at, -1):
                    tokens[moved] = tokens[moved - 1]
                tokens[at] = rank
                end += 1
            size[row] += 1
        ends[row + 1] = end
    return tokens[:end], ends, size
