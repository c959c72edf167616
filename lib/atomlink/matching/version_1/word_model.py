"""Their words: stems without directions, keys without marks, and an index of tokens."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.datasets.name_index import index_names
from atomlink.matching.data.catalog import Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.word_model import NameSearch, WordModel
from atomlink.matching.version_1.token_index import TokenIndex
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import Names, Stemming, word_hashes
from atomlink.text.stems import joined_tokens, stems_of

_FILLERS = frozenset(("an", "and", "at", "by", "due", "for", "in", "nos", "of", "on", "the", "to", "type"))


def _stems(name: str) -> list[str]:
    tokens = joined_tokens(name)
    return [stem for token in tokens if token not in _FILLERS for stem in stems_of(token)] or tokens


def _keys_of(words: Ragged, vocabulary: pa.Array) -> Array:
    is_number = np.array([word[0].isdigit() for word in vocabulary.to_pylist()], bool)
    return _keys(*words, word_hashes(vocabulary), is_number)


_STEMMING = Stemming("stems", _stems, _keys_of)


@dataclass(frozen=True)
class Version1Words(WordModel):
    is_current: ClassVar[bool] = False

    def read(self, catalog: Catalog) -> Catalog:
        return replace(catalog, names=Names.of(catalog.names.texts, _STEMMING))

    def view(self, atoms: ReleaseView) -> ReleaseView:
        return replace(atoms, stemming=_STEMMING, habits=False)

    def spellings(self, names: Names) -> pa.Array:
        return pc.utf8_lower(names.texts)

    def index(self, names: Names) -> Any:
        return index_names(names, self.encoder, compressed=len(names) > 500_000, probes=16)

    def other_searches(self, names: Names) -> list[NameSearch]:
        return [TokenIndex(names)]


@kernel
def _keys(words: Array, offsets: Array, hashes: Array, is_number: Array) -> Array:
    keys = np.zeros(len(offsets) - 1, np.uint64)
    for name in range(len(keys)):
        numbers = np.uint64(0)
        for word in words[offsets[name] : offsets[name + 1]]:
            if is_number[word]:
                numbers = mix(numbers ^ hashes[word])
            else:
                keys[name] += hashes[word]
        keys[name] += numbers
    return keys
