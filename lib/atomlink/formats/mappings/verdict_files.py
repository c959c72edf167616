"""The one reader of verdicts: edited outputs, the page's files, plain tables, SSSOM and Usagi's files."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.files import read_bytes
from atomlink.formats.limits import check_name
from atomlink.formats.mappings import sssom, usagi
from atomlink.formats.mappings.insertions import RECORD, read_insertion
from atomlink.formats.mappings.records import Record, read_record
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdict_rows import as_written, edits_in, stated_in
from atomlink.formats.mappings.verdicts import COLUMNS, NEW, Verdict, Word, to_date
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import TextTable, read_table, scan_table
from atomlink.formats.tabular.term_sheets import ALIASES, FURTHER_TERMS, USAGI_MARKS, read_term_sheet
from atomlink.formats.tabular.writers import from_sheet_text
from atomlink.storage import Location

# The other columns of an output of `link` are the user's own, whatever their names.
_OF_LINK = {
    "link_concept": "concept",
    "link_source": "target_source",
    "link_code": "target_code",
    **{
        f"link_{name}": name
        for name in ("name", "confidence", "status", "reason", "comment", "reviewer", "record")
    },
    **{name: name for name in ("source", "code", "term", *FURTHER_TERMS)},
}
_OF_OTHERS = {name: name for name in (*COLUMNS, *FURTHER_TERMS, "status", "proposed", "record")}
_COLUMNS = Columns(
    (),
    tuple(_OF_LINK | _OF_OTHERS | dict.fromkeys((*sssom.COLUMNS.required, *USAGI_MARKS))),
    ALIASES | {"cui": "concept"} | dict.fromkeys(("decision", "review", "accept", "correct"), "verdict"),
    has_notes=True,
    least_known=2,
    may_repeat=True,
)
_OF_VERDICT_FILES = ("row", "release", "origin", "seen", "round")  # atomlink's only if all are there
_OF_A_VERDICT, _OF_THE_TERM = frozenset(COLUMNS), ("term", *FURTHER_TERMS)
_LONGEST_ROUND = 9
_FREE_TEXT = ("term", *FURTHER_TERMS, "comment", "link_comment", "date")


class VerdictFile(NamedTuple):
    verdicts: list[Verdict]
    rows: list[Verdict]  # of an output: each row, with what atomlink accepted there as if that were a verdict


def says_verdicts(columns: Iterable[str]) -> bool:
    """Whether a table with these columns is an output of `link`, or Usagi's file."""
    names = {name.lower() for name in columns}
    marks = {"link_record"}, {"link_status", "link_code", "link_reason"}, set(USAGI_MARKS)
    return any(own <= names for own in marks)


def header_of(file: Location) -> Sequence[str]:
    """Empty for a file that is no table of terms or verdicts."""
    try:
        header = scan_table(file, _COLUMNS, read_bytes(file)).header
    except InputError:
        return ()
    return header.row.cells if header else ()


def read_verdicts(file: Location) -> list[Verdict]:
    return read_verdict_file(file).verdicts


def read_verdict_file(file: Location) -> VerdictFile:
    data = read_bytes(file)
    table = read_table(file, _COLUMNS, data)
    header, saved = set(table.header or ()), _time_of(file)
    if header >= set(sssom.COLUMNS.required):
        return VerdictFile(sssom.read_sssom_verdicts(file, data), [])
    if header >= set(USAGI_MARKS) and "link_record" not in header:
        return VerdictFile(list(usagi.usagi_verdicts(read_term_sheet(file), file).values()), [])
    found = VerdictFile([], [])
    status_column, earlier = (
        "link_status" if "link_status" in header else "the status",
        _earlier_records(table),
    )
    undated, origin = "", f"{zlib.crc32(os.fsencode(file.uri)):08x}"
    for cells, place in _rows(table):
        stated = _stated(cells, place)
        if cells.get("date") and not stated.date:
            undated = undated or f"{place}: the date {cells['date']!r}"
        if cells.get("record"):
            written = read_record(cells["record"], place)
        elif "proposed" in cells:
            written = Record("", "", "", cells["proposed"], "", "")
        elif (stated.source, stated.code) in earlier:
            written = earlier[stated.source, stated.code]
        else:
            verdicts = stated_in(cells, stated, status_column)
            is_own = cells.get("status") == Status.ACCEPTED and any(
                own.verdict == Word.NOTE for own in verdicts
            )
            found.verdicts.extend(verdicts)
            found.rows.append(stated._replace(verdict=Word.ACCEPT if is_own else Word.NOTE))
            continue
        edits = [
            own._replace(date=saved, origin=origin) for own in edits_in(cells, written, stated, status_column)
        ]
        # Without a record, nothing says what else the person had seen.
        found.verdicts.extend(
            [*written.verdicts, *edits] if written.row else [own._replace(round=0, date="") for own in edits]
        )
        is_own = written.status == Status.ACCEPTED and not any(
            own.verdict for own in (*written.verdicts, *edits)
        )
        found.rows.append(
            as_written(stated, written) if is_own else stated._replace(row=written.row, verdict=Word.NOTE)
        )
    if undated:
        warn(f"{undated} is not written as 2025-12-31. Such dates do not count in the order of verdicts.")
    return found


def _rows(table: TextTable) -> Iterator[tuple[dict[str, str], str]]:
    """Each row's cells by the fields of a verdict, and its place."""
    header = table.header or []
    is_output = "link_code" in header or "link_concept" in header
    roles = dict(_OF_LINK if is_output else _OF_OTHERS)
    if is_output and "link_reason" not in header and "link_comment" not in header:
        roles["comment"] = "comment"
    if not is_output and {"concept", "target_code"}.isdisjoint(header) and "term" in header:
        roles |= {"code": "target_code", "source": "target_source"}  # The only code is the answer.
    if not set(_OF_VERDICT_FILES) <= set(header):
        roles = {name: role for name, role in roles.items() if name not in _OF_VERDICT_FILES}
    fields = [roles.get(name) for name in header]
    has_row = not {"term", "code", "record", "row"}.isdisjoint(fields)
    if not has_row or {"concept", "target_code"}.isdisjoint(fields):
        raise InputError(
            f"{table.file} needs the columns term and code, or code and concept; or be an output "
            "of atomlink, SSSOM or Usagi's. Name other columns with --column."
        )
    if twice := [
        own for own, field in zip(table.headers, fields, strict=True) if field and fields.count(field) > 1
    ]:
        if "record" not in fields:
            raise InputError(
                f"{table.file} has several columns with one meaning: {', '.join(twice)}. "
                "Choose with --column."
            )
        fields = [field if fields.count(field) == 1 else None for field in fields]
    # The user's own codes need not be readable where a record says which row it is.
    lenient = (*_FREE_TEXT, "code") if is_output else _FREE_TEXT
    used = [name if field else "" for name, field in zip(header, fields, strict=True)]
    needed = tuple(name for name in used if roles.get(name) == "record")  # A row without it was cut short.
    table = replace(table, columns=replace(table.columns, required=needed))
    blank = dict.fromkeys(filter(None, fields), "")
    for row in table.rows:
        cells = blank.copy()
        for name, cell in table.by_column(row, used, lenient).items():
            cells[roles[name]] = cell and from_sheet_text(cell)
        yield cells, table.place(row)


def _stated(cells: dict[str, str], place: str) -> Verdict:
    number = cells.get("round") or "0"
    if not (number.isascii() and number.isdecimal() and len(number) <= _LONGEST_ROUND):
        raise InputError(f"{place}: the round is {number!r}, expected a whole number or nothing.")
    term = " ".join([cells[name] for name in _OF_THE_TERM if cells.get(name)])
    fields: dict[str, Any] = {name: cell for name, cell in cells.items() if name in _OF_A_VERDICT}
    fields.update(term=check_name(term, place), verdict=Word.ACCEPT.value, round=int(number), place=place)
    if cells.get("concept", "").upper() == NEW:
        fields["concept"] = NEW
    if "date" in fields:
        fields["date"] = _date(fields["date"])
    return Verdict(**fields)


def _date(text: str) -> str:
    """Empty unless it is in ISO's form, as in any other the day and the month may be swapped."""
    try:
        return text and to_date(datetime.fromisoformat(text))
    except ValueError:
        return ""


def _time_of(file: Location) -> str:
    return to_date(file.info().mtime or datetime.now(UTC))


def _earlier_records(table: TextTable) -> dict[tuple[str, str], Record]:
    """What `insert` wrote in a table of decisions that has no records. Its folder knows."""
    header = set(table.header or ())
    if not {"concept_name", "confidence", "reason", "status"} <= header or {"record", "proposed"} & header:
        return {}
    if not (table.file.parent / RECORD).is_file():
        raise InputError(
            f"{table.file} does not tell a person's rows from atomlink's. Put it back into the folder that "
            "`insert` wrote, or keep only your rows and the columns code and concept."
        )
    return {
        (own.entry.source, own.entry.code): Record(
            "", "", "" if own.status in ("reviewed", "ignored") else own.status, own.concept, "", ""
        )
        for own in read_insertion(table.file.parent).codes
    }
