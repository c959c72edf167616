"""Small tables as people save them: any usual separator and encoding, or a workbook."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.formats.files import OLD_WORKBOOK_MAGIC, ZIP_MAGIC, read_bytes, to_lines, to_text
from atomlink.formats.table_files import options_of
from atomlink.formats.tabular.delimited import Row, split_rows
from atomlink.formats.tabular.headers import HEADER_WITHIN, Columns, Header, find_header
from atomlink.formats.tabular.objects import PARQUET_MAGIC, as_text, read_parquet
from atomlink.formats.tabular.workbooks import Mangled, check_calculated, read_sheets
from atomlink.storage import Location

_SEPARATORS = "\t|;,"
_SAMPLE_ROWS, _SAMPLE_LETTERS = 1000, 20_000
ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_CODE_AND_TERM = re.compile(r"\s*[\w.:-]*\d[\w.:-]*( {2,}|\$)\S")
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)
_SPREADSHEET_ZEROS = re.compile(r"(?<=^[01])([.,]0+)?(e\+?0+)?$")


class Scan(NamedTuple):
    header: Header | None
    rows: Iterator[Row]  # below it, with the blank ones
    comments: str = ""  # the lines that start with # above the header
    sheet: str = ""
    separator: str = ""


@dataclass(frozen=True)
class TextTable:
    file: Location
    columns: Columns
    header: list[str] | None  # in lower case, with underscores for spaces
    rows: list[Row]
    comments: str = ""
    headers: Sequence[str] = ()  # as they are written
    sheet: str = ""

    def __post_init__(self) -> None:
        if stray := [row.line for row in self.rows if row.has_stray_quote and not self.columns.has_notes]:
            warn(
                f"{self.file.name}: {len(stray):,} row(s), from line {stray[0]}, have a quote mark that "
                "quotes nothing. It is read as part of the text."
            )

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.columns.known)

    def by_column(self, row: Row, header: Sequence[str], may_be_dates: Sequence[str] = ()) -> dict[str, str]:
        """The row's cells in the known columns, without the spaces around them."""
        known = self._known
        cells = {name: cell for name, cell in zip(header, row.cells, strict=False) if name in known}
        if "".join(row.cells[len(header) :]).strip() or not cells.keys() >= set(self.columns.required):
            raise InputError(
                f"{self.place(row)}: {len(row.cells)} field{'s' * (len(row.cells) != 1)}, expected "
                f"{', '.join(own or 'another' for own in header)}. "
                "Put quotes around a name that holds the separator."
            )
        for name, cell in cells.items():
            if (
                name in ("code", "parents", "link_code", "target_code")
                and name not in may_be_dates
                and ROUNDED.fullmatch(cell)
            ):
                cell = Mangled(cell)
            if self.sheet:
                check_calculated(cell, self.place(row))
            if isinstance(cell, Mangled) and name not in may_be_dates:
                raise InputError(
                    f"{self.place(row)}: the spreadsheet has turned the {name} into {cell}. "
                    "It takes some codes for dates, and rounds long ones. Format the column as text, and "
                    "enter it again."
                )
        return {name: cell.strip() for name, cell in cells.items()}

    def announce(self, left_out: int = 0) -> None:
        """What was taken of it, in one line."""
        pairs = list(zip(self.headers, self.header or (), strict=True))
        taken = [
            own if own.lower() == role else f"{own} as {role}"
            for own, role in pairs
            if role in self.columns.known
        ]
        unused = [own for own, role in pairs if own and role not in self.columns.known]
        parts = [f"sheet {self.sheet}"] * bool(self.sheet) + [f"columns {', '.join(taken)}"] * bool(taken)
        parts += [f"ignoring {', '.join(unused)}"] * bool(unused) + [f"{left_out:,} row(s) left out"]
        say(f"{self.file.name}: {'; '.join(parts)}")

    def place(self, row: Row) -> str:
        return f"{self.file}, line {row.line}"


def read_table(file: Location, columns: Columns, data: bytes | None = None) -> TextTable:
    scan = scan_table(file, columns, read_bytes(file) if data is None else data)
    rows = [row for row in scan.rows if row.is_filled]
    return TextTable(
        file,
        columns,
        scan.header.names if scan.header else None,
        rows,
        scan.comments,
        scan.header.row.cells if scan.header else (),
        scan.sheet,
    )


def scan_table(file: Location, columns: Columns, data: bytes) -> Scan:
    if data.startswith(OLD_WORKBOOK_MAGIC):
        raise InputError(f"{file} is an old or protected workbook. Save the sheet as xlsx, CSV or TSV.")
    scanner = {ZIP_MAGIC: _scan_workbook, PARQUET_MAGIC: _scan_parquet}.get(data[:4], _scan_text)
    scan, options = scanner(file, columns, data), options_of(file)
    if options.sheet and options.must_fit and not scan.sheet:
        raise InputError(f"--sheet {options.sheet}: {file} is no workbook.")
    if scan.header:
        columns.check(scan.header.row.cells, options, file)
        if scan.header.has_title:
            warn(
                f"{file.name}: line {scan.header.row.line} is the header, "
                "so what stands above it is taken for a title."
            )
    elif options.headers and options.must_fit:
        cells = max((row.cells for row in _first(scan.rows)), key=len, default=[])
        columns.check(cells, options, file)
        raise columns.missing(
            cells, file, next((own for own in columns.required if own not in options.headers), "")
        )
    return scan


def read_flag(cell: str) -> bool | None:
    return _FLAGS.get(_SPREADSHEET_ZEROS.sub("", cell.strip().lower()))


def _first(rows: Iterable[Row], limit: int = HEADER_WITHIN) -> list[Row]:
    return list(islice((row for row in rows if row.is_filled), limit))


def _scan_text(file: Location, columns: Columns, data: bytes) -> Scan:
    lines, separators = to_lines(to_text(data, file), file), list(_SEPARATORS)
    start, is_a_list = 0, len(columns.required) == 1
    if lines and (hint := re.fullmatch(r"sep=(.)\r?\n?", lines[0])):  # Excel's way to name the separator
        separators, start = [hint[1]], 1
    comments = list(takewhile(lambda line: re.match(r'"?#|\s*$', line), islice(lines, start, None)))
    ways = [(separator, at) for separator in [*separators, "$"] for at in (start + len(comments), start)]
    headers = [find_header(_first(split_rows(lines, *way)), columns, options_of(file)) for way in ways]
    if header := max(filter(None, headers), key=lambda header: header.known, default=None):
        separator = ways[headers.index(header)][0]
        rows = split_rows(lines, separator, header.row.line - 1, columns.has_notes or separator in ",;")
        return Scan(header, islice(rows, 1, None), "".join(comments), separator=separator)
    coded = [found[1] for line in lines[:_SAMPLE_ROWS] if (found := _CODE_AND_TERM.match(line))]
    if is_a_list and 4 * len(coded) > max(3, len(lines[:_SAMPLE_ROWS])):
        gap = "$" if coded[0] == "$" else "spaces, in columns of fixed width"
        raise InputError(
            f"{file} seems to hold codes and terms, separated by {gap}. Save it as CSV or TSV under the "
            "header code and term. If each line is one term, put the word term above them."
        )
    return Scan(None, split_rows(lines, _separator_of(lines[start:], separators, is_a_list), start))


def _separator_of(lines: list[str], separators: list[str], is_a_list: bool) -> str:
    """Of a table without a header."""
    sniffer = csv.Sniffer()
    sniffer.preferred = separators  # Names are full of commas, so a rarer separator wins.
    unquoted = re.sub(r'"[^"\t]*"|[\'"]', "x", "".join(lines[:_SAMPLE_ROWS])[:_SAMPLE_LETTERS])
    sample = list(filter(str.strip, unquoted.splitlines()))
    try:
        dialect = sniffer.sniff("\n".join(sample), "".join(separators))
    except csv.Error:
        return "\t" if is_a_list else max(separators, key="".join(sample[:1]).count)
    # In a list, a comma before a space is part of a name such as "Anemia, aplastic".
    return "\t" if is_a_list and dialect.skipinitialspace else dialect.delimiter


def _scan_workbook(file: Location, columns: Columns, data: bytes) -> Scan:
    sheets, options, scans = read_sheets(data, file), options_of(file), []
    named = [title for title in sheets if title.casefold() == options.sheet.casefold()]
    if options.sheet and options.must_fit and not named:
        raise InputError(f"--sheet {options.sheet}: the sheets of {file} are {', '.join(sheets)}.")
    for title in named or sheets:
        rows = [Row(line, cells) for line, cells in enumerate(sheets[title], 1)]
        if header := find_header(_first(rows), columns, options):
            # A workbook stores no empty cells at the end of a row.
            below = [
                Row(line, own + [""] * (len(header.names) - len(own)))
                for line, own, _ in rows[header.row.line :]
            ]
            scans.append(Scan(header, iter(below), sheet=title))
        elif _first(rows) or named:
            scans.append(Scan(None, iter(rows), sheet=title))
    fitting = [scan for scan in scans if scan.header] or scans
    sizes = {scan.sheet: len(sheets[scan.sheet]) for scan in scans}
    # A cover may have a cell such as Name or Terms, and a larger sheet the headers that we do not know.
    if any(
        own.header
        and not own.header.is_exact
        and own.header.known < 2
        and sizes[own.sheet] < max(sizes.values())
        for own in fitting
    ):
        fitting = [own for own in fitting if own.header and own.header.known > 1] or scans
    if len(fitting) > 1:
        raise InputError(
            f"{file} has several sheets that could be meant: {', '.join(scan.sheet for scan in fitting)}. "
            "Choose with --sheet."
        )
    return fitting[0] if fitting else Scan(None, iter(()))


def _scan_parquet(file: Location, columns: Columns, data: bytes) -> Scan:
    table = read_parquet(data, file)
    if not (header := find_header([Row(0, table.column_names)], columns, options_of(file))):
        names = columns.roles(table.column_names, options_of(file))
        columns.check(table.column_names, options_of(file), file)
        raise columns.missing(
            table.column_names, file, next((own for own in columns.required if own not in names), "term")
        )
    cells = zip(*(as_text(column).to_pylist() for column in table.columns), strict=True)
    return Scan(header, (Row(line, list(own)) for line, own in enumerate(cells, 1)))
