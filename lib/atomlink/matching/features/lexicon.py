"""How often each difference between two names was seen among synonyms, and among other concepts.

"renal" for "kidney" mostly leaves the concept as it is, and "vein" for "artery" never does.
"""

from typing import NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import Names, word_hashes

# What an entry counts: all of a difference, one word of it, one word for another, or a pair of names.
WHOLE, WORD, SWAP, PAIR = 1, 2, 3, 4
MAX_WORDS = 40
_MAX_ENTRIES = 1 + 4 + 4 + 1


class Lexicon(NamedTuple):
    keys: Array  # ascending
    counts: Array  # [entry, label]

    @classmethod
    def learn(cls, names: Names, left: Array, right: Array, labels: Array, concepts: Array) -> "Lexicon":
        """A concept counts once for each entry, however many of its names show it."""
        keys, pairs = _entries(*names.words, word_hashes(names.vocabulary), names.keys, left, right)
        witness = (
            concepts[pairs].astype(np.uint64) << np.uint64(1) | labels[pairs].astype(np.uint64)
        ) + np.uint64(1)
        _, once = np.unique(keys + witness * np.uint64(0x9E3779B97F4A7C15), return_index=True)
        return cls._summed(keys[once], np.eye(2, dtype=np.int32)[labels[pairs[once]].astype(int)])

    def merged(self, other: "Lexicon") -> "Lexicon":
        return self._summed(
            np.concatenate([self.keys, other.keys]), np.concatenate([self.counts, other.counts])
        )

    @classmethod
    def _summed(cls, keys: Array, counts: Array) -> "Lexicon":
        distinct, place = np.unique(keys, return_inverse=True)
        totals = [np.bincount(place, column, len(distinct)) for column in counts.T]
        return cls(distinct, np.stack(totals, axis=1).astype(np.int32))


@kernel
def entry(kind: int, a: np.uint64, b: np.uint64) -> np.uint64:
    """The same for a and b in either order."""
    return mix(mix(a) + mix(b) + np.uint64(kind))


@kernel
def seen(keys: Array, counts: Array, key: np.uint64) -> tuple[int, int]:
    """Among other concepts, and among synonyms."""
    at = np.searchsorted(keys, key)
    if at < len(keys) and keys[at] == key:
        return int(counts[at, 0]), int(counts[at, 1])
    return 0, 0


@kernel
def unshared(words: Array, others: Array, result: Array) -> int:
    """Put the distinct `words` that `others` lacks into `result`, in order, and count them."""
    found = 0
    for word in words[:MAX_WORDS]:
        is_new = True
        for other in others:
            is_new &= other != word
        for other in result[:found]:
            is_new &= other != word
        if is_new:
            result[found] = word
            found += 1
    return found


@kernel
def set_hash(words: Array, hashes: Array) -> np.uint64:
    total = np.uint64(0)
    for word in words:
        total += hashes[word]
    return total


@kernel
def _entries(
    words: Array, offsets: Array, hashes: Array, name_keys: Array, left: Array, right: Array
) -> tuple[Array, Array]:
    keys, pairs = np.empty(_MAX_ENTRIES * len(left), np.uint64), np.empty(_MAX_ENTRIES * len(left), np.int32)
    only = np.empty((2, MAX_WORDS), np.int32)
    found = 0
    for pair in range(len(left)):
        a = words[offsets[left[pair]] : offsets[left[pair] + 1]]
        b = words[offsets[right[pair]] : offsets[right[pair] + 1]]
        only_a, only_b = only[0, : unshared(a, b, only[0])], only[1, : unshared(b, a, only[1])]
        first, size = found, len(only_a) + len(only_b)
        keys[found] = entry(PAIR, name_keys[left[pair]], name_keys[right[pair]])
        found += 1
        if 0 < size <= 4:
            keys[found] = entry(WHOLE, set_hash(only_a, hashes), set_hash(only_b, hashes))
            found += 1
        if size <= 3:
            for side in (only_a, only_b):
                for word in side:
                    keys[found] = entry(WORD, hashes[word], np.uint64(0))
                    found += 1
        if len(only_a) <= 2 and len(only_b) <= 2:
            for word in only_a:
                for other in only_b:
                    keys[found] = entry(SWAP, hashes[word], hashes[other])
                    found += 1
        pairs[first:found] = pair
    return keys[:found], pairs[:found]
