"""Most terms differ from their name only in case, or by one edit. That shows without parsing either.

The rules are those that any other pair meets. Where more than one word could matter, this says nothing.
"""

import re
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, Prefix

from atomlink.numeric.arrays import Array
from atomlink.text.differences import Difference, Explanation, Kind
from atomlink.text.parsing import is_plain_word
from atomlink.text.quantities import quantities_in
from atomlink.text.slips import is_slip
from atomlink.text.usage import Usage
from atomlink.text.word_forms import (
    are_forms_of_one_word,
    are_noun_and_adjective,
    are_opposites,
    case_matters,
)

_WITH_A_LATER_CAPITAL = re.compile(r"(?<![A-Za-z])[A-Za-z][a-z]*+[A-Z][A-Za-z]*|(?<=-)[A-Z](?![\w-])")
_SHORTEST_PLAIN = 3


def differ_only_in_first_letters_case(terms: pa.ChunkedArray, names: pa.ChunkedArray) -> Array:
    """For many pairs at once. `case_or_one_edit` would call each of these harmless."""
    found = np.asarray(pc.equal(pc.ascii_lower(terms), pc.ascii_lower(names))).copy()
    for texts in (terms, names):
        found[found] = ~np.asarray(pc.match_substring_regex(texts.filter(found), r"[A-Za-z-][A-Z]|[^ -~]"))
    return found


def case_or_one_edit(term: str, name: str, usage: Usage | None) -> Difference | None:
    ours, theirs = term.lower(), name.lower()
    if OSA.distance(ours, theirs, score_cutoff=1) > 1 or not (term.isascii() and name.isascii()):
        return None
    if ours == theirs:
        is_harmless = _has_harmless_case(term, name, term, name)
        return Difference(Kind.CASE, term, name, Explanation.WRITING) if is_harmless else None
    start = len(ours[: Prefix.similarity(ours, theirs)].rstrip(ascii_lowercase))
    rest = ours[start:].lstrip(ascii_lowercase)
    if not usage or rest != theirs[start:].lstrip(ascii_lowercase):
        return None
    our_end, their_end = len(term) - len(rest), len(name) - len(rest)
    written, meant = term[start:our_end], name[start:their_end]
    if not _has_harmless_case(term[:start] + term[our_end:], name[:start] + name[their_end:], term, name):
        return None
    if is_slip(written, meant, term, name, usage):
        return Difference(Kind.SPELLING, written, meant, Explanation.SLIP)
    keys = written.lower(), meant.lower()
    if min(map(len, keys)) < _SHORTEST_PLAIN or not (is_plain_word(written) and is_plain_word(meant)):
        return None
    is_related = are_forms_of_one_word(*keys) or are_opposites(*keys) or usage.explanation_of_swap(*keys)
    if is_related or are_noun_and_adjective(*keys) or quantities_in(name):
        return None
    return Difference(Kind.SPELLING, written, meant)


def _has_harmless_case(ours: str, theirs: str, term: str, name: str) -> bool:
    """For a part of the term and one of the name that are equal but for case."""
    if ours == theirs:
        return True
    spans = [word.span() for text in (ours, theirs) for word in _WITH_A_LATER_CAPITAL.finditer(text)]
    if spans and quantities_in(name):  # A unit's case can matter too.
        return False
    return not any(
        case_matters(ours[start:end], theirs[start:end], term, name, ours[end : end + 1].isdigit())
        for start, end in spans
        if ours[start:end] != theirs[start:end]
    )
