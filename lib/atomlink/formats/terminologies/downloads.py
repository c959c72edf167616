"""Downloads of several tables: OMOP's from Athena, SNOMED CT's RF2, and LOINC's."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from atomlink.decoding import encoding_of
from atomlink.errors import InputError
from atomlink.formats.files import is_gzip
from atomlink.formats.table_files import options_of
from atomlink.storage import Location

ATHENA = "ATHENA"
_ATHENA = re.compile(
    r"(CONCEPT|CONCEPT_SYNONYM|CONCEPT_RELATIONSHIP|RELATIONSHIP)\.csv(?:\.gz)?", re.IGNORECASE
)
_RF2 = re.compile(
    r"[a-z]*sct2_(Description|Concept|Relationship)_\w*?(Snapshot|Full).*\.txt(?:\.gz)?", re.IGNORECASE
)
_LOINC = re.compile(r"Loinc\.csv(?:\.gz)?", re.IGNORECASE)
_WITH_NAMES = [(ATHENA, "CONCEPT"), ("SNAPSHOT", "DESCRIPTION"), ("FULL", "DESCRIPTION"), ("LOINC", "LOINC")]
_FOLDERS = ("Snapshot/Terminology", "Full/Terminology", "Terminology", "LoincTable")
_HEAD_BYTES = 1 << 20


def role_of(name: str) -> tuple[str, str]:
    """The kind of download that a file's name belongs to, and its table. Both are empty for any other."""
    if athena := _ATHENA.fullmatch(name):
        return ATHENA, athena[1].upper()
    if rf2 := _RF2.fullmatch(name):
        return rf2[2].upper(), rf2[1].upper()
    return ("LOINC", "LOINC") if _LOINC.fullmatch(name) else ("", "")


def main_file(folder: Location) -> Location | None:
    """The one that has the names, if the folder is such a download."""
    unzipped = [own for own in folder.children() if own.name.startswith("SnomedCT_")]
    packages = [folder, *unzipped * (len(unzipped) == 1)]
    places = (
        [place for own in packages for place in (own, *(own / inner for inner in _FOLDERS))]
        if folder.is_folder()
        else []
    )
    files = [file for place in places for file in place.children()]
    return next((file for role in _WITH_NAMES for file in files if role_of(file.name) == role), None)


def companions(file: Location) -> dict[str, list[Location]]:
    """The other files of the same download, beside the one with the names. RF2 has several of a table."""
    found: dict[str, list[Location]] = {}
    for other in file.parent.children() if (role := role_of(file.name)) in _WITH_NAMES else ():
        kind, table = role_of(other.name)
        if kind == role[0] and other.name.removesuffix(".gz") != file.name.removesuffix(".gz"):
            found.setdefault(table, []).append(other)
    return found


def header_of(file: Location) -> tuple[list[str], str, str]:
    """The columns in small letters, their separator, and the encoding, without reading the whole file."""
    with _opened(file) as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = options_of(file).encoding or encoding_of(head)
    line = head.decode(encoding, "replace").removeprefix("\ufeff").partition("\n")[0].strip()
    separator = next(iter(re.findall(r"[\t,;]", line)), "\t")
    return [name.strip('" ').lower() for name in line.split(separator)], separator, encoding


def read_batches(
    file: Location, columns: Sequence[str], numbers: Collection[str] = (), optional: Collection[str] = ()
) -> Iterator[pa.RecordBatch]:
    """A part at a time, as the whole table may not fit in memory. Columns are text, but for the `numbers`."""
    try:
        names, separator, encoding = header_of(file)
        types = {name.lower(): pa.int64() if name in numbers else pa.string() for name in columns}
        if missing := [name for name in columns if name.lower() not in (*names, *optional)]:
            raise ValueError(f"it has no column {missing[0]}")
        is_utf_8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii")
        with _opened(file) as stream:
            for batch in csv.open_csv(
                stream,
                csv.ReadOptions(column_names=names, skip_rows=1, encoding="utf8" if is_utf_8 else encoding),
                # The makers use tabs and no quoting. A spreadsheet that saves commas does quote.
                csv.ParseOptions(delimiter=separator, quote_char=separator != "\t" and '"'),
                csv.ConvertOptions(
                    include_columns=list(types), column_types=types, include_missing_columns=True
                ),
            ):
                filled = (
                    _unquoted(own.fill_null(""), separator) if own.type == pa.string() else own
                    for own in batch.columns
                )
                yield pa.record_batch(list(filled), names=list(columns))
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        raise InputError(f"{file} is not as it was downloaded: {str(error)[:200]}") from None


def _unquoted(cells: pa.Array, separator: str) -> pa.Array:
    """Between tabs, a spreadsheet still quotes a cell that holds a quote mark or a comma."""
    if separator != "\t" or not pc.any(pc.starts_with(cells, '"')).as_py():
        return cells
    is_quoted = pc.match_substring_regex(cells, r'^"(?:[^"]|"")*(?:""|,)(?:[^"]|"")*"$')
    return pc.if_else(
        is_quoted, pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"'), cells
    )


def rows_of(batch: pa.RecordBatch) -> Iterator[tuple[str, ...]]:
    return zip(*batch.to_pydict().values(), strict=True)


def _opened(file: Location) -> pa.NativeFile:
    return pa.input_stream(file.open(), "gzip" if is_gzip(file) else None)
