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
    r"[?¿\uff1f~±≈≠¬↑↓\u2600-\u27bf\U0001f300-\U0001faff]|\+/-|[(\[][-\u2212\u2013]+[)\]]"
    rf"|(?<=[\s:])[-\u2212\u2013]+\.?$|(?<=[a-z]{{4}})-$|^[-\u2212\u00f8\u2205]\s?(?=[a-z])"
    rf"|(?<![\w/])(?:{'|'.join(_DOUBTS.split())})(?![\w/])"
)

_CONFUSED = """
    emia/uria phagia/phasia/plasia ectomy/ostomy/otomy itis/osis ureter/urethr ileo/ilio ileum/ilium
    lipo/lympho myelo/myo
"""
_LOOK_ALIKES = [set(group.split("/")) for group in _CONFUSED.split()]
_WORD, _WORD_PART = re.compile(r"[a-z]+"), re.compile("|".join(re.findall(r"\w+", _CONFUSED)))


def untagged(text: str) -> str:
    """Without the kind of concept in brackets, or a word for "not further specified"."""
    return _TAGS.sub("", " ".join(text.split())) if _HINT.search(text) else text


def doubts_in(text: str) -> list[str]:
    """The marks and words by which a text may say that something is unsure, absent, past or another's."""
    return _DOUBT.findall(untagged(text).strip().lower())


def are_look_alikes(one: str, other: str) -> bool:
    """Whether the two differ in word parts that are close in spelling, and not in meaning."""
    ours, theirs = (set(_WORD.findall(text.lower())) for text in (one, other))
    ours, theirs = ours - theirs, theirs - ours
    if any(
        f"a{word}" in others
        for words, others in ((ours, theirs), (theirs, ours))
        for word in words
        if len(word) > 6
    ):
        return True
    parts = [{part for word in words for part in _WORD_PART.findall(word)} for words in (ours, theirs)]
    return any(group & parts[0] and group & parts[1] - parts[0] for group in _LOOK_ALIKES)


def as_typed(text: str) -> str:
    """Terms that are equal in this form are the same term."""
    return " ".join(text.casefold().split())


def is_abbreviation(text: str) -> bool:
    return len(text) <= 8 and " " not in text and sum(map(str.isupper, text)) >= max(2, len(text) // 3)


UNTAGGED = Stemming("untagged-stems", lambda text: stems(untagged(text)), keys_of)
