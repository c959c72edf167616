"""Tables that come typed: Parquet files, and Python's lists, pandas and Arrow."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.errors import InputError
from atomlink.formats.limits import check_cells, check_expansion
from atomlink.formats.table_files import TableInMemory
from atomlink.storage import Location

PARQUET_MAGIC = b"PAR1"


def is_instance(value: object, module: str, name: str) -> bool:
    """Without loading a library that the caller has not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def read_parquet(data: bytes, file: Location) -> pa.Table:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(data))
        if not isinstance(file, TableInMemory):
            _check_unpacked_size(data, parquet.metadata, file)
        return parquet.read()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file} is not a readable Parquet file: {str(error).splitlines()[0]}") from None


def _check_unpacked_size(data: bytes, stated: pq.FileMetaData, file: Location) -> None:
    """First by what the file states. Then by its texts, each of which is read only once."""
    columns = range(stated.num_columns)
    chunks = [stated.row_group(group).column(at) for group in range(stated.num_row_groups) for at in columns]
    widths = {stated.schema.column(at).path: max(stated.schema.column(at).length or 0, 8) for at in columns}
    check_cells(stated.num_rows, len(data), file)
    size = sum(own.total_uncompressed_size + own.num_values * widths[own.path_in_schema] for own in chunks)
    check_expansion(len(data), size, file)
    pending = pq.ParquetFile(pa.BufferReader(data), read_dictionary=list(columns)).read().columns
    while pending:
        column = pending.pop()
        if pa.types.is_struct(column.type):
            pending += column.flatten()
        elif pa.types.is_nested(column.type):
            pending += [pa.chunked_array([chunk.values]) for chunk in column.chunks]
        elif pa.types.is_dictionary(column.type):
            for chunk in column.chunks:
                size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
    check_expansion(len(data), size, file)


def as_text(column: Any) -> pa.Array:
    """Any column's cells, with an empty text for a missing one."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            return pa.chunked_array(column.cast(pa.string()).fill_null("")).combine_chunks()
        column = column.to_pylist()
    elif is_instance(column, "pandas", "Series"):
        column = column.astype(object).where(column.notna(), None)
    return pa.array(map(_cell_text, column), pa.string())


def text_table(given: Any, names: Sequence[str]) -> pa.Table:
    """`names` head the columns of rows that have none of their own."""
    if isinstance(given, pa.Table | pa.RecordBatch):
        return pa.table(list(map(as_text, given.columns)), names=given.column_names)
    if is_instance(given, "pandas", "DataFrame"):
        return pa.table([as_text(own) for _, own in given.items()], names=list(map(str, given.columns)))
    if isinstance(given, pa.Array | pa.ChunkedArray) or is_instance(given, "pandas", "Series"):
        return pa.table({names[0]: as_text(given)})
    if not isinstance(given, Iterable) or is_instance(given, "pyspark.sql", "DataFrame"):
        raise InputError(f"Expected a path, a list, or a pandas or Arrow table, not {type(given).__name__}.")
    if isinstance(given, Mapping) and given and all(isinstance(own, list) for own in given.values()):
        given = [dict(zip(given, row, strict=False)) for row in zip_longest(*given.values())]
    rows: list[Any] = list(given.items() if isinstance(given, Mapping) else given)
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return pa.table({str(key): as_text([row.get(key) for row in rows]) for key in keys})
    rows = [row if isinstance(row, tuple | list) else (row,) for row in rows]
    width = len(rows[0]) if rows else len(names)
    for number, row in enumerate(rows, 1):
        if len(row) != width or width > len(names):
            raise InputError(
                f"Item {number} of the list has {len(row)} values, expected {', '.join(names[:width])}."
            )
    return pa.table({name: as_text([row[at] for row in rows]) for at, name in enumerate(names[:width])})


def to_parquet(table: pa.Table) -> bytes:
    pq.write_table(table, stream := io.BytesIO())
    return stream.getvalue()


def _cell_text(value: object) -> str:
    if isinstance(value, float):  # pandas makes floats of whole numbers in a column with gaps.
        return (
            "" if value != value else str(int(value) if value.is_integer() and abs(value) < 1e15 else value)
        )
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value).encode(errors="replace").decode()
