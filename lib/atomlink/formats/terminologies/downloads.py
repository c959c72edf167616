"""Downloads of several tables, with tabs and no quoting: OMOP's from Athena, and SNOMED CT's RF2."""

import re
from collections.abc import Callable, Sequence

import pyarrow as pa
from pyarrow import csv

from atomlink.errors import InputError
from atomlink.formats.files import is_gzip
from atomlink.storage import Location

_ATHENA = re.compile(r"(CONCEPT|CONCEPT_SYNONYM|CONCEPT_RELATIONSHIP)\.csv(?:\.gz)?", re.IGNORECASE)
_RF2 = re.compile(
    r"[a-z]*sct2_(Description|Concept|Relationship)_\w*?(Snapshot|Full).*\.txt(?:\.gz)?", re.IGNORECASE
)


def main_file(folder: Location) -> Location | None:
    """The one that has the names, if the folder is such a download."""
    for place in (
        (folder, folder / "Snapshot/Terminology", folder / "Terminology") if folder.is_folder() else ()
    ):
        for file in place.children():
            if _role(file) in (("ATHENA", "CONCEPT"), ("SNAPSHOT", "DESCRIPTION"), ("FULL", "DESCRIPTION")):
                return file
    return None


def companions(file: Location) -> dict[str, Location]:
    """The tables of the same download that lie beside the one with the names."""
    kind, table = _role(file)
    if table != ("CONCEPT" if kind == "ATHENA" else "DESCRIPTION"):
        return {}
    return {
        _role(own)[1]: own
        for own in file.parent.children()
        if _role(own)[0] == kind and _role(own)[1] != table
    }


def read_rows(
    file: Location, columns: Sequence[str], keeps: Callable[[pa.RecordBatch], pa.Array] | None = None
) -> list[tuple[str, ...]]:
    """Those that `keeps` marks. The whole table may not fit in memory."""
    parsing = csv.ParseOptions(delimiter="\t", quote_char=False)
    converting = csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string()))
    try:
        with pa.input_stream(file.open(), "gzip" if is_gzip(file) else None) as stream:
            batches = csv.open_csv(stream, parse_options=parsing, convert_options=converting)
            kept = (batch.filter(keeps(batch)) if keeps else batch for batch in batches)
            return [row for batch in kept for row in zip(*batch.to_pydict().values(), strict=True)]
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file} is not as it was downloaded: {str(error)[:200]}") from None


def _role(file: Location) -> tuple[str, str]:
    if athena := _ATHENA.fullmatch(file.name):
        return "ATHENA", athena[1].upper()
    return (rf2[2].upper(), rf2[1].upper()) if (rf2 := _RF2.fullmatch(file.name)) else ("", "")
