"""A name as words, numbers and marks, each with the text that it was written as.

Only punctuation that merely separates is no token. Any character that is not known to do so is a mark.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from atomlink.text.quantities import THOUSANDS
from atomlink.text.stems import CARDINALS, ORDINALS, ROMAN_NUMERALS, ROMAN_SUBTYPE
from atomlink.text.writing import HARMLESS

PLACES = frozenset(HARMLESS["places"])
FILLERS = PLACES | frozenset(HARMLESS["fillers"])
OPTIONAL = frozenset(HARMLESS["optional"])
_SAME: dict[str, str] = HARMLESS["same"]
_GREEK_LETTERS = {
    chr(code): unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
    for code in range(0x3B1, 0x3CA)
}
_GREEK_NAMES = frozenset(_GREEK_LETTERS.values())

_LETTER = r"[^\W\d_\u0391-\u03c9]"
_TOKEN = re.compile(
    rf"""
    ( (?: [\s_()\[\]{{}}"] | [,;:](?!\d) | (?<!\d)[,;:] | \.(?!\d)
        | (?<=[^\W\d_]{{2}})'[sS]?(?![^\W_]) | (?<=[^\W\d_])'(?=[^\W\d_]{{2}}) | (?<!\S)'(?=\w)
        | (?<=[^\W_])-(?=[\w(\[]) | (?<=[)\]'+%])-(?=[\w(\[]) | (?<=\s)-+(?=\s+\S)
        | (?<=[a-z]{{3}})-(?=\ (?:and|or)\ )    # pre- and postnatal
    )*+ )
    ( [A-Za-z](?:\.[A-Za-z])+(?![^\W_])    # I.V.
    | (?i: (?:due|secondary)\ to | caused\ by | w/o ) (?![^\W_]) | [wW]/(?=\s|[A-Za-z]{{4}})
    | {_LETTER}+
    | \d+(?i:st|nd|rd|th)(?![^\W_]) | {THOUSANDS}(?![\d-]) | \d+(?:\.\d+)*
    | (?<![^\W_])\.\d+    # After a letter, the point may end a word or start a number. It is a mark.
    | \++ | [<>]= | \S
    )
    """,
    re.VERBOSE,
)
# In a run of markers such as T-B+NK-, each hyphen is a minus.
_MARKERS = re.compile(r"(?<![^\s(,])(?=\S*\+)(?:[A-Za-z]{1,3}\d*[+-]/?){2,}(?![^\s),])")
_TYPOGRAPHIC = str.maketrans(
    "\u2018\u2019\u2032\u02b9\u00b4`\u201c\u201d\u2010\u2011\u2012\u2013\u2014\u2212\u00b5\u2044",
    "''''''\"\"------\u03bc/",
) | dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u00ae\u2122"))
_RAISED_AFTER_A_DIGIT = re.compile(r"(?<=\d)(?=[\u00b2\u00b3\u00b9\u2070-\u207b])")
_FRACTION_AFTER_A_DIGIT = re.compile(r"(?<=\d)(?=[\u00bc-\u00be\u2150-\u215e])")
_ACCENTS = re.compile(r"[\u0300-\u0333]")
_BREAK = re.compile(r"[,;:()\[\]-].*\s|\s.*[,;:()\[\]-]")


class Form(IntEnum):
    WORD = 0
    LETTER = 1  # one alone, Latin or Greek
    NUMBER = 2
    ORDINAL = 3
    MARK = 4


class Token(NamedTuple):
    key: str  # equal for tokens that are only written in other ways
    form: Form
    text: str
    gap: str  # the spaces and punctuation before it
    fillers: tuple[str, ...]  # the words such as "of the" before it

    @property
    def starts_a_phrase(self) -> bool:
        return bool(self.fillers or _BREAK.search(self.gap))

    @property
    def is_attached(self) -> bool:
        """Whether no space parts it from the token before."""
        return " " not in self.gap and not self.fillers


def tidied(text: str) -> str:
    """With one kind of space, dash and quote, and without invisible characters."""
    if not text.isascii():
        text = _FRACTION_AFTER_A_DIGIT.sub(" ", _RAISED_AFTER_A_DIGIT.sub("^", text))
        text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHIC)).translate(_TYPOGRAPHIC)
    return " ".join(text.split())


@lru_cache(1 << 10)
def tokens_of(text: str) -> tuple[Token, ...]:
    """The tokens of a tidied text."""
    if "+" in text:
        text = _MARKERS.sub(lambda markers: re.sub(r"([+-])/?", r"\1;", markers[0]), text)
    tokens: list[Token] = []
    fillers: tuple[str, ...] = ()
    has_small_letters, before = not text.isupper(), ""
    # The last token is a sentinel, so that closing punctuation has a token to stand before.
    for gap, written in _TOKEN.findall(text + ")\0")[:-1]:
        is_symbol = has_small_letters and len(written) > 1 and written.isupper()
        pieces = _pieces(written)
        key = pieces[0][0]
        if key in FILLERS and not is_symbol:
            fillers += (key,)
        else:
            if key in ("v", "x") and before in HARMLESS["counted"]:
                pieces = ((ROMAN_NUMERALS[key], Form.NUMBER, written),)
            for piece in pieces:
                tokens.append(Token(*piece, gap, fillers))
                gap, fillers = "", ()
        before = key
    if fillers and (not tokens or fillers[-1] == "an" or not OPTIONAL.issuperset(fillers)):
        tokens.append(Token(" ".join(fillers), Form.WORD, " ".join(fillers), " ", ()))
    return tuple(tokens)


def is_plain_word(written: str) -> bool:
    """Whether these letters are a word that no rule of writing reads as anything else."""
    key = written.lower()
    return _pieces(written) == ((key, Form.WORD, written),) and key not in FILLERS


def quoted(tokens: Sequence[Token]) -> str:
    """Some tokens of a name, for people to read."""
    text = "".join(token.text for token in tokens[:1])
    for token in tokens[1:]:
        text += (token.gap.strip("()[]") if token.is_attached else " ") + token.text
    return text


@lru_cache(1 << 17)
def _pieces(written: str) -> tuple[tuple[str, Form, str], ...]:
    """Each with its key, form and text. A few tokens, such as IIIa, hold two."""
    if written == "ß":
        return (("beta", Form.LETTER, written),)
    lower = written.casefold()
    key = _ACCENTS.sub("", unicodedata.normalize("NFD", lower)) or lower
    if key[0].isdigit() or (key[0] == "." and len(key) > 1):
        if key[-1].isalpha():
            return ((f"{key[:-2]}th", Form.ORDINAL, written),)
        number = re.sub(r"^\.", "0.", re.sub(r"^(\d+)\.0$", r"\1", key.replace(",", "")))
        return ((number, Form.NUMBER, written),)
    if key.startswith("++"):
        return (str(len(key)), Form.NUMBER, ""), ("+", Form.MARK, written)
    # Short words in capitals are symbols, as RT and W are.
    if key in _SAME and not (written.isupper() and written.isalpha() and len(written) <= 2):
        key = _SAME[key]
    if not key[0].isalpha():
        return ((key, Form.MARK, written),)
    key = _GREEK_LETTERS.get(key, key.replace(".", ""))
    if key in ORDINALS:
        return ((f"{ORDINALS[key]}th", Form.ORDINAL, written),)
    if key in CARDINALS or (key in ROMAN_NUMERALS and key not in ("v", "x")):
        return ((CARDINALS.get(key) or ROMAN_NUMERALS[key], Form.NUMBER, written),)
    if key != "via" and (subtype := ROMAN_SUBTYPE.fullmatch(key)) and "." not in written:
        return (ROMAN_NUMERALS[subtype[1]], Form.NUMBER, written[:-1]), (key[-1], Form.LETTER, written[-1])
    return ((key, Form.LETTER if len(key) == 1 or key in _GREEK_NAMES else Form.WORD, written),)
