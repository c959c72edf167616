"""Many names as arrays of stems."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix, text_hashes
from atomlink.text.stems import DIRECTIONS, SIGNS, stems
from atomlink.text.tokens import default_tokens

_NAMES_AT_ONCE = 100_000
_NUMBER, _SIGN, _DIRECTION = 1, 2, 3


class Stemming(NamedTuple):
    """A model must be given names by the rules that it learned under."""

    name: str
    stems: Callable[[str], list[str]]
    keys: Callable[[Ragged, pa.Array], Array]


def keys_of(words: Ragged, vocabulary: pa.Array) -> Array:
    """Equal for names with the same stems in any order, as long as marks and directions keep their places.

    A sign belongs to the word before it, as does any number but the first. A direction belongs to the
    word after it. A name without words has the key 0.
    """
    roles = [
        _NUMBER if word[0].isdigit() else _SIGN if word in SIGNS else _DIRECTION * (word in DIRECTIONS)
        for word in vocabulary.to_pylist()
    ]
    return _keys(*words, word_hashes(vocabulary), np.array(roles, np.int8))


STEMMING = Stemming("stems-2", stems, keys_of)


@dataclass(frozen=True)
class Names:
    texts: pa.Array
    words: Ragged  # places in `vocabulary`
    vocabulary: pa.Array
    keys: Array

    @classmethod
    def of(cls, given: pa.Array | Sequence[str], stemming: Stemming = STEMMING) -> "Names":
        texts = pa.array(given, pa.string())
        id_of: dict[str, int] = defaultdict(count().__next__)
        chunks = (
            texts[at : at + _NAMES_AT_ONCE].to_pylist() for at in range(0, len(texts) or 1, _NAMES_AT_ONCE)
        )
        words = Ragged.concatenate(
            Ragged.from_lists([[id_of[stem] for stem in stemming.stems(text)] for text in chunk])
            for chunk in chunks
        )
        vocabulary = pa.array(list(id_of), pa.string())
        return cls(texts, words, vocabulary, stemming.keys(words, vocabulary))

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

    def distinct_by(self, group_of: Array, preferred: Array, groups: int) -> Ragged:
        """Each group's names with distinct keys, the preferred ones first. A negative group is none."""
        group_of, preferred = group_of.astype(np.int64), preferred.astype(bool)
        return Ragged(*_distinct_by(self.keys, self.key_order, group_of, preferred, groups))

    @cached_property
    def key_order(self) -> Array:
        """Sorted once, as a release's names are grouped anew for each of its sources."""
        return np.argsort(self.keys, kind="stable")

    def with_keys(self, keys: Array, limit: int) -> Ragged:
        """For each key, the names that have it."""
        first, end = (self.keys.searchsorted(keys, side, self.key_order) for side in ("left", "right"))
        return Ragged.gather(self.key_order, first, np.minimum(end - first, limit) * (keys != 0))

    def stems(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(self.words.offsets, self.vocabulary.take(self.words.values))

    def token_set_keys(self) -> Array:
        """Stricter than `keys`, for baselines: equal for names with the same tokens, unstemmed."""
        tokens = (default_tokens(text.as_py()) for text in self.texts)
        return np.fromiter((hash(frozenset(own)) if own else 0 for own in tokens), np.int64, len(self))


class NameEncoder(Protocol):
    def word_vectors(self, vocabulary: pa.Array) -> Array:
        """Each as long as the word's weight in a name."""

    def name_vectors(self, names: Names) -> Array:
        """At unit length."""


class StoredEncoder(NameEncoder, Protocol):
    @property
    def fingerprint(self) -> str: ...


def word_hashes(vocabulary: pa.Array) -> Array:
    """Stored matchers know words by these."""
    return text_hashes(vocabulary, 0) if len(vocabulary) else np.zeros(0, np.uint64)


def letters_of(vocabulary: pa.Array) -> Ragged:
    return Ragged.from_bytes(vocabulary.cast(pa.binary()).to_pylist())


def rarity(uses: Array, names: int) -> Array:
    """Inverse document frequency, from near 0 to 1 for what is used once or never."""
    return (np.log((names + 2) / np.clip(uses, 1, names + 1)) / np.log(names + 2)).astype(np.float32)


@kernel
def _distinct_by(
    keys: Array, key_order: Array, group_of: Array, preferred: Array, groups: int
) -> tuple[Array, Array]:
    latest, is_kept = np.full(groups, -1), np.zeros(len(keys), np.bool_)
    offsets = np.zeros(groups + 1, np.int64)
    for name in key_order:
        group = group_of[name]
        if group < 0 or not keys[name]:
            continue
        twin = latest[group]
        if twin < 0 or keys[twin] != keys[name]:
            offsets[group + 1] += 1
        elif preferred[name] and not preferred[twin]:
            is_kept[twin] = False
        else:
            continue
        latest[group], is_kept[name] = name, True
    offsets = np.cumsum(offsets)
    rows, filled = np.empty(offsets[-1], np.int64), offsets.copy()
    for turn in (True, False):
        for name in range(len(keys)):
            if is_kept[name] and preferred[name] == turn:
                rows[filled[group_of[name]]] = name
                filled[group_of[name]] += 1
    return rows, offsets


@kernel
def _keys(words: Array, offsets: Array, hashes: Array, roles: Array) -> Array:
    keys = np.zeros(len(offsets) - 1, np.uint64)
    for name in range(len(keys)):
        own, has_number = words[offsets[name] : offsets[name + 1]], False
        for at, word in enumerate(own):
            if roles[word] == _DIRECTION:
                keys[name] += mix(mix(hashes[word]) ^ hashes[own[(at + 1) % len(own)]])
            elif roles[word] == _SIGN or (roles[word] == _NUMBER and has_number):
                keys[name] += mix(mix(hashes[word]) ^ hashes[own[at - 1]])
            else:
                keys[name] += hashes[word]
            has_number |= roles[word] == _NUMBER
    return keys
