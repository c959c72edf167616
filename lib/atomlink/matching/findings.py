"""What the texts of each answer show, once its closest two names are compared."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array
from atomlink.text.comparison import Differences, closest_names, differences
from atomlink.text.differences import Explanation, Kind, show_a_near_miss, show_opposites, unexplained
from atomlink.text.free_text import is_abbreviation
from atomlink.text.small_differences import differ_only_in_first_letters_case
from atomlink.text.usage import Usage

_SHORT = 3  # So few letters stand for many things that a release does not list.
_LONGEST_ABBREVIATION = 8
_LEAST_SHARED_LETTERS, _LEAST_SHARED = 4, 1 / 3  # of a term, for a part of it to be worth a look
_DIFFERENCES_NAMED = 3


class Findings(NamedTuple):
    """For each answer."""

    name: pa.Array  # the closest
    differences: pa.Array  # in words: the unexplained ones, or else those that needed most to explain them
    is_explained: Array
    explanation: Array  # the highest `Explanation` that was needed, or 0
    is_opposite: Array
    is_near_miss: Array
    is_mostly_shared: Array  # whether one name holds the other, or they are a near miss
    is_abbreviation: Array
    is_short_abbreviation: Array


def findings_of(answers: pa.Table, usage: Usage | None) -> Findings:
    terms, names = (answers[column].to_pylist() for column in ("term", "name"))
    all_terms, all_names = (answers[column].combine_chunks() for column in ("terms", "names"))
    is_close, worded = answers["is_close"].to_pylist(), [""] * len(terms)
    is_short = np.asarray(pc.utf8_length(answers["term"])) <= _LONGEST_ABBREVIATION
    is_explained, explanation = np.ones(len(terms), bool), np.zeros(len(terms), np.int8)
    is_opposite, is_near_miss, is_mostly_shared, is_any, is_too_short = np.zeros((5, len(terms)), bool)
    has_name = np.asarray(pc.not_equal(answers["name"], ""))
    is_unequal = np.asarray(pc.not_equal(answers["term"], answers["name"]))
    is_unequal = is_unequal & ~differ_only_in_first_letters_case(answers["term"], answers["name"])
    for at in np.flatnonzero(has_name & (is_unequal | is_short)).tolist():
        found = differences(terms[at], names[at], usage)
        open_differences = unexplained(found)
        if is_close[at] and (open_differences or len(terms[at]) <= _SHORT):
            others = all_terms[at].values.to_pylist(), all_names[at].values.to_pylist()
            terms[at], names[at], found = closest_names((terms[at], names[at]), *others, usage)
            open_differences = unexplained(found)
        if open_differences:
            is_explained[at], worded[at] = False, "; ".join(map(str, open_differences[:_DIFFERENCES_NAMED]))
            is_opposite[at], is_near_miss[at] = show_opposites(found), show_a_near_miss(found)
            is_mostly_shared[at] = not is_close[at] and _is_mostly_shared(terms[at], found)
        elif found:
            explanation[at] = needed = max([own.explanation or 0 for own in found])
            if needed > Explanation.SLIP:
                worded[at] = "; ".join(str(own) for own in found if own.explanation == needed)
        if len(terms[at]) <= _LONGEST_ABBREVIATION:
            is_any[at] = is_abbreviation(names[at]) or is_abbreviation(terms[at])
            is_too_short[at] = is_abbreviation(names[at]) and sum(map(str.isalnum, terms[at])) <= _SHORT
    return Findings(
        name=pa.array(names, pa.string()),
        differences=pa.array(worded, pa.string()),
        is_explained=is_explained,
        explanation=explanation,
        is_opposite=is_opposite,
        is_near_miss=is_near_miss,
        is_mostly_shared=is_mostly_shared | is_explained,
        is_abbreviation=is_any,
        is_short_abbreviation=is_too_short,
    )


def _is_mostly_shared(term: str, found: Differences) -> bool:
    open_differences = unexplained(found)
    if any(own.kind == Kind.WORDS for own in open_differences) and not show_opposites(found):
        return False
    letters = sum(map(str.isalpha, term))
    unshared = "".join(own.in_term for own in open_differences if own.kind not in (Kind.ORDER, Kind.REVERSAL))
    return letters - sum(map(str.isalpha, unshared)) >= max(_LEAST_SHARED_LETTERS, _LEAST_SHARED * letters)
