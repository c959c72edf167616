"""Text as people write it: bytes to characters, and names to words."""

import codecs
import re
import string
import unicodedata
from collections.abc import Callable
from typing import Literal

TokenizerName = Literal["paper", "default"]
RESTRICTED = "[restricted name]"  # Stands for a name whose licence keeps it out of pages.

_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation.replace("-", ""))
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5\xce\xcf][\x80-\xbf]|[\xe2\xef][\x80-\xbf]{2}")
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


def decode_text(data: bytes) -> str:
    """The text of a file from an editor or a spreadsheet: UTF-8, UTF-16, or else Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        if _UTF8_SEQUENCE.search(data):
            raise  # Damaged UTF-8: another encoding would garble its good characters.
        return data.decode("cp1252")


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


def name_bytes(name: str) -> bytes:
    """What the byte models read."""
    return unicodedata.normalize("NFKD", name).lower().encode()


def jaccard(left: list[str], right: list[str]) -> float:
    """Shared words over all words. Two names without words share nothing."""
    union = len({*left, *right})
    return len(set(left) & set(right)) / union if union else 0.0
