"""The kinds of difference between two names, what may explain one, and how each is worded."""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple


class Kind(IntEnum):
    # These reverse a meaning.
    DOSE = auto()
    QUANTITY = auto()
    SYMBOL = auto()
    OPPOSITE = auto()
    DENIAL = auto()
    REVERSAL = auto()
    # These leave two names looking alike.
    DOUBT = auto()
    MARK = auto()
    CASE = auto()
    SPELLING = auto()
    # These are a matter of wording.
    ABBREVIATION = auto()
    MEASURE = auto()  # two quantities that may or may not be the same
    ORDER = auto()
    WORDS = auto()
    ONLY_IN_TERM = auto()
    ONLY_IN_NAME = auto()


class Explanation(IntEnum):
    """From the most general to the most particular."""

    WRITING = auto()  # a general rule of it
    SLIP = auto()
    CATALOG = auto()
    EXAMPLES = auto()


_DECISIVE = frozenset((Kind.DOSE,))
_REVERSING = _DECISIVE | {Kind.QUANTITY, Kind.SYMBOL, Kind.OPPOSITE, Kind.DENIAL, Kind.REVERSAL}
_OF_WORDING = frozenset(kind for kind in Kind if kind >= Kind.ABBREVIATION)
_WORDING = {
    Kind.DOSE: "dose differs",
    Kind.QUANTITY: "quantity differs",
    Kind.SYMBOL: "number or symbol differs",
    Kind.OPPOSITE: "opposites",
    Kind.DENIAL: "doubt or denial",
    Kind.REVERSAL: "order is reversed",
    Kind.DOUBT: "doubt or denial",
    Kind.MARK: "mark differs",
    Kind.CASE: "case differs",
    Kind.SPELLING: "may only look alike",
    Kind.ABBREVIATION: "ambiguous abbreviation",
    Kind.MEASURE: "quantity may differ",
    Kind.ORDER: "order differs",
    Kind.WORDS: "words differ",
    Kind.ONLY_IN_TERM: "broader, as only the term has",
    Kind.ONLY_IN_NAME: "narrower, as only the name has",
}
_LONGEST_QUOTED = 80


class Difference(NamedTuple):
    kind: Kind
    in_term: str
    in_name: str
    explanation: Explanation | None = None

    def __str__(self) -> str:
        sides = [text[:_LONGEST_QUOTED] for text in (self.in_term, self.in_name) if text]
        if self.explanation:
            return " for ".join(text or "nothing" for text in (self.in_term, self.in_name))
        if self.kind in (Kind.DOUBT, Kind.DENIAL, Kind.MARK):
            sides = [f'"{text}"' for text in sides]
        return f"{_WORDING[self.kind]}: {', '.join(sides)}"


def unexplained(differences: Iterable[Difference]) -> list[Difference]:
    return [difference for difference in differences if difference.explanation is None]


def show_opposites(differences: Iterable[Difference]) -> bool:
    """Whether the names cannot mean the same. Beside other wording, only a dose is that sure."""
    kinds = {difference.kind for difference in unexplained(differences)}
    return bool(kinds & _DECISIVE or (kinds & _REVERSING and not kinds & _OF_WORDING))


def show_a_near_miss(differences: Iterable[Difference]) -> bool:
    """Whether the names are opposites, or are worded alike and still not the same."""
    kinds = {difference.kind for difference in unexplained(differences)}
    return bool(kinds & _DECISIVE or (kinds and not kinds & _OF_WORDING))
