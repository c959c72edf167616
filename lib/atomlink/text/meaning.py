"""Names that look alike, and by their order, marks or opposites cannot mean the same.

A release holds too few such pairs for a model to learn them all, and one wrong dose is too many.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.text.names import Names
from atomlink.text.stems import DIRECTIONS, SIGNS, Kind, kind_of, stems, stems_of
from atomlink.text.tokens import default_tokens

_OPPOSITE_WORDS = """
    left/right anterior/posterior superior/inferior upper/lower medial/lateral proximal/distal
    dorsal/ventral internal/external inner/outer superficial/deep ascending/descending afferent/efferent
    major/minor greater/lesser small/large long/short high/low artery/vein arterial/venous flexor/extensor
    male/female maternal/paternal acute/chronic benign/malignant primary/secondary congenital/acquired
    early/late partial/complete unilateral/bilateral increased/decreased with/without
    present/absent before/after
"""
_OPPOSITE_PREFIXES = """
    hyper/hypo micro/macro pre/post intra/extra intra/inter endo/exo brady/tachy supra/infra supra/sub
    ab/ad homo/hetero mono/poly oligo/poly antero/postero dextro/levo
"""
_OPPOSITES = {frozenset(stems(pair)) for pair in _OPPOSITE_WORDS.split()}
_PREFIXES = [pair.split("/") for pair in _OPPOSITE_PREFIXES.split()]
_ANY_PREFIX = tuple(prefix for pair in _PREFIXES for prefix in pair)
_DENIALS = frozenset(("no", "non", "not", "without", "minus"))
_BOUNDS = ("<=", ">=")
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
    columns = (column.to_pylist() for column in (ours.stems(), theirs.stems(), ours.texts, theirs.texts))
    found = [
        (_contradict(a, b) or (has_other_key and _are_reversed(a, b)) or _only_looks_plural(a, b, texts))
        and not _have_one_x(a, b, texts)
        for has_other_key, a, b, *texts in zip(ours.keys != theirs.keys, *columns, strict=True)
    ]
    return np.array(found, bool)


def words_contradict(one: str, other: str) -> bool:
    """For two words in small letters."""
    return _contradict(list(stems_of(one)), list(stems_of(other)))


def _contradict(a: list[str], b: list[str]) -> bool:
    only_a, only_b = _only_in(a, b), _only_in(b, a)
    if only_a and only_b:
        return _are_other_kinds(only_a, only_b) or (
            len(only_a) == len(only_b) == 1 and _are_opposites(only_a[0], only_b[0])
        )
    if extra := only_a or only_b:
        # Anywhere but first, "no" is as often a number or an abbreviation.
        return _DENIALS.issuperset(extra) and ("no" not in extra or (a if only_a else b)[0] == "no")
    return _have_swapped_marks(a, b) or _have_swapped_sides(a, b)


def _only_in(words: list[str], others: list[str]) -> list[str]:
    rest = list(words)
    for word in others:
        if word in rest:
            rest.remove(word)
    return rest


def _are_other_kinds(a: Sequence[str], b: Sequence[str]) -> bool:
    """Numbers, letters, signs and the like on both sides. A letter may stand for its Greek twin."""
    if any(kind_of(word) not in (Kind.NUMBER, Kind.TYPE) and word not in _BOUNDS for word in (*a, *b)):
        return False
    if SIGNS.issuperset(a) != SIGNS.issuperset(b):  # Ca2+ is Ca++.
        return False
    return not _readings(a) & _readings(b)


def _readings(words: Sequence[str]) -> set[tuple[str, ...]]:
    """A comma splits 1,000 and 0,9 in two. Zeros at a decimal's end do not count."""
    ways = [words, ["".join(words)], [".".join(words)]] if all(map(str.isdigit, words)) else [words]
    return {
        tuple(
            sorted(word[0] if word.isalpha() else re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", word) for word in way)
        )
        for way in ways
    }


def _are_opposites(a: str, b: str) -> bool:
    if {a, b} in _OPPOSITES:
        return True
    return (
        a.startswith(_ANY_PREFIX)
        and b.startswith(_ANY_PREFIX)
        and any(
            x.startswith(one) and y == other + x[len(one) :] and len(x) - len(one) >= _SHORTEST_ROOT
            for one, other in _PREFIXES
            for x, y in ((a, b), (b, a))
        )
    )


def _are_reversed(a: list[str], b: list[str]) -> bool:
    """Words have crossed a direction from both sides. An inversion moves them one way only."""
    if set(a) - DIRECTIONS != set(b) - DIRECTIONS:
        return False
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


def _have_swapped_sides(a: list[str], b: list[str]) -> bool:
    ours, theirs = (dict(pairwise(side)) for side in (a, b))
    left, right = ours.get("left"), ours.get("right")
    return (
        left != right and bool(left and right) and (theirs.get("left"), theirs.get("right")) == (right, left)
    )


def _only_looks_plural(a: list[str], b: list[str], texts: list[str]) -> bool:
    """One has an abbreviation, in capitals, that is the other's word with an s."""
    differing = sorted(set(a) ^ set(b), key=len)
    if len(differing) != 2 or differing[1] != differing[0] + "s":
        return False
    written = [word for text in texts if not (text.isupper() and " " in text) for word in text.split()]
    return differing[1].upper() in written and differing[0].upper() not in written


def _have_one_x(a: list[str], b: list[str], texts: list[str]) -> bool:
    """Both say X, which was read as a numeral in only one."""
    return set(a) ^ set(b) == {"x", "10"} and all("x" in default_tokens(text) for text in texts)
