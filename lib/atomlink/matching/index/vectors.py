"""A catalog's names as an encoder's vectors, by which an index finds names that share no word."""

from dataclasses import dataclass
from typing import Any

from atomlink.datasets.name_index import index_names, nearest
from atomlink.numeric.arrays import Array
from atomlink.numeric.quantised import Quantised
from atomlink.text.names import NameEncoder, Names

_HITS_PER_CONCEPT = 2  # A concept often comes up under several names.


@dataclass(frozen=True)
class NameVectors:
    encoder: NameEncoder
    search: Any  # FAISS's index
    stored: Quantised | None = None  # only for a ranker that reads cosines

    @classmethod
    def of(cls, names: Names, encoder: NameEncoder) -> "NameVectors":
        return cls(encoder, index_names(names, encoder))

    def nearest(self, vectors: Quantised, allowed: Array | None, concepts: int) -> tuple[Array, Array]:
        return nearest(self.search, vectors.floats(), allowed, _HITS_PER_CONCEPT * concepts)
