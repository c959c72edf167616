"""The known strings that are one typing slip from a given one: a letter more, less, other, or swapped.

Every such slip is tried. Each costs a few multiplications, and the index holds no more than the strings.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import HashIndex

_BASE, _FIRST_POWER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_ALPHABET = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz0123456789", np.uint8).astype(np.uint64)
_SHORTEST, _LONGEST = 3, 200  # Other strings must be equal.
_MOST_NEIGHBOURS = 24


class SpellingIndex(NamedTuple):
    known: HashIndex
    sieve: Array  # a Bloom filter of the hashes, which spares nearly all searches among them

    @classmethod
    def of(cls, strings: Ragged, rows: Array) -> "SpellingIndex":
        return cls.of_hashes(spelling_hashes(*strings), rows)

    @classmethod
    def of_hashes(cls, hashes: Array, rows: Array) -> "SpellingIndex":
        return cls(HashIndex.of(hashes, rows), _sieve(hashes))

    def near(self, strings: Ragged) -> tuple[Array, Array, Array]:
        """Pairs of a string and a row, and whether the two are equal."""
        string, hashes, is_equal = _near(*strings, self.known.hashes, self.sieve)
        found = self.known.find(hashes, _MOST_NEIGHBOURS)
        return string[found.owners], found.values, is_equal[found.owners]


def letters_in(strings: Iterable[str]) -> Ragged:
    return Ragged.from_bytes([string.encode() for string in strings])


@kernel
def spelling_hashes(letters: Array, offsets: Array) -> Array:
    """Polynomials in the letters, so that a slip's hash follows from those of the two parts around it."""
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for string in range(len(hashes)):
        power = _FIRST_POWER
        for letter in letters[offsets[string] : offsets[string + 1]]:
            hashes[string] += power * np.uint64(letter)
            power *= _BASE
    return hashes


@kernel
def _place(value: np.uint64, size: int) -> tuple[np.uint64, np.uint64]:
    one, six_bits = np.uint64(1), np.uint64(63)
    bits = one << (value >> np.uint64(20) & six_bits) | one << (value >> np.uint64(26) & six_bits)
    return (value >> np.uint64(32)) * np.uint64(size) >> np.uint64(32), bits


@kernel
def _sieve(hashes: Array) -> Array:
    sieve = np.zeros(len(hashes) // 2 + 1, np.uint64)
    for value in hashes:
        word, bits = _place(value, len(sieve))
        sieve[word] |= bits
    return sieve


@kernel
def _near(letters: Array, offsets: Array, known: Array, sieve: Array) -> tuple[Array, Array, Array]:
    equal = spelling_hashes(letters, offsets)
    size, found = len(equal) * _MOST_NEIGHBOURS, 0
    strings, hashes = np.empty(size, np.int64), np.empty(size, np.uint64)
    after = np.zeros(_LONGEST + 2, np.uint64)
    tried = np.empty((2 * len(_ALPHABET) + 2) * (_LONGEST + 1) + 1, np.uint64)
    for string in range(len(equal)):
        own = letters[offsets[string] : offsets[string + 1]]
        tried[0], count = equal[string], min(len(own), 1)
        if _SHORTEST <= len(own) <= _LONGEST:
            after[len(own)] = 0
            for at in range(len(own) - 1, -1, -1):
                after[at] = np.uint64(own[at]) + _BASE * after[at + 1]
            before, power = np.uint64(0), _FIRST_POWER
            for at in range(len(own) + 1):
                for rest in range(at, min(at + 1, len(own)) + 1):  # a letter put in, and one replaced
                    for letter in _ALPHABET:
                        tried[count] = before + power * (letter + _BASE * after[rest])
                        count += 1
                if at < len(own):
                    here = np.uint64(own[at])
                    tried[count] = before + power * after[at + 1]
                    count += 1
                    if at + 1 < len(own):
                        swapped = np.uint64(own[at + 1]) + _BASE * (here + _BASE * after[at + 2])
                        tried[count] = before + power * swapped
                        count += 1
                    before, power = before + power * here, power * _BASE
        first = found
        for value in tried[:count]:
            word, bits = _place(value, len(sieve))
            if sieve[word] & bits == bits and found - first < _MOST_NEIGHBOURS:
                at = np.searchsorted(known, value)
                if at < len(known) and known[at] == value and value not in hashes[first:found]:
                    strings[found], hashes[found] = string, value
                    found += 1
    return strings[:found], hashes[:found], hashes[:found] == equal[strings[:found]]
