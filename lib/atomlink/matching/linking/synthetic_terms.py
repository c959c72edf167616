"""Free text made from a release's own names, whose answers are therefore known."""

import random
import re
import string
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from atomlink.matching.linking.candidates import Withheld
from atomlink.matching.linking.name_set import NameSet
from atomlink.numeric.arrays import Array

NO_CONCEPT = -1
_COMMON_WORDS = """
    a about after all also and are as at be been but by call can come day did do for from get go had has have
    he her his how i if in is it last me more my new next no not now of on one or our out please see she so
    some that the their them then there they this time to today up very was we week went were what when will
    with would year you your
"""
_MODIFIERS = "left right bilateral mild moderate severe acute chronic recurrent early late slight constant"
_ENDINGS = ("s", "ed", "ing", "ic", "al", "ia", "y", "ness", "ous", "ion")


class SyntheticTerms(NamedTuple):
    texts: list[str]
    truth: Array  # a concept, or NO_CONCEPT
    withheld: Withheld

    def take(self, rows: Array) -> "SyntheticTerms":
        withheld = Withheld(*(column[rows] for column in self.withheld))
        return SyntheticTerms([self.texts[row] for row in rows], self.truth[rows], withheld)

    def have_become_other_names(self, term: Array, is_right: Array, is_equal: Array) -> Array:
        """For each candidate, whether a change has made its term the name of a wrong concept alone."""
        right, wrong = (np.bincount(term, is_equal & own, len(self.texts)) for own in (is_right, ~is_right))
        is_long = np.array([" " in text or not text.isupper() for text in self.texts])
        return ((wrong > 0) & (right == 0) & (self.withheld.concept == NO_CONCEPT) & is_long)[term]


def synthetic_terms(names: NameSet, is_unseen: Array, count: int, seed: int) -> SyntheticTerms:
    """Only the concepts that the encoder has not seen can show how it does on a name that is new to it."""
    writer = _Writer(names, random.Random(seed))
    sizes = np.diff(names.offsets)[names.concept_of]
    everything, unseen = np.arange(len(names.names)), is_unseen[names.concept_of]
    count = min(count, 20 * len(everything))
    rows: list[tuple[str, int, int, int]] = []

    def drawn(pool: Array, share: float) -> Iterator[tuple[str, int, int]]:
        # Large concepts are asked for more often, though not in proportion.
        chances = sizes[pool] ** -0.5
        wanted = min(round(share * count), 3 * len(pool))
        for row in writer.rng.choices(pool.tolist(), chances.tolist(), k=wanted) if wanted else ():
            yield writer.name(row), int(names.concept_of[row]), int(names.names.keys[row])

    for change, share in writer.changes():
        rows += [(change(text), concept, NO_CONCEPT, 0) for text, concept, _ in drawn(everything, share)]
    # Concepts that share a long name are mostly duplicates, so finding the other one is no mistake.
    unseen &= names.is_abbreviation | (names.by_key.find(names.names.keys, 2).lengths == 1)
    for text, concept, key in drawn(everything[unseen & (sizes > 1)], 0.3):
        rows.append((writer.sometimes_mistyped(text), concept, concept, key))
    for text, concept, _ in drawn(everything[unseen], 0.1):
        rows.append((writer.sometimes_mistyped(text), NO_CONCEPT, concept, 0))
    rows += [(writer.no_term(), NO_CONCEPT, NO_CONCEPT, 0) for _ in range(round(0.18 * count))]
    writer.rng.shuffle(rows)
    texts, truth, concepts, keys = zip(*rows, strict=True)
    withheld = Withheld(np.array(concepts), np.array(keys, np.uint64))
    return SyntheticTerms(list(texts), np.array(truth), withheld)


def mistyped(text: str, rng: random.Random) -> str:
    """With one letter left out, put in, replaced, or swapped with the next."""
    places = [at for at, letter in enumerate(text) if letter.isalpha()] or [0]
    at, letter = rng.choice(places), rng.choice(string.ascii_lowercase)
    before, here, after = text[:at], text[at : at + 1], text[at + 1 :]
    return before + rng.choice([after, letter + here + after, letter + after, after[:1] + here + after[1:]])


class _Writer:
    def __init__(self, names: NameSet, rng: random.Random) -> None:
        self.names, self.rng = names.names, rng

    def changes(self) -> Sequence[tuple[Callable[[str], str], float]]:
        """Those that leave the concept the best answer, and the share of each."""
        return [
            (str, 0.14),
            (self.reordered, 0.05),
            (lambda text: mistyped(text, self.rng), 0.1),
            (lambda text: mistyped(mistyped(self.reordered(text), self.rng), self.rng), 0.03),
            (self.with_modifier, 0.05),
            (self.shortened, 0.03),
            (self.inflected, 0.03),
            (self.initials, 0.01),
        ]

    def name(self, row: int) -> str:
        return self.names.texts[row].as_py()

    def sometimes_mistyped(self, text: str) -> str:
        return mistyped(text, self.rng) if self.rng.random() < 0.1 else text

    def reordered(self, text: str) -> str:
        first, *rest = text.split()
        return f"{' '.join(rest)}, {first}" if rest and self.rng.random() < 0.7 else f"{text}, unspecified"

    def with_modifier(self, text: str) -> str:
        word = self.rng.choice([self.rng.choice(_MODIFIERS.split()), self._word_in_use()])
        return self.rng.choice([f"{word} {text}", f"{text}, {word}"])

    def shortened(self, text: str) -> str:
        words = text.split()
        if len(words) > 2:
            del words[self.rng.randrange(len(words))]
        return " ".join(words)

    def inflected(self, text: str) -> str:
        if not (words := re.findall(r"[a-zA-Z]{4,}", text)):
            return text
        word = self.rng.choice(words)
        return text.replace(
            word, word[: max(4, len(word) - self.rng.randrange(4))] + self.rng.choice(_ENDINGS)
        )

    def initials(self, text: str) -> str:
        words = text.split()
        return "".join(word[0] for word in words).upper() if 2 < len(words) < 6 else text

    def no_term(self) -> str:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.15:
            numbers = [str(rng.randrange(rng.choice([13, 32, 2100]))) for _ in range(rng.randint(1, 3))]
            return rng.choice("-/.: ").join(numbers + [self._unknown_word()[:3]] * (rng.random() < 0.3))
        if kind < 0.5:
            return self._person()
        if kind < 0.7:
            words = [self._unknown_word(), *(self._rare_word() for _ in range(rng.choice([0, 1, 1, 1, 2])))]
            return " ".join(rng.sample(words, len(words)))
        makers = [lambda: rng.choice(_COMMON_WORDS.split()), self._unknown_word, self._word_in_use]
        return " ".join(make() for make in rng.choices(makers, [5, 2, 2], k=rng.randint(2, 12)))

    def _person(self) -> str:
        """Short names of diseases often start with a surname, and given names are short and like anything."""
        rng, drawn = self.rng, (self.name(self.rng.randrange(len(self.names))).split() for _ in range(30))
        surname = next(
            (own[0] for own in drawn if len(own) == 2 and own[0].istitle() and own[1].islower()), ""
        )
        given = min((self._rare_word() for _ in range(rng.choice([1, 4, 12]))), key=len)
        given = rng.choice([given, mistyped(given, rng), self._unknown_word()])
        return rng.choice(["{} {}", "{} {}", "{1}, {0}"]).format(given, surname or self._rare_word()).title()

    def _word_in_use(self) -> str:
        return self.names.vocabulary[int(self.rng.choice(self.names.words.values))].as_py()

    def _rare_word(self) -> str:
        return self.names.vocabulary[self.rng.randrange(len(self.names.vocabulary))].as_py()

    def _unknown_word(self) -> str:
        return self._rare_word()[: self.rng.randint(2, 4)] + self._rare_word()[-self.rng.randint(2, 4) :]
