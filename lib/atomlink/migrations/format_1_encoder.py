"""The encoder of matchers of format 1: the sum of vectors for a name's words and its runs of four letters.

A subword that training never met has a fixed random vector, and is not stored.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged, look_up, unit
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import Names, letters_of

_RUN = 4
_LONGEST_WORD = 40
_LENGTH = 1.0
_WHOLE_WORD_WEIGHT = 1.5


@dataclass(frozen=True)
class SubwordTable:
    keys: Array  # ascending hashes, odd for whole words
    vectors: Array

    @classmethod
    def of(cls, arrays: Mapping[str, Array], vectors: Array) -> "SubwordTable":
        if len(arrays["subwords"]) != len(vectors) or vectors.shape[1] % 8:
            raise KeyError("a vector for each subword")
        return cls(arrays["subwords"], vectors.astype(np.float32))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes() + self.vectors.tobytes()).hexdigest()

    def word_vectors(self, vocabulary: pa.Array) -> Array:
        subwords = _subwords(vocabulary)
        return _word_vectors(*subwords, look_up(self.keys, subwords.values), self.vectors)

    def name_vectors(self, names: Names) -> Array:
        return unit(names.words.sums(self.word_vectors(names.vocabulary)))


def _subwords(vocabulary: pa.Array) -> Ragged:
    return Ragged(*_hash_subwords(*letters_of(vocabulary)))


@kernel
def _hash_subwords(letters: Array, offsets: Array) -> tuple[Array, Array]:
    hashes = np.empty(len(letters) + len(offsets), np.uint64)
    ends = np.zeros(len(offsets), np.int64)
    found = 0
    for word in range(len(offsets) - 1):
        start, length = offsets[word], offsets[word + 1] - offsets[word]
        whole, run = np.uint64(0), np.uint64(1)  # 1 marks a word's two ends
        for at in range(length + 1):
            letter = np.uint64(letters[start + at] if at < length else 1)
            whole = mix(whole ^ letter)
            run = (run << np.uint64(8) | letter) & np.uint64((1 << 8 * _RUN) - 1)
            if length > 2 and _RUN - 2 <= at <= _LONGEST_WORD:
                hashes[found] = mix(run) & ~np.uint64(1)
                found += 1
        hashes[found] = whole | np.uint64(1)
        found += 1
        ends[word + 1] = found
    return hashes[:found], ends


@kernel
def _add_random(key: np.uint64, vector: Array) -> None:
    size = np.float32(_LENGTH / np.sqrt(len(vector)) * (_WHOLE_WORD_WEIGHT if key & np.uint64(1) else 1.0))
    bits = key
    for column in range(len(vector)):
        if column % 64 == 0:
            bits = mix(key + np.uint64(column + 1))
        vector[column] += size * (np.float32(2 * ((bits >> np.uint64(column % 64)) & np.uint64(1))) - 1)


@kernel
def _word_vectors(keys: Array, offsets: Array, rows: Array, vectors: Array) -> Array:
    result = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    for word in range(len(result)):
        for at in range(offsets[word], offsets[word + 1]):
            if rows[at] < 0:
                _add_random(keys[at], result[word])
            else:
                for column in range(vectors.shape[1]):
                    result[word, column] += vectors[rows[at], column]
    return result
