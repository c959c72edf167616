"""Corrects logits by what general rules say of two names, which trees see too seldom to learn."""

import numpy as np
import pyarrow as pa
from scipy.special import logit

from atomlink.numeric.arrays import Array, highest_by
from atomlink.text.meaning import Relation, relations
from atomlink.text.usage import Usage

OPPOSITE = -1.5  # The highest logit of names that cannot mean the same.
# A term whose every difference from a name is explained means that name. These say how surely, until a
# user's examples show otherwise.
CONFIDENCE = {Relation.WRITTEN_ALIKE: 0.995, Relation.EXPLAINED: 0.99, Relation.ABBREVIATED: 0.5}


def without_opposites(logits: Array, ours: pa.Array, theirs: pa.Array, left: Array, right: Array) -> Array:
    """For pairs of rows of two lists of names."""
    rows, logits = np.flatnonzero(logits > OPPOSITE), logits.copy()
    logits[rows[relations(ours.take(left[rows]), theirs.take(right[rows])) == Relation.OPPOSITE]] = OPPOSITE
    return logits


def vetted(
    query: Array, given: Array, may_be_alike: Array, terms: pa.Array, names: pa.Array, usage: Usage | None
) -> tuple[Array, Array]:
    """The logits and the `Relation` of candidates, each of which has its term and its name.

    Comparing is slow, so it is done for those that may be alike, and for each query's leader.
    """
    logits, relation, is_checked = given.copy(), np.zeros(len(given), np.int8), np.zeros(len(given), bool)
    is_due = may_be_alike | (given == highest_by(query, given))
    while len(rows := np.flatnonzero(is_due & ~is_checked)):
        is_checked[rows], relation[rows] = True, relations(terms.take(rows), names.take(rows), usage)
        rows = rows[relation[rows] == Relation.OPPOSITE]
        logits[rows] = np.minimum(given[rows], OPPOSITE + np.tanh(given[rows] / 20))  # They keep their order.
        is_due = (logits == highest_by(query, logits)) & (
            logits > OPPOSITE
        )  # An opposite passes the lead on.
    is_open = np.ones(len(query), bool)
    for kind, confidence in CONFIDENCE.items():
        is_raised, odds = is_open & (relation == kind), np.exp(logits.astype(float))
        own, others = (np.bincount(query, odds * rows)[query] for rows in (is_raised, ~is_raised))
        lift = logit(confidence) - np.log(own[is_raised] / (1 + others[is_raised]))
        logits[is_raised] += np.maximum(lift, 0)
        is_open &= own == 0
    return logits, relation
