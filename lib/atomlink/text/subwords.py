"""The subword encoder's table, and its use without TensorFlow.

A word's subwords are itself and its runs of four letters. Each starts as a fixed random vector, as
long as the subword is rare, so that an untrained table already gives a TF-IDF cosine. A subword that
training never met keeps that vector, and need not be stored.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged, look_up
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import Names, letters_of, rarity

_RUN = 4
_LONGEST_WORD = 40
_LENGTH = 1.0
_WHOLE_WORD_WEIGHT = 1.5


@dataclass(frozen=True)
class SubwordTable:
    keys: Array  # ascending hashes, odd for whole words
    vectors: Array

    @classmethod
    def empty(cls, dimensions: int) -> "SubwordTable":
        return cls(np.zeros(0, np.uint64), np.zeros((0, dimensions), np.float32))

    @property
    def dimensions(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes() + self.vectors.tobytes()).hexdigest()

    def extended(self, names: Names) -> tuple["SubwordTable", Ragged]:
        """A table with a row for every subword of the names, and each name's rows in it."""
        subwords = _subwords(names.vocabulary)
        keys = np.union1d(self.keys, subwords.values)
        by_word = Ragged(keys.searchsorted(subwords.values).astype(np.int32), subwords.offsets)
        by_use = by_word.take(names.words.values)
        vectors = _random_vectors(keys, self.dimensions)
        vectors *= rarity(np.bincount(by_use.values, minlength=len(keys)), len(names))[:, None]
        vectors[keys.searchsorted(self.keys)] = self.vectors
        return SubwordTable(keys, vectors), Ragged(by_use.values, by_use.offsets[names.words.offsets])

    def word_vectors(self, vocabulary: pa.Array) -> Array:
        subwords = _subwords(vocabulary)
        return _word_vectors(*subwords, look_up(self.keys, subwords.values), self.vectors)

    def name_vectors(self, names: Names) -> Array:
        return unit(sums(*names.words, self.word_vectors(names.vocabulary)))


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None], 1e-9)


@kernel
def sums(rows: Array, offsets: Array, vectors: Array) -> Array:
    result = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    for group in range(len(result)):
        for row in rows[offsets[group] : offsets[group + 1]]:
            for column in range(vectors.shape[1]):
                result[group, column] += vectors[row, column]
    return result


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
def _random_vectors(keys: Array, dimensions: int) -> Array:
    vectors = np.zeros((len(keys), dimensions), np.float32)
    for row in range(len(keys)):
        _add_random(keys[row], vectors[row])
    return vectors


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
