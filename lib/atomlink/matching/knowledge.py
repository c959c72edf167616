"""What the matcher knows of words, and names made ready for its kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atomlink.arrays import Array, look_up
from atomlink.matching.lexicon import Lexicon
from atomlink.matching.names import Names, letters_of, rarity, word_hashes
from atomlink.matching.subwords import SubwordTable, sums, unit
from atomlink.matching.words import kind_of


class Rarities(NamedTuple):
    """Of the words that were used more than once. No label goes into them."""

    hashes: Array
    values: Array

    @classmethod
    def of(cls, names: Names) -> "Rarities":
        uses, hashes = (
            np.bincount(names.words.values, minlength=len(names.vocabulary)),
            word_hashes(names.vocabulary),
        )
        order = np.argsort(hashes)
        order = order[uses[order] > 1]
        return cls(hashes[order], rarity(uses[order], len(names)))


class Prepared(NamedTuple):
    # by name
    words: Array
    offsets: Array
    keys: Array
    vectors: Array
    # by word
    hashes: Array
    rarities: Array
    kinds: Array
    letters: Array
    letter_offsets: Array
    word_vectors: Array
    word_lengths: Array  # of the vectors, before they were made 1: the weight that training gave the word


@dataclass(frozen=True)
class Knowledge:
    subwords: SubwordTable
    lexicon: Lexicon
    rarities: Rarities

    def prepare(self, names: Names) -> Prepared:
        hashes, vectors = word_hashes(names.vocabulary), self.subwords.word_vectors(names.vocabulary)
        return Prepared(
            *names.words,
            names.keys,
            unit(sums(*names.words, vectors)),
            hashes,
            np.append(self.rarities.values, np.float32(1))[look_up(self.rarities.hashes, hashes)],
            np.array([kind_of(word) for word in names.vocabulary.to_pylist()], np.int8),
            *letters_of(names.vocabulary),
            unit(vectors),
            np.linalg.norm(vectors, axis=1),
        )
