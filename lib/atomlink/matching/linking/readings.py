"""The ways to read a term: as written, with its spelling corrected, and with abbreviations spelt out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.quantised import Quantised
from atomlink.text.free_text import UNTAGGED, untagged
from atomlink.text.names import Names
from atomlink.text.spelling import SpellingIndex, letters_in
from atomlink.text.tokens import default_tokens

_SHORTEST_CORRECTED = 4
_FEW_WORDS = 3  # In a longer term, only capitals tell an abbreviation from a word.
_WORD = re.compile(r"[^\W_]+")
_OWN_ABBREVIATION = re.compile(r"\s?\(([A-Z][A-Z0-9]{1,7})\)$")


@dataclass(frozen=True)
class Vocabulary:
    """The words of a release, as they are spelt."""

    words: pa.Array
    uses: Array
    spellings: SpellingIndex
    long_forms: pa.Array  # of the abbreviations, and empty for other words
    is_plain_word: Array  # whether any name has it in small letters

    @classmethod
    def of(cls, texts: pa.Array, long_forms: Mapping[str, str]) -> "Vocabulary":
        written = Counter(word for text in texts for word in _WORD.findall(text.as_py()))
        uses: Counter[str] = Counter()
        for word, count in written.items():
            uses[_folded(word)] += count
        return cls(
            pa.array(list(uses), pa.string()),
            np.array(list(uses.values())),
            SpellingIndex.of(letters_in(uses), np.arange(len(uses))),
            pa.array([long_forms.get(word, "") for word in uses], pa.string()),
            np.array([word in written for word in uses]),
        )

    def replacements(self, words: Sequence[str]) -> tuple[dict[str, str], dict[str, str], set[str]]:
        """The likeliest spellings of unknown words, long forms, and the words that may well be plain ones."""
        word, row, is_equal = self.spellings.near(letters_in(map(_folded, words)))
        is_best = ranks_by(word, np.where(is_equal, np.inf, self.uses[row])) == 0
        word, row, is_equal = word[is_best], row[is_best], is_equal[is_best]
        found = (column.take(row).to_pylist() for column in (self.words, self.long_forms))
        corrections, long_forms = {}, {}
        for at, is_known, spelling, long_form in zip(word.tolist(), is_equal, *found, strict=True):
            if is_known and long_form:
                long_forms[words[at]] = long_form
            elif not is_known and len(words[at]) >= _SHORTEST_CORRECTED and words[at].isalpha():
                corrections[words[at]] = spelling
        return corrections, long_forms, {words[at] for at in word[self.is_plain_word[row]].tolist()}


@dataclass(frozen=True)
class Readings:
    offsets: Array  # where each term's start. The first is the term as it was written.
    names: Names
    vectors: Quantised
    letters: Ragged  # without spaces and punctuation
    corrections: Array
    expansions: Array

    @classmethod
    def of(cls, terms: Sequence[str], vocabulary: Vocabulary, encoder: TermEncoder) -> "Readings":
        bare = [_without_own_abbreviation(untagged(term)) for term in terms]
        words = [_WORD.findall(text) for text in bare]
        distinct = list({word for own in words for word in own})
        corrections, long_forms, plain_words = vocabulary.replacements(distinct)
        rows, offsets = [], [0]
        for term, text, own in zip(terms, bare, words, strict=True):
            corrected = {word: corrections[word] for word in own if word in corrections}
            expanded = {
                word: long_forms[word]
                for word in own
                if word in long_forms and len(own) > 1
                if (word.isupper() and not text.isupper())
                or (len(own) <= _FEW_WORDS and word not in plain_words)
            }
            rows.append((term, 0, 0))
            if corrected or text != term:
                rows.append((_replaced(text, corrected), len(corrected), 0))
            if expanded:
                rows.append((_replaced(text, corrected | expanded), len(corrected), len(expanded)))
            offsets.append(len(rows))
        texts, *counts = zip(*rows, strict=True)
        names = Names.of(texts, UNTAGGED)
        letters = letters_in(map(unspaced, texts))
        return cls(np.array(offsets), names, encoder.vectors(names), letters, *map(np.array, counts))

    @property
    def terms(self) -> int:
        return len(self.offsets) - 1

    @property
    def term_of(self) -> Array:
        return np.repeat(np.arange(self.terms), np.diff(self.offsets))


def unspaced(text: str) -> str:
    return "".join(default_tokens(text))


def _folded(word: str) -> str:
    return word.lower() if word.isascii() else unspaced(word)


def _replaced(text: str, words: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: words.get(word[0], word[0]), text)


def _without_own_abbreviation(text: str) -> str:
    """Capitals in brackets, whose letters the text before them has in that order, from its first on."""
    if not (found := text.endswith(")") and _OWN_ABBREVIATION.search(text)):
        return text
    rest = text[: found.start()]
    letters = iter(rest.upper())
    is_own = rest[:1].upper() == found[1][0] and all(letter in letters for letter in found[1])
    return rest if is_own and not re.fullmatch(r"[IVX]+[A-E]?", found[1]) else text
