"""A user's table of terms, read whole so that it can be written back with more columns."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say, warn
from atomlink.decoding import encoding_of
from atomlink.errors import InputError
from atomlink.formats.files import read_bytes
from atomlink.formats.table_files import TableOptions, options_of
from atomlink.formats.tabular.delimited import Row
from atomlink.formats.tabular.headers import HEADER_WITHIN, Columns
from atomlink.formats.tabular.objects import PARQUET_MAGIC, as_text, read_parquet
from atomlink.formats.tabular.tables import scan_table
from atomlink.formats.tabular.terms import TERM_HEADERS
from atomlink.formats.tabular.workbooks import check_calculated
from atomlink.formats.tabular.writers import Dialect, Guard, format_of, write_table
from atomlink.numeric.arrays import Array
from atomlink.storage import Location

# All aliases rank alike: beside Diagnosis, a column Name is as likely the patient's.
ALIASES = dict.fromkeys((*TERM_HEADERS, "sourcename"), "term") | {
    "source_code": "code",
    "sourcecode": "code",
    "sourcefrequency": "count",
}
FURTHER_TERMS = tuple(f"term_{number}" for number in range(2, 10))  # the roles of a repeated `term`
USAGI_MARKS = ("mappingstatus", "conceptid")
_COLUMNS = Columns(("term",), ("code", "source", "count", *FURTHER_TERMS), ALIASES, has_notes=True)
_WITHOUT_TERMS = re.compile(r"^link_|(?i:(^|[\W_])(id|no|n|nr|number|count|code)\.?$)|[a-z]I[Dd]$")
_ROWS_AT_ONCE = 300  # So few are freed before the garbage collector would look at them.


@dataclass(frozen=True)
class TermSheet:
    table: pa.Table
    roles: Sequence[str]
    dialect: Dialect = field(default_factory=Dialect)  # as its file was written
    was_text: bool = False
    workbook: bytes = b""
    sheet: str = ""
    header_line: int = 0

    def column(self, role: str) -> pa.Array | None:
        return as_text(self.table.column(self.roles.index(role))) if role in self.roles else None

    def own(self, role: str) -> pa.Array:
        """The cells without the spaces around them, or empty ones if no column has that role."""
        column = self.column(role)
        return (
            pa.repeat("", len(self.table)) if column is None else pc.utf8_trim_whitespace(_unguarded(column))
        )

    @cached_property
    def terms(self) -> pa.Array:
        terms = _unguarded(self.column("term"))
        for part in (self.own(role) for role in FURTHER_TERMS if role in self.roles):
            terms = pc.utf8_trim_whitespace(
                pc.binary_join_element_wise(pc.utf8_trim_whitespace(terms), part, " ")
            )
        return terms

    @cached_property
    def counts(self) -> Array:
        """How often each row's term occurs: once if no column says, and never if its cell is empty."""
        if "count" not in self.roles:
            return np.ones(len(self.table), np.int64)
        cells = pc.replace_substring_regex(
            self.own("count"), r"\.0{1,2}$|^-1$", ""
        )  # Usagi has -1 for unknown.
        is_valid = pc.match_substring_regex(cells, r"^(\d{0,15}|\d{1,3}([,. '\x{a0}\x{202f}]\d{3}){1,4})$")
        if (row := pc.index(is_valid, False).as_py()) >= 0:
            header = self.table.column_names[self.roles.index("count")]
            raise InputError(
                f"Row {row + 1}: {header} is {cells[row].as_py()!r}, and a count is a whole number."
            )
        return np.asarray(
            pc.binary_join_element_wise("0", pc.replace_substring_regex(cells, r"\D", ""), "").cast(
                pa.int64()
            )
        )

    @property
    def is_usagis(self) -> bool:
        return {"sourceCode", "mappingStatus", "conceptId"} <= set(self.table.column_names)

    def is_a_note(self, name: str, role: str) -> bool:
        """Whether a column is the user's own, and has no role."""
        return bool(name) and role not in _COLUMNS.known and not name.startswith("link_")

    def write_with(self, added: pa.Table, stream: BinaryIO, file: Location) -> None:
        """A workbook comes back as it was, with the new columns."""
        if self.header_line and format_of(file, "--out") == "xlsx":
            from atomlink.formats.tabular.workbook_edits import add_columns

            add_columns(self.workbook, self.sheet, self.header_line, self.table.column_names, added, stream)
        else:
            own = [name for name in self.table.column_names if name not in added.column_names]
            dialect = self.dialect._replace(
                guards=dict.fromkeys(own if self.was_text else (), Guard.CALCULATIONS)
            )
            write_table(stream, file, with_columns(self.table, added), dialect)


def _unguarded(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, r"^'([-=+@])", r"\1")


def with_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    """Those that the table already has are replaced."""
    for own, column in zip(added.schema, added.columns, strict=True):
        if own.name in table.column_names:
            table = table.set_column(table.column_names.index(own.name), own, column)
        else:
            table = table.append_column(own, column)
    return table


def roles_of(names: Sequence[str], options: TableOptions, place: object) -> list[str]:
    """For a table that surely has a header. Its only column holds the terms, whatever its name."""
    _COLUMNS.check(names, options, place)
    if "term" not in (roles := _COLUMNS.roles(names, options) if len(names) != 1 else ["term"]):
        raise _COLUMNS.missing(names, place)
    _check_is_no_persons_name(names, roles, options, place)
    return roles


def _check_is_no_persons_name(
    names: Sequence[str], roles: Sequence[str], options: TableOptions, place: object
) -> None:
    """Beside a code, Name heads the code's name. Beside other text, it may head the patient's."""
    header = names[roles.index("term")].strip()
    if header.lower() != "name" or "code" in roles or "term" in options.headers:
        return
    others = (name for name, role in zip(names, roles, strict=False) if role not in _COLUMNS.known)
    if rivals := [name for name in others if name.strip() and not _WITHOUT_TERMS.search(name.strip())]:
        raise InputError(
            f"{place} may have its terms under {header}, or under {' or '.join(rivals[:8])}. "
            f'Choose, as with --column "term={rivals[0]}".'
        )


def read_term_sheet(file: Location) -> TermSheet:
    data = read_bytes(file)
    if data.startswith(PARQUET_MAGIC):
        table = read_parquet(data, file)
        return TermSheet(table, roles_of(table.column_names, options_of(file), file))
    header, rows, _, sheet, separator = scan_table(file, _COLUMNS, data)
    if not header:
        rows = chain(first := list(islice(rows, HEADER_WITHIN)), rows)
        widest = max((row.cells for row in first), key=lambda cells: sum(map(bool, cells)), default=[])
        if "".join(widest[1:]).strip():
            raise _COLUMNS.missing(widest, file)
    names, roles = (header.row.cells, header.names) if header else (["term"], ["term"])
    _check_is_no_persons_name(names, roles, options_of(file), file)
    table = _as_table(_calculated(rows, roles, file) if sheet else rows, names, file, is_workbook=bool(sheet))
    if header:
        where = f'"{names[roles.index("term")]}"' + f' of the sheet "{sheet}"' * bool(sheet)
        say(f"{file.name}: {len(table):,} rows, with their terms in the column {where}")
    elif len(table):
        warn(f"{file.name} has no header, so each line is a term, even the first: {str(table[0][0])[:80]!r}.")
    else:
        raise InputError(f"{file} is empty.")
    in_place = (data, sheet, header.row.line) if sheet and header else (b"", "", 0)
    return TermSheet(
        table, roles, Dialect() if sheet else _dialect(data, separator, file), not sheet, *in_place
    )


def _dialect(data: bytes, separator: str, file: Location) -> Dialect:
    """One in which the output opens in the same spreadsheet as the file did."""
    encoding, separator = options_of(file).encoding or encoding_of(data), ";" if separator == ";" else ","
    if encoding.lower().startswith("utf"):
        return Dialect(
            separator, has_bom=data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        )
    return Dialect(separator, encoding)


def _calculated(rows: Iterator[Row], roles: Sequence[str], file: Location) -> Iterator[Row]:
    """In the columns that are read, every formula must have its value."""
    read = [at for at, role in enumerate(roles) if role in _COLUMNS.known]
    for row in rows:
        for at in read if row.cells else ():
            check_calculated(row.cells[at], f"{file}, line {row.line}")
        yield row


def _as_table(rows: Iterator[Row], names: list[str], file: Location, is_workbook: bool) -> pa.Table:
    """Blank rows keep their places, but for those that end a workbook or a table of several columns."""
    parts, size, end, doubtful = [], 0, 0, []
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        columns = list(zip_longest(*(row.cells for row in batch), fillvalue=""))
        while len(columns) > len(names) and not "".join(columns[-1]).strip():
            columns.pop()
        if len(columns) > len(names) and not is_workbook:
            row = next(row for row in batch if "".join(row.cells[len(names) :]).strip())
            raise InputError(
                f"{file}, line {row.line}: {len(row.cells)} fields, expected {', '.join(names)}. "
                "Put quotes around a text that holds the separator."
            )
        columns += [("",) * len(batch)] * (len(names) - len(columns))
        parts.append(pa.table({str(at): pa.array(own, pa.string()) for at, own in enumerate(columns)}))
        for at in range(len(batch), 0, -1):
            if batch[at - 1].is_filled or (len(batch[at - 1].cells) == len(names) and not is_workbook):
                end = size + at
                break
        size += len(batch)
        doubtful += [row.line for row in batch if row.has_stray_quote]
    if doubtful:
        warn(f"{file.name}: check the quote marks in {len(doubtful):,} row(s), from line {doubtful[0]}.")
    parts.append(pa.table({str(at): pa.array([], pa.string()) for at in range(len(names))}))
    table = pa.concat_tables(parts, promote_options="default")[:end].combine_chunks()
    return table.rename_columns(names + [""] * (table.num_columns - len(names)))
