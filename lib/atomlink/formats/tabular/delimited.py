"""Lines of text as rows of cells, with CSV's quoting."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from atomlink.formats.limits import MAX_FILE

csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE))  # A long note is one cell, and not many rows.


class Row(NamedTuple):
    line: int
    cells: list[str]
    has_stray_quote: bool = False

    @property
    def is_filled(self) -> bool:
        return bool("".join(self.cells).strip())


def split_rows(lines: list[str], separator: str, at: int = 0, trusts_quotes: bool = False) -> Iterator[Row]:
    """A name may start with a quote mark that quotes nothing. Then that line is split as it stands.

    So are lines that look like rows between two such marks, unless it `trusts_quotes`, and always
    between two ditto marks.
    """
    while at < len(lines):
        has_quote = '"' in lines[at]
        quoted = _quoted_row(lines, at, separator) if has_quote else None
        is_doubtful = (
            quoted is not None
            and quoted[1] > 1
            and _swallows_rows(quoted[0], lines[at : at + quoted[1]], separator)
        )
        if quoted and is_doubtful:
            ends = (lines[own].rstrip("\r\n").split(separator) for own in (at, at + quoted[1] - 1))
            are_ditto_marks = all('"' in cells for cells in ends)
            quoted = None if are_ditto_marks or not trusts_quotes else quoted
        cells, used = quoted or (lines[at].rstrip("\r\n").split(separator), 1)
        yield Row(at + 1, cells, is_doubtful or (has_quote and not quoted))
        at += used


def _quoted_row(lines: list[str], at: int, separator: str) -> tuple[list[str], int] | None:
    """The cells of the row that starts at a line, and how many lines it takes."""
    remaining = (lines[index] for index in range(at, len(lines)))
    is_spaced = ' "' in lines[at] and bool(re.search(f'(^|{re.escape(separator)}) +"', lines[at]))
    reader = csv.reader(remaining, delimiter=separator, strict=True, skipinitialspace=is_spaced)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    return cells, reader.line_num


def _swallows_rows(cells: list[str], lines: list[str], separator: str) -> bool:
    """Whether a cell that runs over several lines is rather two stray quote marks, and the rows between."""
    end = "\r" if lines[-1].endswith("\r") else "\n"
    if not any((separator in cell or len(cells) == 1) and end in cell for cell in cells):
        return False
    widths = [line.count(separator) + 1 for line in lines if line.strip()]
    return widths[-1] >= len(cells) or len(set(widths)) == 1
