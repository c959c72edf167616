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

_ATOMS_PER_BLOCK = 500_000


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


class _Packed(NamedTuple):
    """A block whose tokens still index its own list of words."""

    sets: TokenSets
    words: pa.Array
    counts: Array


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
    exceptions = context.broadcast(moved)
    columns = ["atom_id", "cui", "tokens", *(("source", "source_concept") if with_sources else ())]
    packed = keep(
        blocks.from_table(
            context, atoms, columns, lambda table: _pack(table, seed, exceptions.value), _ATOMS_PER_BLOCK
        )
    )
    counts = packed.map(lambda block: pa.table({"word": block.words, "count": block.counts})).collect()
    ranked = context.broadcast(_shared_words_rarest_first(counts))
    return keep(packed.map(lambda block: _rank(block, ranked.value)))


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


def _pack(table: pa.Table, seed: int, moved: pa.Table | None) -> _Packed:
    encoded = pc.list_flatten(table["tokens"]).combine_chunks().dictionary_encode()
    tokens = Ragged.from_lengths(np.asarray(encoded.indices), list_lengths(table["tokens"]))
    zeros = np.zeros(len(table), np.int8)
    concept, source, source_concept = (
        text_hashes(table[name], seed) if name in table.column_names else zeros
        for name in ("cui", "source", "source_concept")
    )
    if moved:
        fold = np.asarray(moved["fold"].take(pc.index_in(table["cui"], moved["cui"])).fill_null(-1))
        concept = np.where(fold < 0, concept, moved_to(concept, fold))
    sets = TokenSets(np.asarray(table["atom_id"]), concept, source, source_concept, zeros, tokens)
    return _Packed(sets, encoded.dictionary, np.bincount(tokens.values).astype(np.int32))


def _shared_words_rarest_first(counts: list[pa.Table]) -> pa.Array:
    totals = pa.concat_tables(counts).group_by("word", use_threads=False).aggregate([("count", "sum")])
    shared = totals.filter(pc.field("count_sum") > 1)
    return shared.sort_by([("count_sum", "ascending"), ("word", "ascending")])["word"].combine_chunks()


def _rank(block: _Packed, ranked: pa.Array) -> TokenSets:
    rank_of_word = np.asarray(pc.index_in(block.words, ranked).fill_null(-1))
    tokens, offsets, size = _to_sets(rank_of_word[block.sets.tokens.values], block.sets.tokens.offsets)
    return block.sets._replace(size=size, tokens=Ragged(tokens, offsets))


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
