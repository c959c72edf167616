"""Keeps models' scores in line with what general rules say of two names.

A release holds too few opposites for a model to learn them all, and one wrong dose is too many.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array
from atomlink.text.comparison import Differences, differences
from atomlink.text.differences import Explanation, Kind, show_opposites, unexplained
from atomlink.text.names import Names
from atomlink.text.small_differences import differ_only_in_first_letters_case
from atomlink.text.usage import Usage

_OF_OPPOSITES = 0.02  # the highest score


class Relation(IntEnum):
    OTHER = 0
    WRITTEN_ALIKE = 1  # General rules explain all that separates them.
    ABBREVIATED = 2  # One has initials where the other has words.
    OPPOSITE = 3
    EXPLAINED = 4  # A slip, or a catalog's own synonyms, explain the rest.


def lowered_if_opposite(scores: Array, names: Names, left: Array, right: Array) -> Array:
    """Such pairs keep their order among themselves."""
    rows, scores = np.flatnonzero(scores > _OF_OPPOSITES), scores.copy()
    rows = rows[relations(names.texts.take(left[rows]), names.texts.take(right[rows])) == Relation.OPPOSITE]
    scores[rows] = _OF_OPPOSITES * (1 + scores[rows]) / 2
    return scores


def relations(terms: pa.Array, names: pa.Array, usage: Usage | None = None) -> Array:
    """The `Relation` of each pair."""
    found = np.full(len(terms), Relation.WRITTEN_ALIKE, np.int8)
    rows = np.flatnonzero(
        np.asarray(pc.not_equal(terms, names)) & ~differ_only_in_first_letters_case(terms, names)
    )
    pairs = zip(terms.take(rows).to_pylist(), names.take(rows).to_pylist(), strict=True)
    found[rows] = [_relation(differences(term, name, usage)) for term, name in pairs]
    return found


def _relation(found: Differences) -> Relation:
    beyond_writing = [difference for difference in found if difference.explanation != Explanation.WRITING]
    if not beyond_writing:
        return Relation.WRITTEN_ALIKE
    if not unexplained(beyond_writing):
        return Relation.EXPLAINED
    if show_opposites(beyond_writing):
        return Relation.OPPOSITE
    is_abbreviated = all(difference.kind == Kind.ABBREVIATION for difference in beyond_writing)
    return Relation.ABBREVIATED if is_abbreviated else Relation.OTHER
