"""Tables as CSV, TSV, xlsx or Parquet, in which text stays text."""

import datetime
import gzip
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from enum import Enum
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.errors import InputError
from atomlink.formats.tabular.objects import as_text
from atomlink.storage import Location

_FORMULA = r"(?s)(?:[=\t\r]|[-+@].)"
_NUMBER = r"^[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?%?$"
_SEPARATORS = {"csv": ",", "tsv": "\t", "txt": "\t"}
_SHEET_ROWS, _CELL_LETTERS = 1_048_576, 32_767
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROWS_AT_ONCE = 200_000


class Guard(Enum):
    """The cells that get an apostrophe, so that a spreadsheet does not run them."""

    FORMULAS = f"^{_FORMULA}"
    REVERSIBLY = f"^'*{_FORMULA}"  # Those that have one already get another.
    # A user's own -ve or +49 30 calls nothing and calculates nothing, and comes back as it was.
    CALCULATIONS = r"(?s)^(?:[=\t\r]|@.|[-+].*(?:[|!+*^=&]|[A-Za-z]\w*\s*\())"
    NOTHING = r"^\b\B"  # for a database's keys


class Dialect(NamedTuple):
    """How a table is written as text."""

    separator: str = ","  # of a CSV file
    encoding: str = "utf-8"
    has_bom: bool = False  # Excel needs one to read UTF-8.
    guards: Mapping[str, Guard] = {}  # by column, where it is not FORMULAS

    def able_to_write(self, table: pa.Table) -> "Dialect":
        """Itself, or UTF-8 if its code page lacks a letter of the table."""
        if self.encoding.lower().startswith("utf"):
            return self
        texts = (as_text(column) for column in (table.column_names, *table.columns))
        try:
            for own in texts:
                "".join(own.filter(pc.invert(pc.string_is_ascii(own))).to_pylist()).encode(self.encoding)
        except UnicodeEncodeError:
            return self._replace(encoding="utf-8", has_bom=True)
        return self


_PLAIN = Dialect()


def to_tsv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """`from_sheet_text` gives each cell back exactly."""
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    table = pa.table([as_text(column) for column in columns], names=list(header))
    return "".join(_lines(table, "\t", dict.fromkeys(header, Guard.REVERSIBLY))).encode()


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


def write_table(stream: BinaryIO, file: Location, table: pa.Table, dialect: Dialect = _PLAIN) -> None:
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
            separator, encoding, has_bom, guards = dialect.able_to_write(table)
            lines = _lines(table, separator if kind == "csv" else _SEPARATORS[kind], guards)
            for text in chain(["\ufeff"] * has_bom, lines):
                target.write(text.encode(encoding))


def cell_text(value: object) -> str:
    """As a workbook can hold it."""
    text = _CONTROL.sub(lambda control: f"_x{ord(control[0]):04X}_", str(value))
    if len(text) > _CELL_LETTERS:
        raise InputError(
            f"A sheet's cell holds {_CELL_LETTERS:,} characters, too few for {text[:40]!r}. Write CSV."
        )
    return text


def _set_cell(cell: Any, value: object) -> Any:
    """It takes the number or date that a sheet can hold, and all else as text."""
    is_whole = isinstance(value, int) and abs(value) < 10**15
    is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
    if value is None or value == "" or is_whole or is_date or isinstance(value, float):
        cell.value = None if value == "" or value != value else value
        return cell
    cell.value, cell.number_format = (
        cell_text(as_text([value])[0] if isinstance(value, bytes) else value),
        "@",
    )
    cell.data_type = "s"
    return cell


def _write_workbook(stream: BinaryIO, table: pa.Table) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Terms")
    sheet.freeze_panes = "A2"
    sheet.append([_set_cell(openpyxl.cell.WriteOnlyCell(sheet), name) for name in table.column_names])
    for batch in table.to_batches(_ROWS_AT_ONCE):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([_set_cell(openpyxl.cell.WriteOnlyCell(sheet), value) for value in row])
    book.save(stream)


def _lines(table: pa.Table, separator: str, guards: Mapping[str, Guard]) -> Iterator[str]:
    """Arrow's own writer would quote every text, which tools that read TSV do not expect."""
    header = [pa.array([name]) for name in table.column_names]
    for columns in (header, *(batch.columns for batch in table.to_batches(_ROWS_AT_ONCE))):
        cells = [
            _guarded(column, separator, guards.get(name, Guard.FORMULAS))
            for name, column in zip(table.column_names, columns, strict=True)
        ]
        lines = pc.binary_join_element_wise(*cells, separator).to_numpy(zero_copy_only=False)
        yield "\n".join([*lines, ""])


def _guarded(column: pa.Array, separator: str, guard: Guard) -> pa.Array:
    numbered = as_text(
        column.cast(pa.string()) if pa.types.is_floating(column.type) else column
    ).dictionary_encode()
    text = pc.replace_substring(numbered.dictionary, "\0", "\ufffd")  # No text file may hold a NUL.
    is_guarded = pc.and_not(
        pc.match_substring_regex(text, guard.value),
        pc.match_substring_regex(text, _NUMBER),
    )
    text = pc.if_else(is_guarded, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\\r\\n{re.escape(separator)}]'), quoted, text).take(
        numbered.indices
    )
