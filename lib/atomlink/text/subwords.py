"""Words by their subwords: the whole word, its runs of three and four letters, and its consonants.

All of it comes from hashes, so an unknown word costs what a known one does.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged, unit
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import letters_of, word_hashes
from atomlink.text.stems import Kind, kind_of

INITIALS, TRAITS = 32, len(Kind) + 2
_LONGEST_WORD, _LONGEST_ABBREVIATION = 40, 5
_PLACES = 8  # that each subword adds to
# The shares of a spelling's squared length. The runs of letters have the rest.
_WHOLE_SHARE, _CONSONANT_SHARE = 0.2, 0.15
_IS_VOWEL = np.isin(np.arange(256), list(b"aeiouyh"))


class Subwords(NamedTuple):
    """For each of some words."""

    hashes: Array
    spelling: Array  # a random projection of its subwords, at unit length
    learned: Ragged  # the hashes of the subwords that have trained vectors, the whole word's first
    initials: Array  # its first letter, or all its letters if it may be an abbreviation
    traits: Array  # its kind, whether it is short, and its length

    @classmethod
    def of(cls, vocabulary: pa.Array, width: int) -> "Subwords":
        letters, hashes = letters_of(vocabulary), word_hashes(vocabulary)
        kinds = np.array([kind_of(word) for word in vocabulary.to_pylist()], int)
        spelling, initials, *learned = _spell(*letters, hashes, kinds == Kind.NUMBER, width)
        lengths = letters.lengths
        traits = np.column_stack(
            [np.eye(len(Kind))[kinds], lengths <= _LONGEST_ABBREVIATION, np.log1p(lengths) - 2]
        )
        return cls(hashes, unit(spelling), Ragged(*learned), initials, traits.astype(np.float32))


@kernel
def _spell(
    letters: Array, offsets: Array, hashes: Array, is_number: Array, width: int
) -> tuple[Array, Array, Array, Array]:
    spelling = np.zeros((len(hashes), width), np.float32)
    initials = np.zeros((len(hashes), INITIALS), np.float32)
    learned, ends = np.empty(len(letters) + len(hashes), np.uint64), np.zeros(len(offsets), np.int64)
    found = 0
    for word in range(len(hashes)):
        own = letters[offsets[word] : offsets[word + 1]][:_LONGEST_WORD]
        learned[found] = hashes[word]
        found += 1
        _project(hashes[word], np.sqrt(_WHOLE_SHARE), spelling[word])
        for letter in own if len(own) <= _LONGEST_ABBREVIATION else own[:1]:
            initials[word, (letter + 27 * is_number[word]) % INITIALS] += 1
        if len(own) > 2 and not is_number[word]:  # Numbers that share digits have nothing in common.
            size = np.sqrt((1 - _WHOLE_SHARE - _CONSONANT_SHARE) / (2 * len(own) - 1))
            run, consonants = np.uint64(1), np.uint64(own[0])  # 1 marks a word's two ends
            for at in range(len(own) + 1):
                letter = np.uint64(own[at] if at < len(own) else 1)
                if at and not _IS_VOWEL[letter] and letter != own[at - 1]:
                    consonants = mix(consonants) ^ letter
                run = (run << np.uint64(8) | letter) & np.uint64(0xFFFFFFFF)
                if at >= 1:
                    _project(mix(run << np.uint64(40)), size, spelling[word])
                if at >= 2:
                    learned[found] = mix(run)
                    _project(learned[found], size, spelling[word])
                    found += 1
            _project(mix(consonants), np.sqrt(_CONSONANT_SHARE), spelling[word])
        ends[word + 1] = found
    return spelling, initials, learned[:found], ends


@kernel
def _project(subword: np.uint64, size: float, vector: Array) -> None:
    for _ in range(_PLACES):
        subword = mix(subword + np.uint64(1))
        place = (subword >> np.uint64(32)) * np.uint64(len(vector)) >> np.uint64(32)
        vector[place] += size if subword & np.uint64(1) else -size
