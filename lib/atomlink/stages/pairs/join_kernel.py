"""The join's kernel: all matches within one task's share of the inverted index.

It is exact for this reason. Two sets of sizes a and b reach a Jaccard index of t only if they share
t(a + b) / (1 + t) tokens, so their rarest shared token lies in the prefix of each, and both are in
its posting list. A pair is reported in that list alone, so it is reported once.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.stages.pairs.token_sets import overlap

_BATCH = 1 << 17
_MAX_RUN = 64  # Caps what one step of the kernel can emit, and so its buffer.


class Postings(NamedTuple):
    """Entries of the inverted index.

    A tile is a short posting list, or one or two blocks of a long one. Within a tile, side 0 meets
    side 1, and side 2 meets itself.
    """

    tile: Array
    side: Array
    rest: Array  # how many of the atom's tokens lie at or after the list's token
    atom: Array
    concept: Array
    size: Array
    tokens: Ragged


class Matches(NamedTuple):
    left: Array
    right: Array
    jaccard: Array


class _Runs(NamedTuple):
    """Distinct token sets. Each is verified once for all the atoms that have it."""

    first_entry: Array  # and one past the last run
    size: Array
    rest: Array
    start: Array
    end: Array
    signature: Array
    next_size: Array  # the tile side's next run of a greater size
    partners_start: Array
    partners_end: Array


def matches(postings: Postings, threshold: Fraction) -> Iterator[Matches]:
    """Cross-concept pairs at or above `threshold`, in batches that the next batch overwrites."""
    tokens, offsets = postings.tokens
    signature = _signatures(tokens, offsets)
    order = _in_tile_order(postings, signature)
    runs = _Runs(*_find_runs(order, *postings[:3], postings.size, tokens, offsets, signature))
    atom, concept = postings.atom[order], postings.concept[order]
    widest = (runs.first_entry[runs.partners_end] - runs.first_entry[runs.partners_start]).max(initial=0)
    capacity = _BATCH + _MAX_RUN * int(widest)
    out = Matches(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity))
    run = 0
    while run < len(runs.size):
        run, found = _probe(run, runs, tokens, atom, concept, *threshold.as_integer_ratio(), out)
        yield Matches(*(column[:found] for column in out))


@kernel
def _signatures(tokens: Array, offsets: Array) -> Array:
    """Each token flips one of 64 bits, so signatures differ in no more bits than sets do in tokens."""
    signature = np.zeros(len(offsets) - 1, np.uint64)
    for row in range(len(signature)):
        for position in range(offsets[row], offsets[row + 1]):
            signature[row] ^= np.uint64(1) << (mix(np.uint64(tokens[position] + 1)) >> np.uint64(58))
    return signature


def _in_tile_order(postings: Postings, signature: Array) -> Array:
    """By tile, side, size and position. Equal sets mostly come together, by their signature.

    Two sorts of single keys are several times quicker than one sort of several.
    """
    size = postings.size.astype(np.int64)
    place = (postings.side.astype(np.int64) << 20 | size) << 20 | (size - postings.rest)
    order = np.argsort(place << 20 | (signature % np.uint64(1_048_573)).astype(np.int64))
    tile = np.unique(postings.tile, return_inverse=True)[1]
    return order[np.sort(tile[order] << 32 | np.arange(len(order))) & 0xFFFFFFFF]


@kernel
def _find_runs(
    order: Array,
    tile: Array,
    side: Array,
    rest: Array,
    size: Array,
    tokens: Array,
    offsets: Array,
    signature: Array,
) -> tuple[Array, ...]:
    first_entry = np.empty(len(order) + 1, np.int64)
    count = 0
    for entry in range(len(order)):
        if count and entry - first_entry[count - 1] < _MAX_RUN:
            a, b = order[entry - 1], order[entry]
            length = offsets[a + 1] - offsets[a]
            if (
                signature[a] == signature[b]
                and (tile[a], side[a], size[a]) == (tile[b], side[b], size[b])
                and length == offsets[b + 1] - offsets[b]
                and length == overlap(tokens, offsets[a], offsets[a + 1], offsets[b], offsets[b + 1])
            ):
                continue
        first_entry[count] = entry
        count += 1
    first_entry[count] = len(order)
    heads = order[first_entry[:count]]
    tile, side, size = tile[heads], side[heads], size[heads]

    next_size, partners_start, partners_end = np.zeros((3, count), np.int64)
    tile_end = side_end = size_end = count
    for run in range(count - 1, -1, -1):
        if run + 1 < count:
            if tile[run] != tile[run + 1]:
                tile_end = side_end = size_end = run + 1
            elif side[run] != side[run + 1]:
                side_end = size_end = run + 1
            elif size[run] != size[run + 1]:
                size_end = run + 1
        next_size[run] = size_end
        if side[run] != 1:
            partners_start[run] = side_end if side[run] == 0 else run
            partners_end[run] = tile_end
    return (
        first_entry[: count + 1],
        size,
        rest[heads],
        offsets[heads],
        offsets[heads + 1],
        signature[heads],
        next_size,
        partners_start,
        partners_end,
    )


@kernel
def _set_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # LLVM turns this loop into one instruction.
        bits &= bits - np.uint64(1)
        count += 1
    return count


@kernel
def _probe(
    x: int,
    runs: _Runs,
    tokens: Array,
    atom: Array,
    concept: Array,
    numerator: int,
    denominator: int,
    out: Matches,
) -> tuple[int, int]:
    """Match runs from `x` on until a batch is full. Return the next run and the number of matches."""
    first_entry, size, rest, start, end, signature, next_size, partners_start, partners_end = runs
    left, right, jaccard = out
    found = 0
    while x < len(size) and found < _BATCH:
        x_at = end[x] - rest[x]
        first = partners_start[x]
        while first < partners_end[x]:
            needed = -(-numerator * (size[x] + size[first]) // (numerator + denominator))
            if rest[x] < needed:
                break  # Later partners are larger, and need more still.
            for y in range(first, next_size[first]):
                if rest[y] < needed:
                    break  # Later partners of this size have even fewer tokens left.
                unshared = end[x] - start[x] + end[y] - start[y] - 2 * needed
                if _set_bits(signature[x] ^ signature[y]) > unshared:
                    continue
                y_at = end[y] - rest[y]
                if overlap(tokens, start[x], x_at, start[y], y_at):
                    continue  # The pair belongs to a rarer token's list.
                shared = 1 + overlap(tokens, x_at + 1, end[x], y_at + 1, end[y])
                if shared < needed:
                    continue
                similarity = shared / (size[x] + size[y] - shared)
                for a in range(first_entry[x], first_entry[x + 1]):
                    for b in range(a + 1 if x == y else first_entry[y], first_entry[y + 1]):
                        left[found], right[found] = min(atom[a], atom[b]), max(atom[a], atom[b])
                        jaccard[found] = similarity
                        found += concept[a] != concept[b]
            first = next_size[first]
        x += 1
    return x, found
