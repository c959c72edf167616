"""The cells of an xlsx workbook, as the text that a spreadsheet shows."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from atomlink.errors import InputError
from atomlink.formats.limits import check_cells, check_expansion
from atomlink.storage import Location

# An empty text is a value, and its cell says so by t="str".
_WITHOUT_VALUE = re.compile(rb'<c(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


class Mangled(str):
    """A date, an error or a rounded number, which may have been typed as a name or a code."""


class Uncalculated(str):
    """A formula that was saved without its value."""


def check_calculated(cell: str, place: str) -> None:
    if isinstance(cell, Uncalculated):
        raise InputError(
            f"{place}: the formula {cell[:60]} has no stored value. "
            "Open the workbook in a spreadsheet, and save it."
        )


def read_sheets(data: bytes, file: Location) -> dict[str, list[list[str]]]:
    """The visible ones, without the empty cells that end a row or a sheet."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_expansion(len(data), sum(part.file_size for part in archive.infolist()), file)
        sheets = _sheets(data, _shown, True, file)
        if any(_WITHOUT_VALUE.search(archive.read(name)) for name in archive.namelist() if "sheets/" in name):
            for title, rows in _sheets(data, _formula, False, file).items():
                sheets[title] = [
                    [value or formula for value, formula in zip_longest(*both, fillvalue="")]
                    for both in zip_longest(sheets[title], rows, fillvalue=())
                ]
        return sheets
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{file} is an archive, but not a readable xlsx workbook: {error}") from None


def _sheets(
    data: bytes, text_of: Callable[[Any], str], by_value: bool, file: Location
) -> dict[str, list[list[str]]]:
    import openpyxl

    sheets: dict[str, list[list[str]]] = {}
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not concern us
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=by_value).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
            rows, width = sheets.setdefault(sheet.title, []), 0
            for above, row in enumerate(sheet.iter_rows()):
                cells = [text_of(cell) for cell in row] if row else []
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    check_cells(
                        (above + 1) * (width := max(width, len(cells))), len(data), f"{file}, {sheet.title}"
                    )
                    rows += [*([] for _ in range(above - len(rows))), cells]
    return sheets


def _formula(cell: Any) -> str:
    return Uncalculated(getattr(cell.value, "text", cell.value)) if cell.data_type == "f" else ""


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.date | datetime.time) or cell.data_type == "e":
        return Mangled(str(value).removesuffix(" 00:00:00"))
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    if abs(value) >= 1e15:  # A spreadsheet keeps 15 digits.
        return Mangled(f"{value:.0f}")
    # The zeros of 007 and 250.00 are kept in the format alone.
    digits = re.fullmatch(r"0+(?:\.(0+))?", cell.number_format)
    if digits and round(value, decimals := len(digits[1] or "")) == value:
        return f"{value:0{len(digits[0])}.{decimals}f}"
    return str(int(value) if value == int(value) else value)
