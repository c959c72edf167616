"""Many names as arrays of stems."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix, text_hashes
from atomlink.text.stems import stems
from atomlink.text.tokens import default_tokens

_NAMES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Names:
    texts: pa.Array
    words: Ragged  # places in `vocabulary`
    vocabulary: pa.Array
    # Equal for names with the same stems in any order, numbers aside. 0 for a name without words.
    keys: Array

    @classmethod
    def of(cls, given: pa.Array | Sequence[str]) -> "Names":
        texts = pa.array(given, pa.string())
        id_of: dict[str, int] = defaultdict(count().__next__)
        chunks = (
            texts[at : at + _NAMES_AT_ONCE].to_pylist() for at in range(0, len(texts) or 1, _NAMES_AT_ONCE)
        )
        words = Ragged.concatenate(
            Ragged.from_lists([[id_of[stem] for stem in stems(text)] for text in chunk]) for chunk in chunks
        )
        vocabulary = pa.array(list(id_of), pa.string())
        is_number = np.array([word[0].isdigit() for word in id_of], bool)
        return cls(texts, words, vocabulary, _keys(*words, word_hashes(vocabulary), is_number))

    @classmethod
    def joined(cls, parts: Sequence["Names"]) -> "Names":
        merged = pa.concat_arrays([part.vocabulary for part in parts]).dictionary_encode()
        starts = np.cumsum([0, *(len(part.vocabulary) for part in parts)])
        words = Ragged.concatenate(
            Ragged(np.asarray(merged.indices)[start + part.words.values], part.words.offsets)
            for start, part in zip(starts, parts, strict=False)
        )
        texts = pa.concat_arrays([part.texts for part in parts])
        return cls(texts, words, merged.dictionary, np.concatenate([part.keys for part in parts]))

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Array) -> "Names":
        """With a vocabulary of just their own words."""
        words = self.words.take(rows)
        used, ids = np.unique(words.values, return_inverse=True)
        return Names(
            self.texts.take(rows),
            Ragged(ids.astype(np.int32), words.offsets),
            self.vocabulary.take(used),
            self.keys[rows],
        )

    def token_set_keys(self) -> Array:
        """Stricter than `keys`, for baselines: equal for names with the same tokens, unstemmed."""
        tokens = (default_tokens(text.as_py()) for text in self.texts)
        return np.fromiter((hash(frozenset(own)) if own else 0 for own in tokens), np.int64, len(self))

    def words_in(self, vocabulary: pa.Array) -> Ragged:
        """As places in another vocabulary, with -1 for a word that it lacks."""
        places = np.asarray(pc.index_in(self.vocabulary, vocabulary).fill_null(-1))
        return Ragged(places[self.words.values], self.words.offsets)


def word_hashes(vocabulary: pa.Array) -> Array:
    """Stored matchers know words by these."""
    return text_hashes(vocabulary, 0) if len(vocabulary) else np.zeros(0, np.uint64)


def letters_of(vocabulary: pa.Array) -> Ragged:
    return Ragged.from_bytes(vocabulary.cast(pa.binary()).to_pylist())


def rarity(uses: Array, names: int) -> Array:
    """Inverse document frequency, from near 0 to 1 for what is used once or never."""
    return (np.log((names + 2) / np.clip(uses, 1, names + 1)) / np.log(names + 2)).astype(np.float32)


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
