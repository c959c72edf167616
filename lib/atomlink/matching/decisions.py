"""The one policy that turns answers into statuses and reasons, for every task.

An answer is accepted only if its own confidence is high enough, and every difference between its two
closest names is explained. No other row has a say.
"""

from enum import Enum
from string import Formatter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.formats.mappings.statuses import Status
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.answers import Basis
from atomlink.matching.findings import Findings, findings_of
from atomlink.numeric.arrays import Array
from atomlink.text.differences import (
    Explanation,
)
from atomlink.text.usage import Usage

DECISIONS = pa.schema(
    {
        "row": pa.int64(),
        "status": pa.string(),
        "reason": pa.string(),  # the name of a `Reason`
        "wording": pa.string(),
        "is_opposite": pa.bool_(),  # whether the names cannot mean the same
        "is_near_miss": pa.bool_(),  # whether only the look of the names speaks for the answer
    }
)
_CERTAIN = 1 - 1e-6


class Reason(Enum):
    """Each with its wording. Whatever quotes a name comes after a colon or a quotation mark."""

    VERDICT = "a reviewer decided this"
    OBJECTION = "{objection}"
    NOTHING_CLOSE = "no name is close"
    NOTHING_LIKELY = "no candidate is likely: {differences} (closest: {name})"
    NAME_IS_TAKEN = "no candidate is likely, although a concept has the name {name}"
    SAME_EXAMPLE = "same as an example"
    EXAMPLES_DISAGREE = "the examples disagree{rival}"
    CODE = "the code of {name}"
    BARE_CODE = "unsure: it may be the code of {name}"
    KNOWN_CODE = "the release has this code already"
    RENAMED_CODE = "the release has this code already, under other names: {differences} (closest: {name})"
    DESCENDANT = "broader: {name} has no code in the wanted sources"
    DIFFERENCE = "{differences} (closest: {name})"
    ABBREVIATION = "ambiguous abbreviation{rival}"
    AMBIGUOUS = "ambiguous{rival}"
    UNSURE = "unsure: close to {name}"
    UNCALIBRATED = "unsure, as the model is not calibrated: close to {name}"
    SAME = "same as {name}"
    SLIP = "read as {name}"
    SHOWN_BY_CATALOG = "same as {name}, where synonyms show {differences}"
    SHOWN_BY_EXAMPLES = "same as {name}, where the examples show {differences}"


class _Rule(NamedTuple):
    holds: Array  # for each answer
    status: Status
    reason: Reason


def decide(answers: pa.Table, precision: float, usage: Usage | None = None) -> pa.Table:
    """`DECISIONS`, with a row for each of the `ANSWERS`. A catalog's `usage` explains slips and swaps."""
    found = findings_of(answers, usage)
    rules = _rules(answers, found, precision)
    chosen = np.argmax([rule.holds for rule in rules], axis=0)
    is_for_its_names = np.array([rule.reason == Reason.DIFFERENCE for rule in rules])[chosen]
    columns = {
        "row": answers["row"],
        "status": pa.array([rule.status.value for rule in rules]).take(chosen),
        "reason": pa.array([rule.reason.name for rule in rules]).take(chosen),
        "wording": _worded([rule.reason for rule in rules], chosen, answers, found),
        "is_opposite": found.is_opposite,
        "is_near_miss": found.is_near_miss & is_for_its_names,
    }
    return pa.table(columns, schema=DECISIONS)


def without_names(wording: str) -> str:
    """A reason as it may be shown where the names that it could quote are restricted."""
    cut = min((at for mark in ':"' if (at := wording.find(mark)) >= 0), default=None)
    return wording if cut is None else f"{wording[:cut].rstrip()}: {RESTRICTED}"


def _rules(answers: pa.Table, found: Findings, precision: float) -> list[_Rule]:
    """The first that holds for an answer decides it."""
    basis, confidence = answers["basis"].to_numpy(), answers["confidence"].to_numpy()
    is_close, is_calibrated, was_accepted = (
        answers[name].to_numpy() for name in ("is_close", "is_calibrated", "was_accepted")
    )
    has_name, has_rival, has_objection = (
        pc.not_equal(answers[name], "").to_numpy() for name in ("name", "rival", "objection")
    )
    is_sure = was_accepted | (is_calibrated & (confidence >= min(precision, _CERTAIN)))
    is_new, is_none, differs = basis == Basis.NEW, basis == Basis.NONE, ~found.is_explained
    is_ambiguous = found.is_short_abbreviation | (found.is_abbreviation & has_rival)
    accepted, review, no_match = Status.ACCEPTED, Status.REVIEW, Status.NO_MATCH
    return [
        # What people and the task have said comes first.
        *(_Rule(pc.equal(answers["verdict"], own.value).to_numpy(), own, Reason.VERDICT) for own in Status),
        _Rule(has_objection & is_none & ~is_close, no_match, Reason.OBJECTION),
        _Rule(has_objection, review, Reason.OBJECTION),
        _Rule((basis == Basis.SAME_EXAMPLE) & is_sure, accepted, Reason.SAME_EXAMPLE),
        _Rule(basis == Basis.SAME_EXAMPLE, review, Reason.EXAMPLES_DISAGREE),
        # These have no concept. A second concept for a name that is there already is never made unasked.
        _Rule(is_none & ~has_name, no_match, Reason.NOTHING_CLOSE),
        _Rule(is_none & differs, no_match, Reason.NOTHING_LIKELY),
        _Rule(is_none, no_match, Reason.NAME_IS_TAKEN),
        _Rule(is_new & ~has_name & is_sure, accepted, Reason.NOTHING_CLOSE),
        _Rule(is_new & ~has_name, review, Reason.NOTHING_CLOSE),
        _Rule(is_new & differs & is_sure, accepted, Reason.NOTHING_LIKELY),
        _Rule(is_new & differs, review, Reason.NOTHING_LIKELY),
        _Rule(is_new, review, Reason.NAME_IS_TAKEN),
        _Rule(~is_close & ~found.is_mostly_shared, no_match, Reason.NOTHING_CLOSE),
        # No answer with an unexplained difference gets past these two.
        _Rule(differs & (basis == Basis.KNOWN_CODE), review, Reason.RENAMED_CODE),
        _Rule(differs, review, Reason.DIFFERENCE),
        _Rule(basis == Basis.KNOWN_CODE, accepted, Reason.KNOWN_CODE),
        _Rule(basis == Basis.BARE_CODE, review, Reason.BARE_CODE),
        _Rule(basis == Basis.DESCENDANT, review, Reason.DESCENDANT),
        _Rule(is_ambiguous & (basis == Basis.NAME), review, Reason.ABBREVIATION),
        _Rule(~is_sure & has_rival, review, Reason.AMBIGUOUS),
        _Rule(~is_sure & is_calibrated, review, Reason.UNSURE),
        _Rule(~is_sure, review, Reason.UNCALIBRATED),
        # What is left is sure, and all its differences are explained.
        _Rule(basis == Basis.CODE, accepted, Reason.CODE),
        _Rule(found.explanation == Explanation.EXAMPLES, accepted, Reason.SHOWN_BY_EXAMPLES),
        _Rule(found.explanation == Explanation.CATALOG, accepted, Reason.SHOWN_BY_CATALOG),
        _Rule(found.explanation == Explanation.SLIP, accepted, Reason.SLIP),
        _Rule(is_sure, accepted, Reason.SAME),
    ]


def _worded(reasons: list[Reason], chosen: Array, answers: pa.Table, found: Findings) -> pa.Array:
    """Each answer has `chosen` one of the reasons."""
    opening = pc.if_else(pc.equal(answers["basis"], Basis.SIMILAR_EXAMPLE.value), 'the example "', '"')
    rival = pc.binary_join_element_wise(': also "', answers["rival"], '"', "")
    fields = pa.table(
        {
            "name": pc.binary_join_element_wise(opening, found.name, '"', ""),
            "differences": found.differences,
            "rival": pc.if_else(pc.equal(answers["rival"], ""), "", rival),
            "objection": answers["objection"],
        }
    )
    parts = [pa.array([], pa.string())]
    for number in np.unique(chosen).tolist():
        rows, pieces = fields.filter(chosen == number), []
        for text, field, *_ in Formatter().parse(reasons[number].value):
            pieces += [pa.repeat(text, len(rows)), rows[field].combine_chunks() if field else ""]
        parts.append(pc.binary_join_element_wise(*pieces, ""))
    return pa.concat_arrays(parts).take(np.argsort(np.argsort(chosen, kind="stable")))
