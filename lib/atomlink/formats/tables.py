"""Small tables as people save them: any usual separator and encoding, with or without a header."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from atomlink.errors import InputError
from atomlink.storage import Location
from atomlink.text import decode_text

_SEPARATORS = "\t|;,"
_HEADER_WITHIN = 10
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    has_stray_quote: bool


@dataclass(frozen=True)
class TextTable:
    header: list[str] | None  # in lower case, with underscores for spaces
    rows: list[Row]


def read_table(file: Location, required: Collection[str], aliases: Mapping[str, str]) -> TextTable:
    """A header is the first row that names all `required` columns. Rows above it are a title."""
    text = _read_text(file)
    separators = list(_SEPARATORS)
    if hint := re.match(r"sep=(.)\r?\n", text):  # Excel's way to name the separator
        separators, text = [hint[1]], text.replace(hint[0], "\n", 1)
    samples = {separator: _split(text, separator, _SAMPLE_ROWS) for separator in separators}
    for separator, sample in samples.items():
        for index, row in enumerate(sample[:_HEADER_WITHIN]):
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row.cells]
            header = [aliases.get(name, name) for name in names]
            if set(required) <= set(header):
                return TextTable(header, _split(text, separator)[index + 1 :])
            if sum(map(bool, names)) >= len(required):
                break  # This is data and no title, so a later row is data too, whatever it says.

    def share_split(separator: str, stray_quotes_count: bool) -> float:
        rows = [row for row in samples[separator] if stray_quotes_count or not row.has_stray_quote]
        return sum(len(row.cells) >= len(required) for row in rows) / max(len(samples[separator]), 1)

    # Names are full of commas, so a rarer separator wins whenever it splits most rows.
    likely = (s for lenient in (False, True) for s in separators if share_split(s, lenient) > 0.5)
    separator = next(likely, max(separators, key=lambda s: share_split(s, True)))
    return TextTable(None, _split(text, separator))


def _read_text(file: Location) -> str:
    data = file.read()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file} is not a complete gzip file: {error}.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{file} is a workbook or an archive. Save the sheet as CSV or TSV.")
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: not valid text. Save the file as UTF-8.") from None


def _split(text: str, separator: str, limit: int | None = None) -> list[Row]:
    """Rows that are not blank, with CSV's quoting.

    A name may start with a quote mark that quotes nothing. Then that line is split as it stands.
    """
    lines = io.StringIO(text, newline="").readlines()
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
    # Two stray quote marks on different lines must not swallow the rows between them.
    swallows_rows = any(separator in cell and ("\n" in cell or "\r" in cell) for cell in cells)
    return None if swallows_rows else (cells, reader.line_num)
