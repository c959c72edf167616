"""Words by their subwords: the whole word, its runs of three and four letters, and its consonants.

All of it comes from hashes, so an unknown word costs what a known one does.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel, reordering_kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import word_hashes
from atomlink.text.stems import Kind, kind_of

INITIALS, TRAITS = 32, len(Kind) + 2
_LONGEST_WORD, _LONGEST_ABBREVIATION = 40, 5
_PLACES = 8  # that each subword adds to
# The shares of a spelling's squared length. The runs of letters have the rest.
_WHOLE_SHARE, _CONSONANT_SHARE = 0.2, 0.15
_IS_VOWEL = np.isin(np.arange(256), list(b"aeiouyh"))
_NUMBER = int(Kind.NUMBER)


class Subwords(NamedTuple):
    """For each of some words."""

    spelling: Array  # a random projection of its subwords, at unit length
    learned: Ragged  # the hashes of the subwords that have trained vectors, the whole word's first
    traits: Array  # its kind, whether it is short, and its length

    @classmethod
    def of(cls, vocabulary: pa.Array, width: int) -> "Subwords":
        return Vocabulary.of(vocabulary).subwords(np.arange(len(vocabulary)), width)


class Vocabulary(NamedTuple):
    """Words as plain arrays, from which compiled code reads the subwords of any of them."""

    letters: Ragged
    hashes: Array
    kinds: Array
    spelt: Array  # Some words' spellings, made once,
    place_in_spelt: Array  # and each word's place among them, or -1.

    @classmethod
    def of(cls, words: pa.Array) -> "Vocabulary":
        kinds = np.fromiter(map(kind_of, words.to_pylist()), np.int8, len(words))
        none = np.zeros((0, 0), np.float32), np.full(len(words), -1, np.int32)
        return cls(Ragged.from_texts(words), word_hashes(words), kinds, *none)

    def with_spelt(self, words: Array, width: int) -> "Vocabulary":
        """For words that will be asked for again and again, at this width."""
        place = np.full(len(self.kinds), -1, np.int32)
        place[words] = np.arange(len(words))
        return self._replace(spelt=self.subwords(words, width).spelling, place_in_spelt=place)

    def subwords(self, words: Array, width: int) -> Subwords:
        spelling, learned, offsets, traits = _spell(*self.letters, *self[1:], words, width)
        return Subwords(spelling, Ragged(learned, offsets), traits)

    def initials(self, words: Array) -> Array:
        """Each word's first letter, or all its letters if it may be an abbreviation, as counts."""
        return _initials(*self.letters, self.kinds, words)


@reordering_kernel
def _spell(
    letters: Array,
    offsets: Array,
    hashes: Array,
    kinds: Array,
    spelt: Array,
    place_in_spelt: Array,
    words: Array,
    width: int,
) -> tuple[Array, Array, Array, Array]:
    spelling, traits = np.empty((len(words), width), np.float32), np.zeros((len(words), TRAITS), np.float32)
    lengths = offsets[words + 1] - offsets[words]
    learned, ends = np.empty(lengths.sum() + len(words), np.uint64), np.zeros(len(words) + 1, np.int64)
    # One word's subwords: the whole word, its runs of letters, and last its consonants.
    subwords = np.empty(2 * _LONGEST_WORD + 8, np.uint64)
    sizes, found = np.empty(len(subwords), np.float32), 0
    for row, word in enumerate(words):
        start, length = offsets[word], min(lengths[row], _LONGEST_WORD)
        learned[found], subwords[0], sizes[0] = hashes[word], hashes[word], np.sqrt(_WHOLE_SHARE)
        found, count = found + 1, 1
        if length > 2 and kinds[word] != _NUMBER:  # Numbers that share digits have nothing in common.
            size = np.sqrt((1 - _WHOLE_SHARE - _CONSONANT_SHARE) / (2 * length - 1))
            run, consonants = np.uint64(256 | letters[start]), np.uint64(letters[start])
            for at in range(1, length + 1):
                letter = np.uint64(letters[start + at] if at < length else 1)  # 1 marks a word's two ends.
                if not _IS_VOWEL[letter] and letter != letters[start + at - 1]:
                    consonants = mix(consonants) ^ letter
                run = (run << np.uint64(8) | letter) & np.uint64(0xFFFFFFFF)
                subwords[count], sizes[count] = mix(run << np.uint64(40)), size
                count += 1
                if at >= 2:
                    learned[found] = subwords[count] = mix(run)
                    sizes[count] = size
                    found, count = found + 1, count + 1
            subwords[count], sizes[count] = mix(consonants), np.sqrt(_CONSONANT_SHARE)
            count += 1
        place = place_in_spelt[word]
        if place >= 0:
            for column in range(width):
                spelling[row, column] = spelt[place, column]
        else:
            _project(subwords, sizes, count, spelling[row])
        ends[row + 1], traits[row, kinds[word]] = found, 1
        traits[row, -2], traits[row, -1] = lengths[row] <= _LONGEST_ABBREVIATION, np.log1p(lengths[row]) - 2
    return spelling, learned[:found], ends, traits


@reordering_kernel
def _project(subwords: Array, sizes: Array, count: int, vector: Array) -> None:
    """Each of the first `count` subwords adds its size to a few places of the vector, or takes it away."""
    vector[:] = 0
    for _ in range(_PLACES):
        for at in range(count):
            subwords[at] = mix(subwords[at] + np.uint64(1))
        for at in range(count):
            subword = subwords[at]
            place = (subword >> np.uint64(32)) * np.uint64(len(vector)) >> np.uint64(32)
            vector[place] += sizes[at] * (np.float32(subword & np.uint64(1)) * np.float32(2) - np.float32(1))
    square = np.float32(1e-18)
    for column in range(len(vector)):
        square += vector[column] * vector[column]
    scale = np.float32(1) / np.sqrt(square)
    for column in range(len(vector)):
        vector[column] *= scale


@kernel
def _initials(letters: Array, offsets: Array, kinds: Array, words: Array) -> Array:
    initials = np.zeros((len(words), INITIALS), np.float32)
    for row, word in enumerate(words):
        own = letters[offsets[word] : offsets[word + 1]]
        for letter in own if len(own) <= _LONGEST_ABBREVIATION else own[:1]:
            initials[row, (letter + 27 * (kinds[word] == _NUMBER)) % INITIALS] += 1
    return initials
