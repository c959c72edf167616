"""What general rules say of two words: whether they are forms of one word, or opposites."""

import re
from functools import lru_cache

from atomlink.text.general_words import Standing, general_words
from atomlink.text.writing import ENDINGS, HARMLESS, OPPOSITES

DENIALS = frozenset(OPPOSITES["denials"])
_OPPOSITE_WORDS = {frozenset(pair.split("/")) for pair in OPPOSITES["words"]}
_OPPOSITE_PREFIXES = [pair.split("/") for pair in OPPOSITES["prefixes"]]
_DENYING_PREFIXES: list[str] = OPPOSITES["denying_prefixes"]
_OPPOSITE_PREFIXES += [["", prefix] for prefix in _DENYING_PREFIXES]
_SPELLINGS = [(re.compile(pattern), other) for pattern, other in HARMLESS["spellings"]]
_ANY_SPELLING = re.compile("|".join(pattern for pattern, _ in HARMLESS["spellings"]))
_PLURAL_ENDINGS = tuple(ending for _, ending in HARMLESS["plurals"])
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_PREFIXED_SYMBOL = re.compile("[a-z][A-Z]+")
_SHORTEST_WORD, _SHORTEST_ROOT = 3, 4
_SHORTEST_RESPELT = 5
# In capitals, a word as short as this may be a symbol. Catalogs have longer ones than terms do.
LONGEST_SYMBOL, LONGEST_SYMBOL_OF_A_CATALOG = 4, 6


def is_usual_word(word: str) -> bool:
    return general_words().standing_of(word) == Standing.USUAL


@lru_cache(1 << 16)
def respelt(word: str) -> str:
    """The word, which is in small letters, in its American spelling."""
    if len(word) >= _SHORTEST_RESPELT and _ANY_SPELLING.search(word):
        for pattern, other in _SPELLINGS:
            word = pattern.sub(other, word)
    return word


def have_one_umlaut(one: str, other: str) -> bool:
    """Whether the two are equal once their umlauts are written out."""
    return one.lower().translate(_UMLAUTS) == other.lower().translate(_UMLAUTS)


def are_noun_and_adjective(one: str, other: str) -> bool:
    """In either order, and in small letters: `pelvis` and `pelvic`."""

    def roots(word: str, kind: str) -> set[str]:
        found = (word.removesuffix(ending) for ending in ENDINGS[kind] if word.endswith(ending))
        return {root for root in found if len(root) >= _SHORTEST_ROOT}

    return any(
        roots(noun, "nouns") & roots(adjective, "adjectives")
        for noun, adjective in ((one, other), (other, one))
    )


def are_forms_of_one_word(one: str, other: str) -> bool:
    """Both are in small letters."""
    one, other = respelt(one), respelt(other)
    return one == other or is_plural_of(one, other) or is_plural_of(other, one)


def is_plural_of(plural: str, singular: str) -> bool:
    """Both are in small letters."""
    if (
        len(singular) < _SHORTEST_WORD
        or not plural.startswith(singular[:-2])
        or not plural.endswith(_PLURAL_ENDINGS)
    ):
        return False
    for ending, plural_ending in HARMLESS["plurals"]:
        if singular.endswith(ending) and plural == singular.removesuffix(ending) + plural_ending:
            if plural_ending == "es" and not ending:
                return singular.endswith(("s", "x", "z", "ch", "sh"))
            if plural_ending == "s" and singular.endswith("s"):
                return False
            # A short word with an s may be a symbol, and a Latin ending may make another word.
            is_regular = plural_ending in ("s", "es", "ies", "ae") and len(singular) > 3
            return is_regular or _are_words(plural, singular)
    return False


def _are_words(*words: str) -> bool:
    return all(general_words().standing_of(word) >= Standing.ENGLISH for word in words)


def are_opposites(one: str, other: str) -> bool:
    """Both are in small letters."""
    if _plainest(one) not in _opposites_of(other):
        return False
    short, long = sorted((one, other), key=len)
    standing_of = general_words().standing_of
    has_lost_a_letter = long[1:] == short and standing_of(long) and not standing_of(short)
    return not has_lost_a_letter


@lru_cache(1 << 15)
def known_opposites_of(word: str) -> list[str]:
    """Those that are words, but for mere denials. A plural's are plurals."""
    ending = "s" if _plainest(word) + "s" == word else ""
    others = (other + ending for other in _opposites_of(word))
    return [
        other
        for other in others
        if not (denies(other, word) or denies(word, other)) and general_words().standing_of(other)
    ]


def denies(word: str, root: str) -> bool:
    """Whether the word is the other with a prefix such as un. Both are in small letters."""
    return word.endswith(root) and word.removesuffix(root) in _DENYING_PREFIXES


@lru_cache(1 << 16)
def _opposites_of(word: str) -> frozenset[str]:
    """All that the rules can make, whether or not they are words."""
    word = _plainest(word)
    listed = {other for pair in _OPPOSITE_WORDS if word in pair for other in pair} - {word}
    return frozenset(listed) | {
        second + word[len(first) :]
        for pair in _OPPOSITE_PREFIXES
        for first, second in (pair, pair[::-1])
        if word.startswith(first) and len(word) - len(first) >= _SHORTEST_ROOT
    }


@lru_cache(1 << 16)
def _plainest(word: str) -> str:
    word = respelt(word)
    return (
        word[:-3] + "y" if word.endswith("ies") else word if word.endswith("us") else word.removesuffix("s")
    )


def has_inner_capitals(word: str) -> bool:
    """Whether it is written as eGFR and HBsAg are."""
    return not (word.islower() or word.isupper() or word.istitle()) and word.lower() != word


def is_shouted(text: str) -> bool:
    """Whether it is several words in capitals, whose case therefore says nothing."""
    return " " in text and text.isupper()


def is_symbol(word: str, text: str) -> bool:
    """Whether the word's capitals mark it as a symbol or an abbreviation, in the text that has it."""
    if word.isupper():
        return len(word) <= LONGEST_SYMBOL_OF_A_CATALOG and not is_shouted(text)
    return has_inner_capitals(word)


def case_matters(ours: str, theirs: str, term: str, name: str, is_numbered: bool) -> bool:
    """Whether a word of the term and one of the name, equal but for case, may be different symbols.

    A word `is_numbered` if digits follow it at once, as in a gene's symbol.
    """
    if len(ours) == 1:
        # A letter that hangs on a plain word is a label, and anti-c and anti-C are two.
        return f"-{theirs}" in name and bool(re.search(rf"[a-z]-{re.escape(theirs)}(?![\w-])", name))
    if ours.isupper() or theirs.isupper():
        # Capitals hide what parts Co from CO, and eGFR from EGFR.
        mixed = theirs if ours.isupper() else ours
        is_like_an_element = (
            len(mixed) == 2 and mixed.istitle() and mixed.lower() not in HARMLESS["short_words"]
        )
        if is_like_an_element or _PREFIXED_SYMBOL.fullmatch(mixed):
            return True
    if is_shouted(term) or is_shouted(name):
        return False
    if has_inner_capitals(ours) or has_inner_capitals(theirs):
        plainer = theirs if has_inner_capitals(ours) else ours
        if plainer.islower() or plainer.istitle():
            return len(plainer) <= LONGEST_SYMBOL and is_usual_word(plainer.lower())
        return len(plainer) <= LONGEST_SYMBOL_OF_A_CATALOG
    if not (ours.isupper() or theirs.isupper()):
        return False
    is_alone = " " not in name
    if (ours.istitle() or theirs.istitle()) and (is_numbered or (is_alone and len(ours) <= 3)):
        return True
    longest = LONGEST_SYMBOL_OF_A_CATALOG if theirs.isupper() and is_alone else LONGEST_SYMBOL
    return _SHORTEST_WORD <= len(ours) <= longest and is_usual_word(ours.lower())
