"""What the matcher knows of words, and names made ready for its kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atomlink.matching.features.lexicon import Lexicon
from atomlink.numeric.arrays import Array, look_up
from atomlink.text.names import Names, letters_of, rarity, word_hashes
from atomlink.text.stems import kind_of
from atomlink.text.subwords import SubwordTable, sums, unit


class IdfWeights(NamedTuple):
    """Of the words that were used more than once. No label goes into them."""

    hashes: Array
    values: Array

    @classmethod
    def of(cls, names: Names) -> "IdfWeights":
        uses = np.bincount(names.words.values, minlength=len(names.vocabulary))
        hashes = word_hashes(names.vocabulary)
        order = np.argsort(hashes)
        order = order[uses[order] > 1]
        return cls(hashes[order], rarity(uses[order], len(names)))


class NameArrays(NamedTuple):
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
class WordModel:
    subwords: SubwordTable
    lexicon: Lexicon
    rarities: IdfWeights

    def prepare(self, names: Names) -> NameArrays:
        hashes, vectors = word_hashes(names.vocabulary), self.subwords.word_vectors(names.vocabulary)
        return NameArrays(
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
