"""A user's table of terms, read whole so that it can be written back with more columns."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.formats.files import read_bytes
from atomlink.formats.table_files import TableOptions, options_of
from atomlink.formats.tabular.delimited import Row
from atomlink.formats.tabular.headers import HEADER_WITHIN, Columns
from atomlink.formats.tabular.objects import PARQUET_MAGIC, as_text, read_parquet
from atomlink.formats.tabular.tables import scan_table
from atomlink.formats.tabular.terms import TERM_HEADERS
from atomlink.formats.tabular.writers import format_of, write_table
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
_ROWS_AT_ONCE = 300  # So few are freed before the garbage collector would look at them.


@dataclass(frozen=True)
class TermSheet:
    table: pa.Table
    roles: Sequence[str]
    has_bom: bool = False  # Excel needs one to read UTF-8.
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
        """A workbook keeps its formats and its other sheets."""
        if self.header_line and format_of(file, "--out") == "xlsx":
            from atomlink.formats.tabular.workbook_edits import add_columns

            terms = self.roles.index("term"), _unguarded(self.column("term")).to_pylist()
            add_columns(
                self.workbook, self.sheet, self.header_line, self.table.column_names, terms, added, stream
            )
        else:
            write_table(stream, file, with_columns(self.table, added), self.has_bom)


def _unguarded(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, r"^'([-=+@])", r"\1")


def with_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    """Those that the table already has are replaced."""
    for field, column in zip(added.schema, added.columns, strict=True):
        if field.name in table.column_names:
            table = table.set_column(table.column_names.index(field.name), field, column)
        else:
            table = table.append_column(field, column)
    return table


def roles_of(names: Sequence[str], options: TableOptions, place: object) -> list[str]:
    """For a table that surely has a header. Its only column holds the terms, whatever its name."""
    _COLUMNS.check(names, options, place)
    if "term" not in (roles := _COLUMNS.roles(names, options) if len(names) != 1 else ["term"]):
        raise _COLUMNS.missing(names, place)
    return roles


def read_term_sheet(file: Location) -> TermSheet:
    data = read_bytes(file)
    if data.startswith(PARQUET_MAGIC):
        table = read_parquet(data, file)
        return TermSheet(table, roles_of(table.column_names, options_of(file), file))
    header, rows, _, sheet = scan_table(file, _COLUMNS, data)
    if not header:
        rows = chain(first := list(islice(rows, HEADER_WITHIN)), rows)
        widest = max((row.cells for row in first), key=lambda cells: sum(map(bool, cells)), default=[])
        if "".join(widest[1:]).strip():
            raise _COLUMNS.missing(widest, file)
    names, roles = (header.row.cells, header.names) if header else (["term"], ["term"])
    table = _as_table(rows, names, file, is_workbook=bool(sheet))
    if header:
        where = f'"{names[roles.index("term")]}"' + f' of the sheet "{sheet}"' * bool(sheet)
        say(f"{file.name}: {len(table):,} rows, with their terms in the column {where}")
    elif len(table):
        warn(f"{file.name} has no header, so each line is a term, even the first: {str(table[0][0])[:80]!r}.")
    else:
        raise InputError(f"{file} is empty.")
    in_place = (data, sheet, header.row.line) if sheet and header else (b"", "", 0)
    return TermSheet(table, roles, data.startswith(codecs.BOM_UTF8), *in_place)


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
