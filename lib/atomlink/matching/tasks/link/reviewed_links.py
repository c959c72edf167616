"""A sheet's answers, with people's verdicts on their rows and an earlier map's answers carried over."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import Word
from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.decisions import decide
from atomlink.matching.tasks.link.linker import Known, LinkOptions, LinkParts, TermLinker
from atomlink.matching.verdicts.review import ABSENT, Bound, Review, Target
from atomlink.numeric.arrays import Array


def reviewed_links(
    linker: TermLinker,
    terms: pa.Array,
    review: Review,
    accepted: Mapping[int, Target],
    options: LinkOptions,
    link_parts: LinkParts,
) -> pa.Table:
    """`LINK_COLUMNS`, with a best guess for every row. `accepted` is what an earlier run accepted."""
    options = replace(options, best_guess=True)
    is_open = np.ones(len(terms), bool)
    is_open[list(review.deciding)] = False
    rows = np.flatnonzero(is_open)
    parts = [(rows, linker.link(terms.take(rows), options, link_parts))]
    known = _known(linker, parts[0][1], rows, review, accepted)
    again = np.array(list(known), int)
    parts.append((again, linker.relink(terms.take(again), list(known.values()), options)))
    parts.append(_decided_by_people(linker, review, options))
    answers = _in_order(parts)
    if not review.objections:
        return answers
    return _in_order([(np.arange(len(terms)), answers), _objected_to(linker, review, answers, options)])


def rejected_codes(review: Review, row: int) -> str:
    verdicts = (bound.verdict for bound in review.standing[row])
    return "; ".join(verdict.target for verdict in verdicts if verdict.verdict == Word.REJECT)


def _known(
    linker: TermLinker, answers: pa.Table, rows: Array, review: Review, accepted: Mapping[int, Target]
) -> dict[int, Known]:
    """For the rows that must be ranked again, as more is known of them than their terms."""
    known = {}
    if accepted:
        concepts = pc.index_in(answers["link_concept"], linker.dictionary.codes.cuis).to_pylist()
        for row, concept, status in zip(
            rows.tolist(), concepts, answers["link_status"].to_pylist(), strict=True
        ):
            if (was := accepted.get(row)) and (
                was.doubt or (concept, status) != (was.concept, Status.ACCEPTED)
            ):
                known[row] = Known(accepted=was.concept, objection=was.doubt)
    rejections = review.rejections
    for row in {row for row, _ in review.rejected} - review.deciding.keys():
        objection = f"a reviewer rejected {rejected_codes(review, row)}"
        known[row] = Known(rejections.get(row, ()), objection=objection)
    return known


def _decided_by_people(linker: TermLinker, review: Review, options: LinkOptions) -> tuple[Array, pa.Table]:
    bounds = [bounds[0] for bounds in review.deciding.values()]
    has_code = [bound.target.concept >= 0 or bound.target.concept == ABSENT for bound in bounds]
    examples = linker.are_examples(
        [bound.verdict.term for bound in bounds], [bound.target.concept for bound in bounds]
    )
    answers = answer_table(
        term=[""] * len(bounds),
        name=[""] * len(bounds),
        confidence=np.ones(len(bounds)),
        basis=np.full(len(bounds), Basis.SAME_EXAMPLE),
        verdict=np.where(examples, "", np.where(has_code, Status.ACCEPTED, Status.NO_MATCH)),
    )
    return np.array(list(review.deciding), int), _with_decisions(_codes(linker, bounds, options), answers)


def _objected_to(
    linker: TermLinker, review: Review, answers: pa.Table, options: LinkOptions
) -> tuple[Array, pa.Table]:
    """Such a row shows what was accepted for it, as far as the release still has that."""
    rows, shown = np.array(list(review.objections), int), {}
    for at, row in enumerate(rows.tolist()):
        for bound in review.standing[row]:
            if bound.verdict.verdict == Word.ACCEPT and bound.target.concept >= 0:
                shown[at] = bound
    unsure = _codes(linker, list(shown.values()), options)
    unsure = unsure.set_column(4, "link_confidence", pa.nulls(len(unsure), pa.float64()))
    codes = _in_order(
        [(np.arange(len(rows)), answers.take(rows).select(range(5))), (np.array(list(shown), int), unsure)]
    )
    blank = [""] * len(rows)
    objected = answer_table(
        term=blank, name=blank, confidence=np.zeros(len(rows)), objection=list(review.objections.values())
    )
    return rows, _with_decisions(codes, objected)


def _codes(linker: TermLinker, bounds: list[Bound], options: LinkOptions) -> pa.Table:
    """The code that each verdict names, whatever `--to` says, or else one of its concept."""
    concepts, entries = np.array([bound.target[:2] for bound in bounds], int).reshape(-1, 2).T
    found = np.flatnonzero(concepts >= 0)
    codes = linker.codes_of(concepts[found], entries[found], options.wanted)
    outside = np.flatnonzero(concepts == ABSENT)
    foreign = [
        {"link_source": verdict.target_source, "link_code": verdict.target_code, "link_confidence": 1.0}
        for verdict in (bounds[at].verdict for at in outside)
    ]
    none = np.flatnonzero((concepts < 0) & (concepts != ABSENT))
    others = pa.Table.from_pylist(foreign + [{}] * len(none), codes.schema)
    return _in_order([(found, codes), (np.append(outside, none), others)])


def _with_decisions(codes: pa.Table, answers: pa.Table) -> pa.Table:
    decided = decide(answers, 1)
    return pa.table([*codes.columns, decided["status"], decided["wording"]], schema=LINK_COLUMNS)


def _in_order(parts: list[tuple[Array, pa.Table]]) -> pa.Table:
    """Each part has some rows. Where several have one row, the last counts."""
    rows = np.concatenate([rows for rows, _ in parts])
    place = np.full(rows.max(initial=NONE) + 1, NONE)
    place[rows] = np.arange(len(rows))
    return pa.concat_tables([table for _, table in parts]).take(place)
