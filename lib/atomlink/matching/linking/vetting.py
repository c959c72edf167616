"""Corrects the trees' logits by what general rules say of a term and a name, which the trees cannot know."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.linking.candidates import Candidates
from atomlink.matching.linking.link_features import COLUMN, is_equal
from atomlink.matching.linking.written_names import WrittenNames
from atomlink.numeric.arrays import Array
from atomlink.text.meaning import Relation, relations
from atomlink.text.usage import Usage

# Logits: that of an equal name; an even chance; and just enough to be shown for review.
_WRITTEN_ALIKE, _ABBREVIATED, _OPPOSITE = 6, 0, -2
_NEAR_LEAD, _UNSURE = 5, 2
_MOST_OWN_WORDS = 3
_BESIDE_A_WORD = r"(^| )([A-Z]{3,5}|[A-Z]\.) \w*[a-z]|[a-z] [A-Z]{3,5}\b"  # an abbreviation, or an initial


class Vetted(NamedTuple):
    logits: Array
    names: pa.Array  # near the lead, each as it is written most like the term
    is_opposite: Array
    looked_likely: Array  # whether only its being an opposite has brought it down


def vet(
    found: Candidates,
    given: Array,
    features: Array,
    terms: pa.Array,
    names: pa.Array,
    written: WrittenNames | None,
    usage: Usage,
) -> Vetted:
    """Each candidate has its term and its name. A release's names are also `written` in other ways."""
    logits, relation, is_checked = given.copy(), np.zeros(len(given), np.int8), np.zeros(len(given), bool)
    only_ours, only_theirs = features[:, COLUMN.left_own_words], features[:, COLUMN.right_own_words]
    # Names that are worded otherwise are neither alike nor opposites, unless their doses differ.
    may_be_related = (only_ours + only_theirs <= _MOST_OWN_WORDS) | _matches(names, r"\d")
    may_be_spelt_out = (
        (only_ours == 1) & (_best(found.term, logits) < _UNSURE) & _matches(terms, _BESIDE_A_WORD)
    )
    in_order = np.tanh(given / 20)  # Candidates that are moved alike keep their order.
    # An opposite passes the lead on, so that other candidates come near it.
    while (is_due := ~is_checked & (_is_near_lead(found.term, logits) | may_be_spelt_out)).any():
        is_checked |= is_due
        if written:
            names = pc.replace_with_mask(
                names, is_due, written.as_written(terms.filter(is_due), found.name[is_due])
            )
        rows = np.flatnonzero(is_due & (may_be_related | may_be_spelt_out))
        relation[rows] = relations(terms.take(rows), names.take(rows), usage)
        logits = np.select(
            [
                relation == Relation.OPPOSITE,
                (relation == Relation.WRITTEN_ALIKE) & ~is_equal(features),  # The trees know equal keys.
                (relation == Relation.ABBREVIATED) & may_be_spelt_out,
            ],
            [
                np.minimum(given, _OPPOSITE + in_order),
                np.maximum(given, _WRITTEN_ALIKE),
                np.maximum(given, _ABBREVIATED + in_order),
            ],
            given,
        )
    is_opposite = relation == Relation.OPPOSITE
    return Vetted(logits, names, is_opposite, is_opposite & (given > _OPPOSITE))


def _matches(texts: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def _best(term: Array, logits: Array) -> Array:
    """For each candidate, the highest logit of its term."""
    best = np.full(term.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, term, logits)
    return best[term]


def _is_near_lead(term: Array, logits: Array) -> Array:
    best = _best(term, logits)
    return logits >= np.minimum(best, np.maximum(best - _NEAR_LEAD, _OPPOSITE - 1))
