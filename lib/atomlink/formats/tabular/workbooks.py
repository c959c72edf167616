"""The cells of an xlsx workbook, as the text that a spreadsheet shows."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

from atomlink.errors import InputError
from atomlink.formats.limits import check_expansion
from atomlink.storage import Location


class Mangled(str):
    """A date, an error or a rounded number, which may have been typed as a name or a code."""


def read_sheets(data: bytes, file: Location) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        check_expansion(
            len(data), sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), file
        )
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not concern us
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            return sheets
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{file} is an archive, but not a readable xlsx workbook: {error}") from None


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
