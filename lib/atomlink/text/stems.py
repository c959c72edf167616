"""English names reduced to stems, so that spelling, plurals and numerals do not hide a match."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array
from atomlink.text.tokens import default_tokens


class Kind(IntEnum):
    """Words whose difference usually means another concept, however alike the rest."""

    PLAIN = 0
    NUMBER = 1
    TYPE = 2
    SIDE = 3
    NEGATION = 4


def _words(text: str) -> list[str]:
    return text.split()


# These say which part of a name is the cause, the place or the goal.
DIRECTIONS = frozenset(_words("after before due during following from in into to without"))
SIGNS = frozenset("+-")
_FILLERS = frozenset(_words("an and at by for nos of on the type"))
_COUNTED = frozenset(_words("class complex factor grade group lobule nerve stage type"))
_SIGN_OF = {"positive": "+", "negative": "-"}
_GREEK = dict(zip("αβγδεκλ", _words("alpha beta gamma delta epsilon kappa lambda"), strict=True))
CARDINALS, ORDINALS, ROMAN_NUMERALS = (
    {word: str(number) for number, word in enumerate(_words(words), 1)}
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
        "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii",
    )
)
_NUMERALS = CARDINALS | ORDINALS | ROMAN_NUMERALS
_KINDS = {
    **dict.fromkeys([*_GREEK.values(), "dominant", "recessive"], Kind.TYPE),
    **dict.fromkeys(
        _words(
            "left right bilateral unilateral upper lower anterior posterior superior inferior medial lateral "
            "proximal distal dorsal ventral internal external inner outer superficial deep male female"
        ),
        Kind.SIDE,
    ),
    **dict.fromkeys(_words("no non not without negative absent anti except"), Kind.NEGATION),
}
_ENDINGS = (("ies", "y"), ("oses", "osis"), ("sses", "ss"), ("uses", "us"), ("ae", "a"), ("ei", "eus"))
_PIECE = re.compile(r"\d+(?:\.\d+)*|[^\d+-]+|[+-]")
_PREFIXED = re.compile(
    r"\b(pre|post|sub|supra|infra|extra|intra|inter|para|peri|retro|hemi|semi|pseudo|hyper|hypo)[-_](?=[a-z]{4})",
    re.IGNORECASE,
)
_MARKERS = re.compile(r"(?<![^\s(,])(?:[A-Z][A-Za-z]{0,2}\d*[+-]/?){2,}(?![^\s),])")
# Each pattern comes after what a name must have for it, which is far quicker to look for.
_SPELT_OUT = [
    (hint, re.compile(pattern, re.IGNORECASE), words)
    for hint, pattern, words in (
        (".", r"(?<![^\s(/=<>-])\.(?=\d)", "0."),
        ("-", r"(?<![^\s(=])-(?=\d)", "minus "),
        (" to", r"\b(?:due|secondary) to\b", "due"),
        (" by", r"\bcaused by\b", "due"),
        ("/", r"/(?=[^/,;]+ ratio\b)", " to "),
        ("ß", r"\bß\b", "beta"),
        ("↑", "↑", " increased "),
        ("↓", "↓", " decreased "),
    )
]
ROMAN_SUBTYPE = re.compile(r"(i{1,3}|iv|vi{1,3})([a-e])")


def stems(name: str) -> list[str]:
    name = name.replace("\u2212", "-")
    lower = name.lower()
    if "-" in name or "+" in name:
        name = _MARKERS.sub(lambda markers: re.sub(r"([+-])/?", r"\1, ", markers[0]), name)
    for hint, pattern, words in _SPELT_OUT:
        name = pattern.sub(words, name) if hint in lower else name
    tokens, found = joined_tokens(name), []
    for before, token in pairwise(["", *tokens]):
        if (token == "x" and before not in _COUNTED) or (len(tokens) == 1 and token in _NUMERALS):
            found.append(token)
        elif token not in _FILLERS:
            found += _evened_out(token)
    return found or tokens


def joined_tokens(name: str) -> list[str]:
    """With no break after a prefix: `post-traumatic` is one word."""
    return default_tokens(_PREFIXED.sub(r"\1", name))


def kind_of(stem: str) -> Kind:
    if stem[0].isdigit():
        return Kind.NUMBER
    return Kind.TYPE if len(stem) == 1 else _KINDS.get(stem, Kind.PLAIN)


def kinds_of(vocabulary: pa.Array) -> Array:
    return np.fromiter(map(kind_of, vocabulary.to_pylist()), np.int8, len(vocabulary))


@lru_cache(1 << 18)
def _evened_out(token: str) -> tuple[str, ...]:
    if len(token) == 4 and token.isalpha() and token.endswith("s"):
        return (token,)  # As often an abbreviation as a plural.
    return tuple(
        _SIGN_OF.get(stem, stem.replace("k", "c") if len(stem) > 7 else stem) for stem in stems_of(token)
    )


@lru_cache(1 << 18)
def stems_of(token: str) -> tuple[str, ...]:
    """Matchers of format version 1 read these too."""
    if subtype := token != "via" and ROMAN_SUBTYPE.fullmatch(token):
        return _NUMERALS[subtype[1]], subtype[2]
    if token.startswith("non") and len(token) > 7:
        return "non", *stems_of(token[3:])
    if token.isalpha():
        return (_NUMERALS.get(token) or _GREEK.get(token) or _stem(token),)
    return tuple(_PIECE.findall(re.sub(r"^(\d+)(st|nd|rd|th)$", r"\1", token)))


def _stem(word: str) -> str:
    if len(word) <= 3:
        return word
    for plural, singular in _ENDINGS:
        if word.endswith(plural):
            word = word.removesuffix(plural) + singular
            break
    else:
        word = word if word.endswith(("ss", "us", "is")) else word.removesuffix("s")
    if len(word) > 5:  # British spellings
        word = re.sub(r"(?<=[bt])re$", "er", re.sub(r"[ao]e(?=.)", "e", word)).replace("our", "or")
    return word
