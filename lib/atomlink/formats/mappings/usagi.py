"""Usagi's mapping file. Only APPROVED is a person's yes, and a code has a row for each of its targets."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import pyarrow as pa

from atomlink.errors import InputError
from atomlink.formats.mappings.links import Link, sheet_ids
from atomlink.formats.mappings.omop import OMOP, StandardConcept
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW, Verdict, Word, to_date
from atomlink.formats.tabular.objects import as_text
from atomlink.formats.tabular.term_sheets import TermSheet

_SOURCE = ("sourceCode", "sourceName", "sourceFrequency", "sourceAutoAssignedConceptIds")
_UNMAPPED = {
    "matchScore": "0.00",
    "mappingStatus": "UNCHECKED",
    "equivalence": "UNREVIEWED",
    "statusSetBy": "",
    "statusSetOn": "0",
    "conceptId": "0",
    "conceptName": "Unmapped",
    "domainId": "",
    "mappingType": "MAPS_TO",
    "comment": "",
    "createdBy": "",
    "createdOn": "0",
    "assignedReviewer": "",
}
_WORDS = {"APPROVED": Word.ACCEPT, "IGNORED": Word.IGNORE, "FLAGGED": Word.FLAG} | dict.fromkeys(
    ("UNCHECKED", "AUTO_MAPPED", "AUTO_MAPPED_TO_1", "INVALID_TARGET", ""), Word.NOTE
)
_RELATIONS = {
    "EQUIVALENT": "closeMatch",
    "WIDER": "broadMatch",
    "NARROWER": "narrowMatch",
    "INEXACT": "relatedMatch",
}
_EQUIVALENCES = {relation: equivalence for equivalence, relation in _RELATIONS.items()}


def usagi_verdicts(sheet: TermSheet, file: object) -> dict[int, Verdict]:
    """By the rows of the sheet."""
    found = {}
    rows = zip(
        _rows(sheet),
        sheet_ids(sheet).to_pylist(),
        sheet.terms.to_pylist(),
        sheet.own("code").to_pylist(),
        strict=True,
    )
    for at, (cells, row, term, code) in enumerate(rows):
        place, status = f"{file}, row {at + 1}", cells["mappingStatus"].strip().upper()
        concept, millis = cells["conceptId"].strip() or "0", cells.get("statusSetOn", "").strip()
        if status not in _WORDS or not concept.isdecimal():
            raise InputError(f"{place}: Usagi has no mappingStatus {status!r} with a conceptId {concept!r}.")
        verdict = Verdict(code=code, term=term, row=row, verdict=_WORDS[status], place=place)
        if verdict.verdict == Word.ACCEPT and int(concept):
            # A value or a unit is only a part of the code's meaning.
            is_whole = cells.get("mappingType", "") in ("", "MAPS_TO", "EVENT")
            relation = _RELATIONS.get(cells.get("equivalence", ""), "") if is_whole else "relatedMatch"
            verdict = verdict._replace(target_source=OMOP, target_code=concept, relation=relation)
        elif verdict.verdict == Word.ACCEPT:
            verdict = verdict._replace(concept=NEW)
        if millis.isdecimal() and 0 < int(millis) < 10**14:
            verdict = verdict._replace(date=to_date(datetime.fromtimestamp(int(millis) / 1000, UTC)))
        if verdict.verdict or cells.get("comment"):
            found[at] = verdict._replace(
                reviewer=cells.get("statusSetBy", ""), comment=cells.get("comment", "")
            )
    return found


def to_usagi(
    sheet: TermSheet, links: Sequence[Link], standard: Mapping[int, Sequence[StandardConcept]]
) -> bytes:
    """`links` has each row of the sheet, and `standard` the OMOP concepts of some."""
    if sheet.is_usagis:
        header, rows = sheet.table.column_names, _updated(sheet, links, standard)
    else:
        others = [
            name
            for name, role in zip(sheet.table.column_names, sheet.roles, strict=False)
            if sheet.is_a_note(name, role)
        ]
        header, rows = (
            [*_SOURCE, *(f"ADD_INFO:{name}" for name in others), *_UNMAPPED],
            _new(sheet, others, links, standard),
        )
    # Cells get no apostrophe, as Usagi would make it a part of the code.
    writer = csv.DictWriter(text := io.StringIO(), header, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _rows(sheet: TermSheet) -> list[dict[str, str]]:
    return pa.table(list(map(as_text, sheet.table.columns)), names=sheet.table.column_names).to_pylist()


def _new(
    sheet: TermSheet,
    others: Sequence[str],
    links: Sequence[Link],
    standard: Mapping[int, Sequence[StandardConcept]],
) -> list[dict[str, str]]:
    frequencies, first = Counter[str](), dict[str, int]()
    for at, (link, count) in enumerate(zip(links, sheet.counts.tolist(), strict=True)):
        frequencies[link.row] += count
        first.setdefault(link.row, at)
    given, rows = _rows(sheet), []
    for at in (at for at in first.values() if links[at].term):
        link = links[at]
        cells = dict(
            zip(_SOURCE, (link.own_code, link.term, str(round(frequencies[link.row])), ""), strict=True)
        )
        cells |= (
            {f"ADD_INFO:{name}": given[at][name] for name in others} | _UNMAPPED | {"comment": link.comment}
        )
        rows += [cells | decided for decided in _decided(link, standard.get(at, ()))]
    return rows


def _updated(
    sheet: TermSheet, links: Sequence[Link], standard: Mapping[int, Sequence[StandardConcept]]
) -> list[dict[str, str]]:
    """A row stays as it is, unless a later verdict decides it, or it is open and atomlink has an answer."""
    own, rows = usagi_verdicts(sheet, ""), []
    sizes = Counter(link.own_code for link in links)
    for at, (cells, link) in enumerate(zip(_rows(sheet), links, strict=True)):
        is_open = (at not in own or own[at].verdict == Word.NOTE) and sizes[link.own_code] == 1
        has_answer = standard.get(at) and (
            link.status == Status.ACCEPTED or cells["conceptId"].strip() in ("", "0")
        )
        is_newer = link.verdict and (
            at not in own or (link.verdict.verdict, link.verdict.target) != (own[at].verdict, own[at].target)
        )
        if link.comment and link.comment != cells.get("comment"):
            cells["comment"] = link.comment
        if is_newer or (is_open and has_answer and not link.verdict):
            rows += [cells | decided for decided in _decided(link, standard.get(at, ()))]
        else:
            rows.append(cells)
    return rows


def _decided(link: Link, targets: Sequence[StandardConcept]) -> list[dict[str, str]]:
    """The cells that say what became of a row, for each of its targets."""
    is_flagged = any(own.verdict == Word.FLAG for own in link.standing)
    cells, verdict = {"mappingStatus": "FLAGGED" if is_flagged else "UNCHECKED"}, link.verdict
    if link.status == Status.NO_MATCH:
        targets = ()
    # A yes that has no OMOP concept must not read as "approved: there is none".
    if verdict and (targets or link.status == Status.NO_MATCH):
        millis = round(datetime.fromisoformat(verdict.date).timestamp() * 1000) if verdict.date else 0
        cells = {
            "mappingStatus": "IGNORED" if verdict.verdict == Word.IGNORE else "APPROVED",
            "equivalence": _EQUIVALENCES.get(verdict.relation, "UNREVIEWED" if targets else "UNMATCHED"),
            "statusSetBy": verdict.reviewer,
            "statusSetOn": str(millis),
        }
    author = {
        "createdBy": verdict.reviewer if verdict else "atomlink",
        "matchScore": f"{link.confidence or 0:.2f}",
    }
    return [
        cells
        | author
        | {"conceptId": str(target.id), "conceptName": target.name, "domainId": target.domain}
        | ({"mappingType": "MAPS_TO_VALUE"} if target.is_value else {})
        for target in targets
    ] or [cells | {name: _UNMAPPED[name] for name in ("matchScore", "conceptId", "conceptName", "domainId")}]
