"""What the matcher knows of words, and names made ready for its kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.datasets.name_index import index_names
from atomlink.matching.data.catalog import Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.lexicon import Lexicon
from atomlink.numeric.arrays import Array, look_up, unit
from atomlink.numeric.hashing import text_hashes
from atomlink.text.names import STEMMING, NameEncoder, Names, Stemming, letters_of, rarity, word_hashes
from atomlink.text.stems import kind_of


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


class StoredEncoder(NameEncoder, Protocol):
    @property
    def fingerprint(self) -> str: ...


class NameSearch(Protocol):
    def among(self, allowed: Array) -> Callable[[Names, int], tuple[Array, Array]]:
        """For each query, up to so many rows of the allowed names (-1 for none), and their scores."""


@dataclass(frozen=True)
class WordModel:
    """Matchers of format version 1 differ in the four methods after `read`."""

    encoder: StoredEncoder
    lexicon: Lexicon
    rarities: IdfWeights
    stemming: Stemming = STEMMING

    is_current: ClassVar[bool] = True

    def read(self, catalog: Catalog) -> Catalog:
        """The catalog with its names stemmed as the encoder learned them."""
        if self.stemming == STEMMING:
            return catalog
        return replace(catalog, names=Names.of(catalog.names.texts, self.stemming))

    def view(self, atoms: ReleaseView) -> ReleaseView:
        return atoms if atoms.stemming == self.stemming else replace(atoms, stemming=self.stemming)

    def spellings(self, names: Names) -> pa.Array:
        return pc.binary_join(names.stems(), " ")

    def index(self, names: Names) -> Any:
        return index_names(names, self.encoder)

    def other_searches(self, names: Names) -> list[NameSearch]:
        return []

    def _unspaced(self, names: Names) -> Array:
        hashes = text_hashes(pc.replace_substring_regex(self.spellings(names), r" (\pL)", r"\1"), 0)
        decomposed = pc.utf8_normalize(pc.utf8_lower(names.texts), "NFD")
        plain = pc.replace_substring_regex(decomposed, r"(\pL[aou])(?:e|\x{308})(\pL{3})", r"\1\2")
        _, first, twin = np.unique(plain.dictionary_encode().indices, return_index=True, return_inverse=True)
        return hashes[first][twin]

    def prepare(self, names: Names) -> NameArrays:
        unspaced = self._unspaced(names) if self.is_current and len(names.words.values) else names.keys
        return self.arrays(names, unspaced, self.encoder.name_vectors(names))

    def arrays(self, names: Names, unspaced: Array, name_vectors: Array) -> NameArrays:
        hashes, vectors = word_hashes(names.vocabulary), self.encoder.word_vectors(names.vocabulary)
        return NameArrays(
            *names.words,
            names.keys,
            unspaced,
            name_vectors,
            hashes,
            self.rarities.of_words(hashes),
            np.array([kind_of(word) for word in names.vocabulary.to_pylist()], np.int8),
            *letters_of(names.vocabulary),
            unit(vectors),
            np.linalg.norm(vectors, axis=1),
        )
