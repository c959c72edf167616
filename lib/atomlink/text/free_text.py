"""What people write around a term: its kind in brackets, or words for "not further specified"."""

import re

from atomlink.text.names import Stemming, keys_of
from atomlink.text.stems import stems

_KINDS_OF_CONCEPT = """
    abnormality body clinical condition diagnosis disease disorder drug dx entity event finding
    medicinal morphologic observable organism procedure product qualifier regime situation structure
    substance symptom therapy value
"""
_KIND = f"(?:{'|'.join(_KINDS_OF_CONCEPT.split())})"
_UNSPECIFIED = r"(?:(?:site |type )?unspecified(?: site| type)?|unspec|not otherwise specified|n\.?o\.?s)"
_TAGS = re.compile(
    rf"(?<=\S)(?:\s?[(\[](?:{_KIND}(?:[ /]{_KIND})*|{_UNSPECIFIED})[)\]]|(?:,\s?|\s-\s|\s){_UNSPECIFIED}\.?)"
    rf"(?=$|\s?[(\[])|^unspecified\s(?=\S)",
    re.IGNORECASE,
)
_HINT = re.compile(r"[)\]]|spec|n\.?o\.?s\.?$", re.IGNORECASE)
_KIND_TAG = re.compile(rf"(?<=\S) ?[(\[]({_KIND}(?:[ /]{_KIND})*)[)\]]$", re.IGNORECASE)
_UNSPECIFIED_END = re.compile(
    rf"(?<=\S)(?: ?[(\[]{_UNSPECIFIED}\.?[)\]]|(?:, ?| - | ){_UNSPECIFIED}\.?)$|^unspecified (?=\S)",
    re.IGNORECASE,
)


def untagged(text: str) -> str:
    """Without the kind of concept in brackets, or a word for "not further specified"."""
    return _TAGS.sub("", " ".join(text.split())) if _HINT.search(text) else text


def split_tag(text: str) -> tuple[str, str]:
    """The text without a kind of concept in brackets at its end, and that kind in small letters."""
    tag = _KIND_TAG.search(text) if text.endswith((")", "]")) else None
    return (text[: tag.start()], tag[1].lower()) if tag else (text, "")


def without_unspecified(text: str) -> str:
    return _UNSPECIFIED_END.sub("", text) if _HINT.search(text) else text


def as_typed(text: str) -> str:
    """Terms that are equal in this form are the same term."""
    return " ".join(text.casefold().split())


def is_abbreviation(text: str) -> bool:
    return len(text) <= 8 and " " not in text and sum(map(str.isupper, text)) >= max(2, len(text) // 3)


UNTAGGED = Stemming("untagged-stems", lambda text: stems(untagged(text)), keys_of)
