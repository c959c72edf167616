"""The ways to read a term: as written, spelt right, in milligrams, without a code, with long forms."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.datasets.parallel import in_parts
from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.quantised import Quantised
from atomlink.text.free_text import UNTAGGED, untagged
from atomlink.text.names import Names
from atomlink.text.quantities import in_milligrams, rewritten
from atomlink.text.spelling import SpellingIndex, letters_in
from atomlink.text.tokens import default_tokens

_SHORTEST_CORRECTED = 4
_FEW_WORDS = 3  # In a longer term, only capitals tell an abbreviation from a word.
_WORD = re.compile(r"[^\W_]+")
_LEADING_CODE = re.compile(r"(?:[A-Z]\d\d(?:\.\w+)?|\d{3}\.\d+|[A-Z]?\d{5,}):?(?: [-:|])? (?=[A-Z][a-z])")
_OWN_ABBREVIATION = re.compile(r"\s?\(([A-Z][A-Z0-9]{1,7})\)$")


@dataclass(frozen=True)
class Vocabulary:
    """The words of a release, as they are spelt."""

    words: pa.Array
    uses: Array
    spellings: SpellingIndex
    long_forms: pa.Array  # of the abbreviations, and empty for other words
    is_plain_word: Array  # whether any name has it in small letters
    has_doses: bool

    @classmethod
    def of(cls, texts: pa.Array, long_forms: Mapping[str, str], least_uses: int = 1) -> "Vocabulary":
        written, uses = Counter[str](), Counter[str]()
        for part in in_parts(_words_in, texts):
            written.update(part)
        for word, count in written.items():
            uses[_folded(word)] += count
        uses = Counter({word: count for word, count in uses.items() if count >= least_uses})
        return cls(
            pa.array(list(uses), pa.string()),
            np.array(list(uses.values())),
            SpellingIndex.of(letters_in(uses), np.arange(len(uses))),
            pa.array([long_forms.get(word, "") for word in uses], pa.string()),
            np.array([word in written for word in uses]),
            bool(pc.any(pc.match_substring_regex(texts, r"\d ?(mg|MG)\b")).as_py()),
        )

    def look_up(self, words: Sequence[str]) -> Iterator["_Spelling"]:
        """Each word itself if it is known, or else the most used of those that are one slip away."""
        word, row, is_equal = self.spellings.near(letters_in(map(_folded, words)))
        is_best = ranks_by(word, np.where(is_equal, np.inf, self.uses[row])) == 0
        word, row, is_equal = word[is_best], row[is_best], is_equal[is_best]
        columns = (self.words.take(row), self.long_forms.take(row), self.is_plain_word[row], is_equal)
        return map(_Spelling, [words[at] for at in word.tolist()], *(own.tolist() for own in columns))


class _Spelling(NamedTuple):
    written: str
    meant: str
    long_form: str
    is_plain_word: bool
    is_known: bool


@dataclass(frozen=True)
class Readings:
    offsets: Array  # where each term's start. The first is the term as it was written.
    names: Names
    vectors: Quantised
    letters: Ragged  # without spaces and punctuation
    corrections: Array
    expansions: Array
    is_like_a_person: Array  # whether the term is two or three words with a capital each

    @classmethod
    def of(cls, terms: Sequence[str], vocabularies: Sequence[Vocabulary], encoder: TermEncoder) -> "Readings":
        bare = [_without_own_abbreviation(untagged(term)) for term in terms]
        words = [_WORD.findall(text) for text in bare]
        distinct = list({word for own in words for word in own})
        corrections, long_forms, plain_words = _replacements(distinct, vocabularies)
        rows, offsets = [], [0]
        for term, text, own in zip(terms, bare, words, strict=True):
            corrected = {word: corrections[word] for word in own if word in corrections}
            expanded = {
                word: long_forms[word]
                for word in own
                if word in long_forms and len(own) > 1
                if (word.isupper() and not text.isupper())
                or (len(own) <= _FEW_WORDS and word not in plain_words and not word.istitle())
            }
            is_like_a_person = 2 <= len(own) <= _FEW_WORDS and all(map(str.istitle, own))
            rows.append((term, 0, 0, is_like_a_person))
            if corrected or text != term:
                rows.append((_replaced(text, corrected), len(corrected), 0, is_like_a_person))
            if (
                vocabularies[0].has_doses
                and (converted := rewritten(text, in_milligrams)).lower() != text.lower()
            ):
                rows.append((_replaced(converted, corrected), len(corrected), 0, is_like_a_person))
            if code := _LEADING_CODE.match(text):
                rows.append((_replaced(text[code.end() :], corrected), len(corrected), 1, is_like_a_person))
            if expanded:
                rows.append(
                    (_replaced(text, corrected | expanded), len(corrected), len(expanded), is_like_a_person)
                )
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


def _words_in(texts: pa.Array) -> Counter[str]:
    return Counter(_WORD.findall(" ".join(texts.to_pylist())))


def _replacements(
    words: Sequence[str], vocabularies: Sequence[Vocabulary]
) -> tuple[dict[str, str], dict[str, str], set[str]]:
    """The likeliest spellings of unknown words, long forms, and the words that may well be plain ones."""
    found = [spelling for vocabulary in reversed(vocabularies) for spelling in vocabulary.look_up(words)]
    known = {own.written for own in found if own.is_known}
    corrections = {
        own.written: own.meant
        for own in found
        if own.written not in known and len(own.written) >= _SHORTEST_CORRECTED and own.written.isalpha()
    }
    long_forms = {own.written: own.long_form for own in found if own.is_known and own.long_form}
    return corrections, long_forms, {own.written for own in found if own.is_plain_word and own.is_known}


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
