"""The cells of an xlsx workbook, as the text that a spreadsheet shows."""

import datetime
import io
import warnings
import zipfile
from typing import Any

from atomlink.errors import InputError
from atomlink.formats.limits import check_expansion
from atomlink.storage import Location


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
                    sheets[sheet.title] = [[_shown(cell, file) for cell in row] for row in sheet.iter_rows()]
            return sheets
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{file} is an archive, but not a readable xlsx workbook: {error}") from None


def _shown(cell: Any, file: Location) -> str:
    value = cell.value
    if isinstance(value, datetime.date | datetime.time) or cell.data_type == "e":
        raise InputError(
            f"{file}, cell {cell.coordinate}: the spreadsheet has turned this into {value}. "
            "Format the column as text, and enter it again."
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
