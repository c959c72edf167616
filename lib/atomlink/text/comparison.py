"""Lists what separates a term from a name, and says of each difference what explains it, if anything."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from atomlink.text import quantities
from atomlink.text.differences import Difference, Explanation, Kind, unexplained
from atomlink.text.free_text import is_abbreviation, split_tag, without_unspecified
from atomlink.text.leftovers import initials_of
from atomlink.text.parsing import tidied, tokens_of
from atomlink.text.small_differences import case_or_one_edit
from atomlink.text.token_pairing import TokenPairing
from atomlink.text.usage import Usage
from atomlink.text.writing import HARMLESS

_BRACKETED_END = re.compile(r" ?\(([^\W\d_]{2,8})\)$")
_SUBTYPE = re.compile(r"\d[A-Za-z]")  # 1g is as often that as a gram, and its tokens tell either apart.
_PAIRS_TRIED, _LEAST_LIKENESS = 3, 50
_SHORT = 8  # letters, up to which a term may be an abbreviation

Differences = tuple[Difference, ...]


@lru_cache(1 << 13)
def differences(term: str, name: str, usage: Usage | None = None) -> Differences:
    """Without a catalog's `usage`, only general rules of writing explain. Mere punctuation is not listed."""
    if term == name:
        return ()
    if small := case_or_one_edit(term, name, usage):
        return (small,)
    found: list[Difference] = []
    term, name = _without_tags(tidied(term), tidied(name), found)
    term = _with_the_names_quantities(term, name, found)
    return (*found, *TokenPairing(term, name, usage).differences())


def closest_names(
    first: tuple[str, str], terms: Sequence[str], names: Sequence[str], usage: Usage | None
) -> tuple[str, str, Differences]:
    """Of two codes' names, the two with the least that is unexplained. The `first` two win a tie."""
    best = *first, differences(*first, usage)
    terms, names = terms or first[:1], names or first[1:]
    # With one term, a name that is one edit from it is as close as any.
    if len(terms) == 1 and (len(names) == 1 or OSA.distance(*first, score_cutoff=1) <= 1):
        return best
    likeness = process.cdist(terms, names, scorer=fuzz.token_sort_ratio, processor=_sortable)
    likeness[[is_abbreviation(term) for term in terms]] /= 2  # Many concepts share those.
    likest = (-likeness).argsort(axis=None, kind="stable")[:_PAIRS_TRIED].tolist()
    # A ranker has chosen a single term's name with care, so only a liker one is worth a look.
    least = (
        fuzz.token_sort_ratio(*first, processor=_sortable)
        if len(terms) == 1 and len(first[0]) > _SHORT
        else 0
    )
    for at in likest:
        if likeness.flat[at] < max(min(least + 1, 100), _LEAST_LIKENESS):
            break
        term, name = terms[at // len(names)], names[at % len(names)]
        if not unexplained(found := differences(term, name, usage)):
            return term, name, found
        if _weight(found) < _weight(best[2]):
            best = term, name, found
    return best


def _sortable(text: str) -> str:
    return text.lower().replace(",", "").replace("-", " ")


def _weight(found: Differences) -> int:
    return sum(len(difference.in_term) + len(difference.in_name) for difference in unexplained(found))


def _without_tags(term: str, name: str, found: list[Difference]) -> tuple[str, str]:
    """A name's tag only says what it is anyway. A term's tag is a claim, which the name must bear out."""
    (bare_term, term_tag), (bare_name, name_tag) = split_tag(term), split_tag(name)
    if not term_tag or term_tag == name_tag or (not name_tag and term_tag in HARMLESS["default_tags"]):
        term, name = bare_term, bare_name
        if term_tag != name_tag:
            found.append(Difference(Kind.WORDS, term_tag, name_tag, Explanation.WRITING))
    bare = [_without_own_initials(without_unspecified(text)) for text in (term, name)]
    left_out = [text.replace(rest, "", 1).strip(" ,-") for text, rest in zip((term, name), bare, strict=True)]
    if left_out[0].lower() != left_out[1].lower():
        found.append(Difference(Kind.WORDS, left_out[0], left_out[1], Explanation.WRITING))
    return bare[0], bare[1]


def _without_own_initials(text: str) -> str:
    if text.endswith(")") and (bracketed := _BRACKETED_END.search(text)):
        rest = text[: bracketed.start()]
        if bracketed[1].lower() in initials_of(tokens_of(rest)):
            return rest
    return text


def _with_the_names_quantities(term: str, name: str, found: list[Difference]) -> str:
    """Once a quantity is compared, the term spells it as the name does. Its place is still to be checked."""
    if not (ours := quantities.quantities_in(term)) or not (theirs := quantities.quantities_in(name)):
        return term
    if all(_SUBTYPE.fullmatch(quantity.text) for quantity in ours + theirs):
        return term
    unpaired, partners = list(theirs), {}
    for quantity in ours:
        if equal := next((other for other in unpaired if quantities.are_equal(quantity, other)), None):
            unpaired.remove(equal)
            partners[quantity] = equal.text
            if quantity.text != equal.text:
                found.append(Difference(Kind.QUANTITY, quantity.text, equal.text, Explanation.WRITING))
    unequal = [quantity for quantity in ours if quantity not in partners]
    for quantity, other in zip(unequal, unpaired, strict=False):
        if len(unequal) == len(unpaired) and quantities.surely_differ(quantity, other):
            kind = Kind.DOSE if quantities.is_dose(quantity) else Kind.QUANTITY
        else:
            is_alike = len(ours) == len(theirs) and len(quantity.units) == len(other.units)
            kind = Kind.MEASURE if is_alike else Kind.WORDS
        partners[quantity] = other.text
        found.append(Difference(kind, quantity.text, other.text))
    return quantities.rewritten(term, lambda quantity: partners.get(quantity, quantity.text))
