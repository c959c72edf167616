"""Columns added to a user's workbook, whose formats and other sheets stay."""

import io
import warnings
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from atomlink.console import warn
from atomlink.formats.tabular.writers import set_cell


def add_columns(
    workbook: bytes,
    title: str,
    header_line: int,
    header: list[str],
    terms: tuple[int, list[str]],
    added: pa.Table,
    stream: BinaryIO,
) -> None:
    """`terms` are a column's place and the texts that it showed."""
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(workbook), rich_text=True)
    sheet, new = book[title], [name for name in added.column_names if name not in header]
    for line, term in enumerate(terms[1], header_line + 1):
        if (cell := sheet.cell(line, terms[0] + 1)).data_type == "f" and term:
            set_cell(cell, term)  # A formula would lose its value, and the answer is to that.
    if any(cell.data_type == "f" for own in book.worksheets for row in own.iter_rows() for cell in row):
        warn("The workbook's formulas will have no values until a spreadsheet opens and saves it.")
    for name, values in added.to_pydict().items():
        column = (header + new).index(name) + 1
        for line, value in enumerate([name, *values], header_line):
            if isinstance(cell := sheet.cell(line, column), openpyxl.cell.MergedCell):
                sheet.unmerge_cells(next(own.coord for own in sheet.merged_cells if cell.coordinate in own))
            set_cell(sheet.cell(line, column), value)
    _widen_sortable_ranges(sheet, header_line, len(header), new)
    book.save(stream)


def _widen_sortable_ranges(sheet: Any, header_line: int, width: int, new: list[str]) -> None:
    """Sorting one that ends before the new columns would part them from their rows."""
    tables = list(sheet.tables.values())
    for ranged in filter(None, (*tables, *(table.autoFilter for table in tables), sheet.auto_filter)):
        if ranged.ref and ((span := CellRange(ranged.ref)).min_row, span.max_col) == (header_line, width):
            span.expand(right=len(new))
            ranged.ref = span.coord
            if columns := getattr(ranged, "tableColumns", None):
                last = max(column.id for column in columns)
                columns += [TableColumn(last + at, name=name) for at, name in enumerate(new, 1)]
