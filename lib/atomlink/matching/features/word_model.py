"""What the matcher knows of words, and names made ready for its kernels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.features.lexicon import Lexicon
from atomlink.numeric.arrays import Array, look_up, unit
from atomlink.numeric.hashing import text_hashes
from atomlink.text.names import STEMMING, Names, Stemming, StoredEncoder, letters_of, rarity, word_hashes
from atomlink.text.stems import kinds_of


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

    def of_words(self, hashes: Array) -> Array:
        places = look_up(self.hashes, hashes)
        rarities = np.ones(len(hashes), np.float32)
        rarities[places >= 0] = self.values[places[places >= 0]]
        return rarities


class NameArrays(NamedTuple):
    # by name
    words: Array
    offsets: Array
    keys: Array
    unspaced: Array  # equal for names that differ only in their spaces, or in how they write umlauts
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
    encoder: StoredEncoder
    lexicon: Lexicon
    rarities: IdfWeights
    stemming: Stemming = STEMMING
    is_of_format_1: bool = False  # Such a matcher compares texts where later ones compare stems.

    def read(self, catalog: Catalog) -> Catalog:
        """The catalog with its names stemmed as the encoder learned them."""
        if self.stemming == STEMMING:
            return catalog
        return replace(catalog, names=Names.of(catalog.names.texts, self.stemming))

    def view(self, atoms: ReleaseView) -> ReleaseView:
        if atoms.stemming == self.stemming:
            return atoms
        return replace(atoms, stemming=self.stemming, habits=atoms.habits and not self.is_of_format_1)

    def spellings(self, names: Names) -> pa.Array:
        return pc.utf8_lower(names.texts) if self.is_of_format_1 else pc.binary_join(names.stems(), " ")

    def _unspaced(self, names: Names) -> Array:
        hashes = text_hashes(pc.replace_substring_regex(self.spellings(names), r" (\pL)", r"\1"), 0)
        decomposed = pc.utf8_normalize(pc.utf8_lower(names.texts), "NFD")
        plain = pc.replace_substring_regex(decomposed, r"(\pL[aou])(?:e|\x{308})(\pL{3})", r"\1\2")
        _, first, twin = np.unique(plain.dictionary_encode().indices, return_index=True, return_inverse=True)
        return hashes[first][twin]

    def prepare(self, names: Names) -> NameArrays:
        unspaced = (
            self._unspaced(names) if len(names.words.values) and not self.is_of_format_1 else names.keys
        )
        hashes, vectors = word_hashes(names.vocabulary), self.encoder.word_vectors(names.vocabulary)
        return NameArrays(
            *names.words,
            names.keys,
            unspaced,
            self.encoder.name_vectors(names),
            hashes,
            self.rarities.of_words(hashes),
            kinds_of(names.vocabulary),
            *letters_of(names.vocabulary),
            unit(vectors),
            np.linalg.norm(vectors, axis=1),
        )
