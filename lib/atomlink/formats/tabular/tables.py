"""Small tables as people save them: any usual separator and encoding, or a workbook."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.files import OLD_WORKBOOK_MAGIC, ZIP_MAGIC, read_bytes, to_lines, to_text
from atomlink.formats.tabular.workbooks import Mangled, read_sheets
from atomlink.storage import Location

_SEPARATORS = "\t|;,"
_HEADER_WITHIN = 10
_SAMPLE_ROWS = 1000
_PROSE = re.compile(r"[^,;]*[,;] ")  # as in a list of names such as "Anemia, aplastic"
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)
_SPREADSHEET_ZEROS = re.compile(r"(?<=^[01])([.,]0+)?(e\+?0+)?$")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    has_stray_quote: bool = False


@dataclass(frozen=True)
class Columns:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def known(self) -> tuple[str, ...]:
        return self.required + self.optional


@dataclass(frozen=True)
class TextTable:
    file: Location
    columns: Columns
    header: list[str] | None  # in lower case, with underscores for spaces
    rows: list[Row]
    comments: str = ""  # the lines that start with # above the header

    def __post_init__(self) -> None:
        if repeated := [name for name in self.columns.known if (self.header or []).count(name) > 1]:
            raise InputError(f"{self.file} has two columns named {repeated[0]}.")
        if stray := [row.line for row in self.rows if row.has_stray_quote]:
            warn(
                f"{self.file.name}: {len(stray):,} row(s), from line {stray[0]}, have a quote mark that "
                "quotes nothing. It is read as part of the text."
            )

    def by_column(self, row: Row, header: Sequence[str]) -> dict[str, str]:
        """The row's cells in the known columns, without the spaces around them."""
        cells = {
            name: cell for name, cell in zip(header, row.cells, strict=False) if name in self.columns.known
        }
        if "".join(row.cells[len(header) :]).strip() or not cells.keys() >= set(self.columns.required):
            raise InputError(
                f"{self.place(row)}: {len(row.cells)} field{'s' * (len(row.cells) != 1)}, expected "
                f"{', '.join(header)}. Put quotes around a name that holds the separator."
            )
        for name, cell in cells.items():
            if isinstance(cell, Mangled):
                raise InputError(
                    f"{self.place(row)}: the spreadsheet has turned the {name} into {cell}. "
                    "Format the column as text, and enter it again."
                )
        return {name: cell.strip() for name, cell in cells.items()}

    def place(self, row: Row) -> str:
        return f"{self.file}, line {row.line}"


def read_table(file: Location, columns: Columns, data: bytes | None = None) -> TextTable:
    """The header is the early row that names most of the columns. Rows above it are a title."""
    data = read_bytes(file) if data is None else data
    if data.startswith(OLD_WORKBOOK_MAGIC):
        raise InputError(f"{file} is an old or protected workbook. Save the sheet as xlsx, CSV or TSV.")
    if data.startswith(ZIP_MAGIC):
        return _from_workbook(file, data, columns)
    lines, separators = to_lines(to_text(data, file), file), list(_SEPARATORS)
    if lines and (hint := re.fullmatch(r"sep=(.)\r?\n?", lines[0])):  # Excel's way to name the separator
        separators, lines[0] = [hint[1]], ""
    comments = list(takewhile(lambda line: re.match(r'"?#|\s*$', line), lines))
    uncommented = [""] * len(comments) + lines[len(comments) :]
    ways = [(body, separator) for separator in separators for body in (uncommented, lines)]
    headers = [_find_header(_split(*way, _HEADER_WITHIN), columns) for way in ways]
    if header := max(filter(None, headers), key=lambda header: header.known, default=None):
        rows = _below(header, _split(*ways[headers.index(header)]), file)
        return TextTable(file, columns, header.names, rows, "".join(comments))
    if not columns.required[1:] and 2 * sum(bool(_PROSE.match(line)) for line in lines) > len(lines):
        separators = [separator for separator in separators if separator not in ",;"] or separators
    samples = {separator: _split(lines, separator, _SAMPLE_ROWS) for separator in separators}

    def share_split(separator: str, stray_quotes_count: bool) -> float:
        rows = [row for row in samples[separator] if stray_quotes_count or not row.has_stray_quote]
        return sum(len(row.cells) > 1 for row in rows) / max(len(samples[separator]), 1)

    # Names are full of commas, so a rarer separator wins whenever it splits most rows.
    likely = (s for lenient in (False, True) for s in separators if share_split(s, lenient) > 0.5)
    otherwise = max(separators, key=lambda s: share_split(s, True)) if columns.required[1:] else "\t"
    return TextTable(file, columns, None, _split(lines, next(likely, otherwise)))


def read_flag(cell: str) -> bool | None:
    return _FLAGS.get(_SPREADSHEET_ZEROS.sub("", cell.strip().lower()))


def to_tsv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *rows])
    return text.getvalue().encode()


def as_sheet_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running the name as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


class _Header(NamedTuple):
    row: int
    names: list[str]
    known: int
    is_exact: bool  # Aliases such as Terms also make titles.


def _find_header(rows: Sequence[Row], columns: Columns) -> _Header | None:
    found, widest_title = [], 0
    for index, row in enumerate(rows[:_HEADER_WITHIN]):
        given = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row.cells]
        # A column that goes by its own name wins over one that goes by an alias.
        names = [
            name if columns.aliases.get(name) in given else columns.aliases.get(name, name) for name in given
        ]
        known, width = len(set(names) & set(columns.known)), sum(map(bool, names))
        # Data can hold a column's name too. Below rows as wide as itself, a header must be beyond doubt.
        is_exact = given == names
        is_plain = known == width and (width > len(columns.required) or (is_exact and index == width == 1))
        if set(columns.required) <= set(names) and (widest_title < width or is_plain):
            found.append(_Header(index, names, known, is_exact))
        widest_title = max(widest_title, width)
    return max(found, key=lambda header: (header.known, header.is_exact), default=None)


def _below(header: _Header, rows: list[Row], file: Location) -> list[Row]:
    if header.row:
        warn(
            f"{file.name}: line {rows[header.row].line} is the header, "
            "so what stands above it is taken for a title."
        )
    return rows[header.row + 1 :]


def _from_workbook(file: Location, data: bytes, columns: Columns) -> TextTable:
    tables = {}
    for title, sheet in read_sheets(data, file).items():
        if rows := [Row(line, cells) for line, cells in enumerate(sheet, 1) if "".join(cells).strip()]:
            names = None
            if header := _find_header(rows, columns):
                # A workbook stores no empty cells at the end of a row.
                names, rows = header.names, _below(header, rows, file)
                rows = [Row(row.line, row.cells + [""] * (len(names) - len(row.cells))) for row in rows]
            tables[title] = TextTable(file, columns, names, rows)
    fitting = {title: table for title, table in tables.items() if table.header} or tables
    if len(fitting) > 1:
        raise InputError(
            f"{file} has several sheets that could be meant: {', '.join(fitting)}. Keep just one."
        )
    return next(iter(fitting.values()), TextTable(file, columns, None, []))


def _split(lines: list[str], separator: str, limit: int | None = None) -> list[Row]:
    """Rows that are not blank, with CSV's quoting.

    A name may start with a quote mark that quotes nothing. Then that line is split as it stands.
    """
    rows: list[Row] = []
    at = 0
    while at < len(lines) and len(rows) != limit:
        quoted = _quoted_row(lines, at, separator) if '"' in lines[at] else None
        cells, used = quoted or (lines[at].rstrip("\r\n").split(separator), 1)
        if any(cell.strip() for cell in cells):
            rows.append(Row(at + 1, cells, has_stray_quote='"' in lines[at] and not quoted))
        at += used
    return rows


def _quoted_row(lines: list[str], at: int, separator: str) -> tuple[list[str], int] | None:
    """The cells of the row that starts at a line, and how many lines it takes."""
    remaining = (lines[index] for index in range(at, len(lines)))
    reader = csv.reader(remaining, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    taken = lines[at : at + reader.line_num]
    return None if _swallows_rows(cells, taken, separator) else (cells, len(taken))


def _swallows_rows(cells: list[str], lines: list[str], separator: str) -> bool:
    """Whether a cell that runs over several lines is rather two stray quote marks, and the rows between."""
    if not any((separator in cell or len(cells) == 1) and ("\n" in cell or "\r" in cell) for cell in cells):
        return False
    widths = [line.count(separator) + 1 for line in lines if line.strip()]
    return widths[-1] >= len(cells) or len(set(widths)) == 1
