"""Whether a term's best candidate is accepted, left to review or no match, and why."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.formats.mappings.links import ACCEPTED, NO_MATCH, REVIEW
from atomlink.matching.linking.link_features import COLUMN, is_equal, likeness_in
from atomlink.matching.linking.name_set import Likeness
from atomlink.matching.linking.ranking import Origin, Ranking
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import are_look_alikes, doubts_in, is_abbreviation

NOTHING_CLOSE = "no name is close"
_LEAST_FOR_REVIEW = 0.12
_LEAST_OF_A_RIVAL = 0.1
_SHORT = 3  # So few letters stand for many things that a release does not list.


class _Answer(NamedTuple):
    term: str
    reading: str
    name: str
    rival: str  # the name of a second concept that fits
    origin: int
    probability: float
    of_any: float
    is_contradicted: bool
    is_equal: bool
    is_slip: bool
    is_initials: bool
    is_abbreviation: bool
    is_broader: bool
    lacks_only_a_side: bool
    lacks_a_side: bool
    is_narrower: bool


def judge(
    terms: list[str], ranking: Ranking, best: Array, labels: pa.Array, precision: float
) -> Iterator[tuple[str, str]]:
    """For the rows `best` of the ranking. `labels` name the concepts of the rows after them."""
    own, second = ranking.take(best), np.minimum(best + 1, len(ranking.term) - 1)
    features, likeness, rivals = own.features, likeness_in(own.features), ranking.features[second]
    has_rival = (second > best) & (ranking.term[second] == own.term) & ~ranking.is_contradicted[second]
    has_rival &= is_equal(rivals) | (ranking.probability[second] > _LEAST_OF_A_RIVAL)
    ours, theirs = features[:, COLUMN.left_own_words], features[:, COLUMN.right_own_words]
    is_respelt = np.isin(likeness, (Likeness.SAME, Likeness.INITIALS)) | (features[:, COLUMN.equal_keys] > 0)
    sides = features[:, COLUMN.left_own_sides] * (features[:, COLUMN.right_own_sides] == 0)
    is_broader = (ours > 0) & (theirs <= np.where(sides > 0, ours - sides, 0)) & ~is_respelt
    columns = (
        own.origin,
        own.probability,
        np.bincount(ranking.term, ranking.probability)[own.term],
        own.is_contradicted,
        is_equal(features),
        likeness == Likeness.SLIP,
        likeness == Likeness.INITIALS,
        features[:, COLUMN.is_abbreviation] > 0,
        is_broader,
        is_broader & (sides == ours) & (theirs == 0),
        (sides > 0) & ~is_respelt,
        (theirs > 0) & (ours == 0) & ~is_respelt & (features[:, COLUMN.left_letters] > _SHORT),
    )
    for row in zip(
        (terms[term] for term in own.term.tolist()),
        own.reading.to_pylist(),
        own.name.to_pylist(),
        (label * has_one for label, has_one in zip(labels.to_pylist(), has_rival.tolist(), strict=True)),
        *(column.tolist() for column in columns),
        strict=True,
    ):
        yield _status(_Answer(*row), precision)


def _status(answer: _Answer, precision: float) -> tuple[str, str]:
    is_sure = answer.probability >= precision and not answer.lacks_a_side
    if answer.origin == Origin.SAME_EXAMPLE:
        if answer.probability >= min(precision, 1 - 1e-6):
            return ACCEPTED, "same as an example"
        return (
            REVIEW,
            f'the examples disagree: also "{answer.rival}"' if answer.rival else "the examples disagree",
        )
    name = f'{"the example " * (answer.origin == Origin.SIMILAR_EXAMPLE)}"{answer.name}"'
    if answer.is_contradicted:
        return NO_MATCH, f"contradicts {name}"
    if not _is_worth_review(answer):
        return NO_MATCH, NOTHING_CLOSE
    if (doubts := doubts_in(answer.term)) and (doubts := _unexplained(doubts, answer)):
        return REVIEW, f'doubt or denial: "{doubts[0]}"'
    if answer.origin == Origin.DESCENDANT:
        return REVIEW, f"broader: {name} has no code in the wanted sources"
    if answer.is_broader:
        return REVIEW, f"broader: the term says more than {name}"
    if _is_ambiguous_abbreviation(answer) and not (is_sure and answer.origin == Origin.SIMILAR_EXAMPLE):
        return (
            REVIEW,
            f'ambiguous abbreviation: also "{answer.rival}"' if answer.rival else "ambiguous abbreviation",
        )
    if answer.is_narrower:
        return REVIEW, f"narrower: {name} says more than the term"
    if answer.is_equal:
        evidence = f"same as {name}"
    elif answer.is_slip:
        evidence = f"one slip from {name}"
    elif answer.reading != answer.term:
        evidence = f'read as "{answer.reading}", close to {name}'
    else:
        evidence = f"close to {name}"
    if is_sure and not answer.is_equal and are_look_alikes(answer.term, answer.name):
        return REVIEW, f"unsure: {name} may only look alike"
    if is_sure:
        return ACCEPTED, evidence
    return REVIEW, f'ambiguous: also "{answer.rival}"' if answer.rival else f"unsure: {evidence}"


def _is_worth_review(answer: _Answer) -> bool:
    if answer.is_equal or answer.lacks_only_a_side or (answer.is_initials and is_abbreviation(answer.term)):
        return True
    return (answer.of_any if answer.is_narrower else answer.probability) >= _LEAST_FOR_REVIEW


def _unexplained(doubts: list[str], answer: _Answer) -> list[str]:
    """Those that are no part of the name, as `non` is of `nonalcoholic`."""
    of_name, spelling = doubts_in(answer.name), answer.name.lower()
    is_same = answer.is_equal or answer.is_slip
    return [
        own for own in doubts if own not in of_name and not (is_same and own.isalpha() and own in spelling)
    ]


def _is_ambiguous_abbreviation(answer: _Answer) -> bool:
    if answer.is_initials:
        return True
    if not (answer.is_abbreviation or is_abbreviation(answer.term)):
        return False
    if not answer.is_abbreviation and answer.is_equal:  # a word in capitals
        return bool(answer.rival)
    return bool(answer.rival) or not answer.is_equal or sum(map(str.isalnum, answer.term)) <= _SHORT
