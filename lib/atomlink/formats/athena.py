"""OMOP's vocabulary tables as Athena hands them out: separated by tabs, with no quoting."""

from collections.abc import Callable, Sequence

import pyarrow as pa
from pyarrow import csv

from atomlink.errors import InputError
from atomlink.storage import Location


def read_athena(
    folder: Location, name: str, columns: Sequence[str], keeps: Callable[[pa.RecordBatch], pa.Array]
) -> pa.Table:
    """The rows that `keeps` marks. The whole table may not fit in memory."""
    files = [file for file in folder.children() if file.name.upper() == f"{name}.CSV"]
    if not files:
        raise InputError(f"{folder} is no Athena download: it has no {name}.csv.")
    types = dict.fromkeys(columns, pa.string())
    try:
        with files[0].open() as stream:
            batches = csv.open_csv(
                stream,
                parse_options=csv.ParseOptions(delimiter="\t", quote_char=False),
                convert_options=csv.ConvertOptions(include_columns=columns, column_types=types),
            )
            return pa.Table.from_batches((batch.filter(keeps(batch)) for batch in batches), batches.schema)
    except pa.ArrowException as error:
        raise InputError(f"{files[0]} is not as Athena writes it: {str(error)[:200]}") from None
