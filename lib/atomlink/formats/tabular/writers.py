"""Tables as CSV, TSV, xlsx or Parquet, in which text stays text."""

import datetime
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.errors import InputError
from atomlink.formats.tabular.objects import as_text
from atomlink.storage import Location

_SEPARATORS = {"csv": ",", "tsv": "\t", "txt": "\t"}
_FORMULA = r"(?s)(?:[=\t\r]|[-+@].)"
_NUMBER = r"^[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?%?$"
_SHEET_ROWS, _CELL_LETTERS = 1_048_576, 32_767
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROWS_AT_ONCE = 200_000


def to_tsv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """`from_sheet_text` gives each cell back exactly."""
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    return b"".join(_lines(pa.table([as_text(column) for column in columns], names=list(header)), "\t", "'*"))


def is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text) and not re.match(_NUMBER, text))


def from_sheet_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell.lstrip("'")) else cell


def format_of(file: Location, option: str) -> str:
    name = file.name.lower()
    kind = name.removesuffix(".gz").rpartition(".")[2]
    if file.is_folder():
        raise InputError(f"{option}: {file} is a folder. Name a file.")
    if kind not in _SEPARATORS and not name.endswith((".xlsx", ".parquet")):
        raise InputError(f"{option}: {file.name} must end in .csv, .tsv, .xlsx or .parquet.")
    return kind


def check_fits(file: Location, table: pa.Table) -> None:
    kind = format_of(file, "--out")
    if kind == "xlsx" and len(table) >= _SHEET_ROWS:
        raise InputError(f"{file.name}: a sheet holds {_SHEET_ROWS:,} rows. Write CSV, TSV or Parquet.")
    if kind == "parquet" and (
        twice := [own for own in table.column_names if own and table.column_names.count(own) > 1]
    ):
        raise InputError(f"{file.name}: Parquet cannot hold two columns named {twice[0]}. Rename one.")


def write_table(stream: BinaryIO, file: Location, table: pa.Table, has_bom: bool = False) -> None:
    """In the format of the file's extension."""
    kind = format_of(file, "--out")
    if kind == "parquet":
        names = [name or f"column_{at}" for at, name in enumerate(table.column_names, 1)]
        pq.write_table(table if all(table.column_names) else table.rename_columns(names), stream)
    elif kind == "xlsx":
        _write_workbook(stream, table)
    else:
        is_packed = file.name.lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 6, stream, 0) if is_packed else nullcontext(stream) as target:
            target.write("\ufeff".encode() * has_bom)
            for lines in _lines(table, _SEPARATORS[kind]):
                target.write(lines)


def set_cell(cell: Any, value: object) -> Any:
    """Of a workbook. It takes the number or date that a sheet can hold, and all else as text."""
    is_whole = isinstance(value, int) and abs(value) < 10**15
    is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
    if value is None or value == "" or is_whole or is_date or isinstance(value, float):
        cell.value = None if value == "" or value != value else value
        return cell
    text = _CONTROL.sub(lambda control: f"_x{ord(control[0]):04X}_", str(value))
    if len(text) > _CELL_LETTERS:
        raise InputError(
            f"A sheet's cell holds {_CELL_LETTERS:,} characters, too few for {text[:40]!r}. Write CSV."
        )
    cell.value, cell.number_format = text, "@"
    cell.data_type = "s"
    return cell


def _write_workbook(stream: BinaryIO, table: pa.Table) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Terms")
    sheet.freeze_panes = "A2"
    sheet.append([set_cell(openpyxl.cell.WriteOnlyCell(sheet), name) for name in table.column_names])
    for batch in table.to_batches(_ROWS_AT_ONCE):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([set_cell(openpyxl.cell.WriteOnlyCell(sheet), value) for value in row])
    book.save(stream)


def _lines(table: pa.Table, separator: str, before_formula: str = "") -> Iterator[bytes]:
    """Arrow's own writer would quote every text, which tools that read TSV do not expect."""
    header = [pa.array([name]) for name in table.column_names]
    for columns in (header, *(batch.columns for batch in table.to_batches(_ROWS_AT_ONCE))):
        cells = [_guarded(column, separator, before_formula) for column in columns]
        lines = pc.binary_join_element_wise(*cells, separator).to_numpy(zero_copy_only=False)
        yield "\n".join([*lines, ""]).encode()


def _guarded(column: pa.Array, separator: str, before_formula: str) -> pa.Array:
    numbered = as_text(
        column.cast(pa.string()) if pa.types.is_floating(column.type) else column
    ).dictionary_encode()
    text = numbered.dictionary
    is_guarded = pc.and_not(
        pc.match_substring_regex(text, f"^{before_formula}{_FORMULA}"),
        pc.match_substring_regex(text, _NUMBER),
    )
    text = pc.if_else(is_guarded, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\\r\\n{separator}]'), quoted, text).take(
        numbered.indices
    )
