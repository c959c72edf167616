"""The words of English and of biomedicine, and what they look like. benchmarks/learn_words.py makes it."""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from importlib.resources import files
from itertools import compress
from typing import NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array

FILE = files(__package__).joinpath("general_words.npz")
_ORDER, _SYMBOLS = 4, 27  # Each letter is predicted from the three before it. 0 is a word's edge.
_PRIOR = 3  # as many uses as this speak for the estimate from one letter fewer
_STEPS = 10  # in which one nat is stored
_CODES = bytes(max(0, letter - ord("a") + 1) % _SYMBOLS for letter in range(256))


class Standing(IntEnum):
    UNKNOWN = 0
    BIOMEDICAL = 1
    ENGLISH = 2
    USUAL = 3  # in English


class GeneralWords(NamedTuple):
    hashes: Array  # of the known words, ascending
    standings: Array  # of each
    surprises: Array  # of each letter after each three

    @classmethod
    def learn(cls, words: Mapping[str, Standing]) -> "GeneralWords":
        """From words in small letters."""
        spelt = [word for word in words if word.isascii() and word.isalpha()]
        runs = np.fromiter((run for word in spelt for run in _runs(word)), np.int64)
        chances = np.full((1, _SYMBOLS), 1 / _SYMBOLS)
        for length in range(1, _ORDER + 1):
            counts = np.bincount(runs % _SYMBOLS**length, minlength=_SYMBOLS**length).reshape(-1, _SYMBOLS)
            shorter = np.tile(chances, (len(counts) // len(chances), 1))
            chances = (counts + _PRIOR * shorter) / (counts.sum(1, keepdims=True) + _PRIOR)
        surprises = np.minimum(np.round(-_STEPS * np.log(chances.ravel())), 255).astype(np.uint8)
        spelt.sort(key=words.__getitem__, reverse=True)
        hashes, first = np.unique(word_checksums(spelt), return_index=True)
        return cls(hashes, np.array([words[word] for word in spelt], np.uint8)[first], surprises)

    def standing_of(self, word: str) -> int:
        known, wanted = self.hashes.data, zlib.crc32(word.encode())
        place = bisect_left(known, wanted)  # For one word, this is quicker than NumPy.
        is_known = place < len(known) and known[place] == wanted
        return self.standings.data[place] if is_known else Standing.UNKNOWN

    def surprise(self, word: str) -> float:
        """How unlike a word these small letters are, in nats."""
        surprises = self.surprises.data
        return sum(surprises[run] for run in _runs(word)) / _STEPS


@cache
def general_words() -> GeneralWords:
    with FILE.open("rb") as file, np.load(file) as arrays:
        return GeneralWords(
            np.cumsum(arrays["hash_steps"], dtype=np.uint32), arrays["standings"], arrays["surprises"]
        )


def word_checksums(words: Sequence[str]) -> Array:
    """A word that shares another's is taken for a real word, which at worst sends a row to review."""
    return np.fromiter((zlib.crc32(word.encode()) for word in words), np.uint32, len(words))


def among(checksums: Array, words: Sequence[str]) -> list[str]:
    """Those of the words that ascending checksums hold."""
    if not len(checksums):
        return []
    wanted = word_checksums(words)
    return list(
        compress(words, (checksums.take(checksums.searchsorted(wanted), mode="clip") == wanted).tolist())
    )


def _runs(word: str) -> Iterable[int]:
    """A number for each letter with the three before it, and one for the word's end."""
    run = 0
    for code in word.encode().translate(_CODES) + b"\0":
        run = (run * _SYMBOLS + code) % _SYMBOLS**_ORDER
        yield run
