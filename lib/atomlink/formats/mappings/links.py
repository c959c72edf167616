"""The columns that `link` adds, and its answers as mappings between two vocabularies."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from atomlink.errors import InputError
from atomlink.formats.curies import concept_identity, table_identity
from atomlink.formats.mappings.sssom import Mapping, Reference
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.tabular.tables import ROUNDED
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.terms import NO_SOURCE, PLACEHOLDER, code_for

STATUSES = Status.ACCEPTED, Status.REVIEW, Status.NO_MATCH
LINK_COLUMNS = pa.schema(
    (f"link_{name}", pa.float64() if name == "confidence" else pa.string())
    for name in ("concept", "name", "source", "code", "confidence", "status", "reason")
)


class Link(NamedTuple):
    own_source: str
    own_code: str
    term: str
    concept: str | None
    name: str | None
    source: str | None
    code: str | None
    confidence: float | None
    status: str
    reason: str


def distinct_links(sheet: TermSheet, answers: pa.Table) -> Iterator[Link]:
    """A row without a code of its own gets one from its term."""
    blank = pa.repeat("", len(answers))
    own = [blank if column is None else column for column in map(sheet.column, ("source", "code"))]
    rows = pa.table([*own, sheet.terms, *answers.columns], names=Link._fields)
    seen = set()
    for batch in rows.to_batches(50_000):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            source, code, term = (cell.strip() for cell in row[:3])
            if ROUNDED.fullmatch(code):
                raise InputError(
                    f"The code of {term!r} is {code}, rounded by a spreadsheet. Save codes as text."
                )
            code = "" if PLACEHOLDER.fullmatch(code) else code
            if term and (source, code, term) not in seen:
                seen.add((source, code, term))
                yield Link(source or NO_SOURCE, code or code_for(term), term, *row[3:])


def as_mapping(link: Link) -> Mapping:
    subject = Reference(*table_identity(link.own_source, link.own_code), link.term)
    if link.status != Status.ACCEPTED:
        return Mapping(subject, None, 1 - (link.confidence or 0), comment=link.reason)
    target = (
        table_identity(link.source or "", link.code) if link.code else concept_identity(link.concept or "")
    )
    return Mapping(
        subject,
        Reference(*target, link.name or ""),
        link.confidence or 0,
        comment=link.reason,
    )
