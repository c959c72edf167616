"""Keeps models' scores in line with what general rules say of two names.

A release holds too few opposites for a model to learn them all, and one wrong dose is too many.
"""

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array
from atomlink.text.comparison import differences
from atomlink.text.differences import Explanation, show_opposites
from atomlink.text.names import Names
from atomlink.text.usage import Usage

_OF_OPPOSITES = 0.02  # the highest score


def lowered_if_opposite(scores: Array, names: Names, left: Array, right: Array) -> Array:
    """Such pairs keep their order among themselves."""
    rows, scores = np.flatnonzero(scores > _OF_OPPOSITES), scores.copy()
    rows = rows[opposite_and_alike(names.texts.take(left[rows]), names.texts.take(right[rows]))[0]]
    scores[rows] = _OF_OPPOSITES * (1 + scores[rows]) / 2
    return scores


def opposite_and_alike(terms: pa.Array, names: pa.Array, usage: Usage | None = None) -> tuple[Array, Array]:
    """For each pair: whether the two cannot mean the same, and whether general rules make them the same."""
    is_opposite, is_alike = np.zeros(len(terms), bool), np.ones(len(terms), bool)
    for at, (term, name) in enumerate(zip(terms.to_pylist(), names.to_pylist(), strict=True)):
        found = differences(term, name, usage)
        if any(difference.explanation != Explanation.WRITING for difference in found):
            is_opposite[at], is_alike[at] = show_opposites(found), False
    return is_opposite, is_alike
