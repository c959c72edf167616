"""Names to words, and the forms in which names count as equal."""

import re
import string
import unicodedata
from collections.abc import Callable

from atomlink.config import TokenizerName

_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation.replace("-", ""))
_POSSESSIVE = re.compile(r"(?<=\w)'s\b")
_WORD = re.compile(
    r"""
    [^\W_]+ (?: (?<=\d) \. (?=\d) [^\W_]+ )*    # letters and digits, with decimal points
    (?: \++ (?![^\W_]) | \+ (?=[^\W\d_]) | -(?=[,;)/]|$) | (?<=\d)-(?=\s) )?    # a sign: CD4+, CD4+CD8-
    | (?<=\() [+-] (?=\))    # a rotation or charge on its own: (+)-camphor
    | [<>]=? | [%\u2264\u2265]
    """,
    re.VERBOSE,
)
_TYPOGRAPHIC = str.maketrans("\u2018\u2019\u2010\u2011\u2012\u2013\u2014\u2212", "''------")


def paper_tokens(name: str) -> list[str]:
    """Yip's rule: lower-case, delete ASCII punctuation except hyphens, split on white space."""
    return name.lower().translate(_DELETE_PUNCTUATION).split()


def default_tokens(name: str) -> list[str]:
    """Fold case and accents, split at punctuation, and keep the marks that carry meaning."""
    if not name.isascii():
        decomposed = unicodedata.normalize("NFKD", name).translate(_TYPOGRAPHIC)
        name = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    name = name.casefold()
    if "'" in name:
        name = _POSSESSIVE.sub("", name).replace("'", "")
    return _WORD.findall(name)


TOKENIZERS: dict[TokenizerName, Callable[[str], list[str]]] = {
    "paper": paper_tokens,
    "default": default_tokens,
}


def plain(name: str) -> str:
    """Names that are equal in this form count as one string."""
    return " ".join(default_tokens(name))


def name_bytes(name: str) -> bytes:
    """What the byte models read."""
    return unicodedata.normalize("NFKD", name).lower().encode()


def jaccard(left: list[str], right: list[str]) -> float:
    """Shared words over all words. Two names without words share nothing."""
    union = len({*left, *right})
    return len(set(left) & set(right)) / union if union else 0.0
