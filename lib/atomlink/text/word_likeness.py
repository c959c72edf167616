"""How alike two words are spelt, for finding and ranking. Acceptance has stricter rules of its own."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import reordering_kernel

_SYMBOLS = 40  # The edge of a word, 26 letters, 10 digits, and three that all other bytes share.
TRIGRAMS = _SYMBOLS**3
_SYMBOL_OF = 37 + np.arange(256) % 3
_SYMBOL_OF[ord("a") : ord("z") + 1] = np.arange(1, 27)
_SYMBOL_OF[ord("0") : ord("9") + 1] = np.arange(27, 37)
LONGEST = 48  # letters that are compared


class Spellings(NamedTuple):
    """Words as kernels read them. A word has as many trigrams as letters, so both share the offsets."""

    letters: Array
    trigrams: Array
    offsets: Array
    alphabets: Array  # a bit for each symbol that the word has, or 0 for a number

    @classmethod
    def of(cls, words: pa.Array) -> "Spellings":
        letters, offsets = Ragged.from_texts(words)
        letters, offsets = letters[offsets[0] : offsets[-1]].copy(), offsets - offsets[0]
        symbols = _SYMBOL_OF[letters]
        before, after = np.roll(symbols, 1), np.roll(symbols, -1)
        before[offsets[:-1]], after[offsets[1:] - 1] = 0, 0
        trigrams = ((before * _SYMBOLS + symbols) * _SYMBOLS + after).astype(np.uint16)
        alphabets = np.bitwise_or.reduceat(np.int64(1) << symbols, offsets[:-1])
        is_number = (symbols[offsets[:-1]] >= 27) & (symbols[offsets[:-1]] < 37)
        return cls(letters, trigrams, offsets, np.where(is_number, 0, alphabets))


@reordering_kernel
def may_be_alike(one: int, other: int) -> bool:
    """From two words' alphabets. It spares most pairs of words a closer look."""
    lacking, extra = one & ~other, other & ~one
    for _ in range(2):  # Each turn clears one bit.
        lacking, extra = lacking & (lacking - 1), extra & (extra - 1)
    return one != 0 and other != 0 and (lacking == 0 or extra == 0)


@reordering_kernel
def likeness(one: Array, other: Array, costs: Array) -> float:
    """From 0 to under 1, for the letters of two different words. `costs` is room to work in."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    share, start, best = len(short) / len(long), 0, 0.0
    while start < len(short) and short[start] == long[start]:
        start += 1
    if start == len(short):  # tab, tablet
        best = 0.5 + 0.4 * share if start > 2 else 0.3 * (start == 2)
    elif start >= 4:  # cardiac, cardiology
        best = 1.8 * start / (len(short) + len(long))
    elif start and 2 <= len(short) <= 6 and _is_spread_over(short, long):  # bld, blood
        best = 0.45 if len(short) > 2 else 0.25
    if len(short) >= 4 and share >= 0.7:  # astma, asthma
        similarity = edit_similarity(short[start:], long[start:], costs)
        similarity = 1 - (1 - similarity) * (len(long) - start) / len(long)
        best = max(best, 1.6 * similarity - 0.6 if similarity >= 0.7 else 0.0)
    if len(short) >= 4 and best < 0.5 and _is_inside(short, long):  # globulin, immunoglobulin
        best = max(best, 0.3 + 0.5 * share)
    return min(best, 0.95)


@reordering_kernel
def edit_similarity(one: Array, other: Array, costs: Array) -> float:
    """One less the edit distance for each letter of the longer."""
    size, other_size = min(len(one), LONGEST), min(len(other), LONGEST)
    for column in range(other_size + 1):
        costs[column] = column
    for row in range(size):
        diagonal, costs[0] = costs[0], row + 1
        for column in range(other_size):
            cost = min(diagonal + (one[row] != other[column]), costs[column] + 1, costs[column + 1] + 1)
            diagonal, costs[column + 1] = costs[column + 1], cost
    return float(1 - costs[other_size] / max(size, other_size, 1))


@reordering_kernel
def _is_spread_over(short: Array, long: Array) -> bool:
    found = 0
    for at in range(len(long)):
        found += found < len(short) and long[at] == short[found]
    return found == len(short)


@reordering_kernel
def _is_inside(short: Array, long: Array) -> bool:
    for start in range(1, len(long) - len(short) + 1):
        found = 0
        while found < len(short) and long[start + found] == short[found]:
            found += 1
        if found == len(short):
            return True
    return False
