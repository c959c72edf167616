"""Names that look alike, and by their order, marks or opposites cannot mean the same.

A release holds too few such pairs for a model to learn them all, and one wrong dose is too many.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.text.names import Names
from atomlink.text.stems import DIRECTIONS, SIGNS, Kind, kind_of, stems

_OPPOSITE_WORDS = """
    left/right anterior/posterior superior/inferior upper/lower medial/lateral proximal/distal
    dorsal/ventral internal/external inner/outer superficial/deep ascending/descending afferent/efferent
    major/minor greater/lesser small/large long/short high/low artery/vein arterial/venous flexor/extensor
    male/female acute/chronic benign/malignant primary/secondary congenital/acquired early/late
    partial/complete unilateral/bilateral increased/decreased with/without present/absent before/after
"""
_OPPOSITE_PREFIXES = """
    hyper/hypo micro/macro pre/post intra/extra intra/inter endo/exo brady/tachy supra/infra supra/sub
    ab/ad homo/hetero mono/poly oligo/poly antero/postero dextro/levo
"""
_OPPOSITES = {frozenset(stems(pair)) for pair in _OPPOSITE_WORDS.split()}
_PREFIXES = [pair.split("/") for pair in _OPPOSITE_PREFIXES.split()]
_DENIALS = frozenset(("no", "non", "not", "without", "minus"))
_SHORTEST_ROOT = 4
_CONTRADICTED = 0.02  # the highest score


def lowered_if_contradictory(scores: Array, names: Names, left: Array, right: Array) -> Array:
    """Such pairs keep their order among themselves."""
    rows, scores = np.flatnonzero(scores > _CONTRADICTED), scores.copy()
    rows = rows[contradictions(names, left[rows], names, right[rows])]
    scores[rows] = _CONTRADICTED * (1 + scores[rows]) / 2
    return scores


def contradictions(one: Names, left: Array, other: Names, right: Array) -> Array:
    """For pairs of a row of `one` and a row of the `other`."""
    ours, theirs = one.take(left), other.take(right)
    columns = (column.to_pylist() for side in (ours, theirs) for column in (side.stems(), side.texts))
    return np.array(
        [
            _contradict(a, b) or _mistakes_capitals_for_plural(a, b, f"{a_text} {b_text}")
            for a, a_text, b, b_text in zip(*columns, strict=True)
        ],
        bool,
    )


def _contradict(a: list[str], b: list[str]) -> bool:
    only_a, only_b = _only_in(a, b), _only_in(b, a)
    if only_a and only_b:
        return _are_other_kinds(only_a, only_b) or (
            len(only_a) == len(only_b) == 1 and _are_opposites(only_a[0], only_b[0])
        )
    if extra := only_a or only_b:
        return _DENIALS.issuperset(extra) or (set(extra) <= DIRECTIONS and _are_reversed(a, b))
    return _are_reversed(a, b) or _have_swapped_marks(a, b)


def _only_in(words: list[str], others: list[str]) -> list[str]:
    return list((Counter(words) - Counter(others)).elements())


def _are_other_kinds(a: Sequence[str], b: Sequence[str]) -> bool:
    """Numbers, letters, signs and the like on both sides. A letter may stand for its Greek twin."""
    if any(kind_of(word) not in (Kind.NUMBER, Kind.TYPE) for word in (*a, *b)):
        return False
    ours, theirs = (sorted(word[0] if word.isalpha() else word for word in side) for side in (a, b))
    return ours != theirs


def _are_opposites(a: str, b: str) -> bool:
    return {a, b} in _OPPOSITES or any(
        x.startswith(one) and y == other + x[len(one) :] and len(x) - len(one) >= _SHORTEST_ROOT
        for one, other in _PREFIXES
        for x, y in ((a, b), (b, a))
    )


def _are_reversed(a: list[str], b: list[str]) -> bool:
    """Words have crossed a direction from both sides. An inversion moves them one way only."""
    for direction in DIRECTIONS.intersection(a, b):
        (before, after), (their_before, their_after) = (
            (set(side[: side.index(direction)]), set(side[side.index(direction) + 1 :])) for side in (a, b)
        )
        if (before - after) & (their_after - their_before) and (after - before) & (
            their_before - their_after
        ):
            return True
    return False


def _have_swapped_marks(a: list[str], b: list[str]) -> bool:
    """The same words are followed by a number or a sign, but by other ones."""
    ours, theirs = (
        sorted(pair for pair in pairwise(["", *side]) if pair[1] in SIGNS or pair[1][0].isdigit())
        for side in (a, b)
    )
    return ours != theirs and [word for word, _ in ours] == [word for word, _ in theirs]


def _mistakes_capitals_for_plural(a: list[str], b: list[str], texts: str) -> bool:
    """One has capitals that only look like the plural of the other's word."""
    differing = sorted(set(a) ^ set(b), key=len)
    if len(differing) != 2 or differing[1] != differing[0] + "s":
        return False
    written = texts.split()
    return differing[1].upper() in written and differing[0].upper() not in written
