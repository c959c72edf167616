"""What people write around a term: tags that change nothing, and doubts and denials that change all."""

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
_DOUBTS = r"""
    no not never nil none non denies denied deny without w/o absent absence free neg negative -ve excluded
    exclude rule ruled r/o resolved possible possibly poss probable probably prob likely unlikely maybe
    perhaps suspect suspected suspicion susp query questionable presumed presumptive unconfirmed vs versus
    history h/o hx fh fhx f/h pmh past previous prior former s/p family mother father sister brother
    risk screen screening exposure fear carrier
"""
DOUBTS = frozenset(_DOUBTS.split())
_DOUBT = re.compile(
    rf"[?¿]|\([-\u2212\u2013]\)|(?<=[\s:])[-\u2212\u2013]$|(?<=[a-z]{{4}})-$|^[-\u2212\u00f8\u2205]\s?(?=[a-z])"
    rf"|(?<![\w/])(?:{'|'.join(_DOUBTS.split())})(?![\w/])"
)


def untagged(text: str) -> str:
    """Without the kind of concept in brackets, or a word for "not further specified"."""
    return _TAGS.sub("", " ".join(text.split())) if _HINT.search(text) else text


def doubts_in(text: str) -> list[str]:
    """The marks and words by which a text may say that something is unsure, absent, past or another's."""
    return _DOUBT.findall(untagged(text).strip().lower())


def as_typed(text: str) -> str:
    """Terms that are equal in this form are the same term."""
    return " ".join(text.casefold().split())


def is_abbreviation(text: str) -> bool:
    return len(text) <= 8 and " " not in text and sum(map(str.isupper, text)) >= max(2, len(text) // 3)


UNTAGGED = Stemming("untagged-stems", lambda text: stems(untagged(text)), keys_of)
