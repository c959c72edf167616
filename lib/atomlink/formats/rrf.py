"""The UMLS's Rich Release Format: find a table's files, and read any piece of it on its own.

A table may come in parts that are cut mid-row, even mid-character. A piece owns the rows that start
inside it, and reads on into the following parts to finish its last one.
"""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from string import ascii_lowercase
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.files import is_gzip
from atomlink.formats.limits import MAX_LINE, MAX_NAME, check_expansion
from atomlink.storage import Location

ROOT_SOURCE = "SRC"  # of the atoms at the top of each hierarchy
COLUMNS = {
    table: names.split()
    for table, names in {
        "MRCONSO": "CUI LAT TS LUI STT SUI ISPREF AUI SAUI SCUI SDUI SAB TTY CODE STR SRL SUPPRESS CVF",
        "MRREL": "CUI1 AUI1 STYPE1 REL CUI2 AUI2 STYPE2 RELA RUI SRUI SAB SL RG DIR SUPPRESS CVF",
        "MRHIER": "CUI AUI CXN PAUI SAB RELA PTR HCD CVF",
        "MRCUI": "CUI1 VER REL RELA MAPREASON CUI2 MAPIN",
        "MRSTY": "CUI TUI STN STY ATUI CVF",
        "MRSAB": "VCUI RCUI VSAB RSAB SON SF SVER VSTART VEND IMETA RMETA SLC SCC SRL TFR CFR CXTY "
        "TTYL ATNL LAT CENC CURVER SABIN SSN SCIT",
        "MRDEF": "CUI AUI ATUI SATUI SAB DEF SUPPRESS CVF",
        "MRFILES": "FIL DES FMT CLS RWS BTS",
    }.items()
}
ATOM_COLUMNS = ("CUI", "LAT", "AUI", "SCUI", "SDUI", "SAB", "TTY", "CODE", "STR", "SRL", "SUPPRESS")
LINK_COLUMNS = {
    "MRREL": ("CUI1", "AUI1", "STYPE1", "REL", "CUI2", "AUI2", "STYPE2", "RELA", "SAB", "SUPPRESS"),
    "MRHIER": ("AUI", "PAUI", "SAB"),
}
TO_THE_PARENT = ("PAR", "RB")  # With these, the second of a row is the first's parent.
BROADER_RELATIONS = ("", "isa", "inverse_isa")  # RB and RN also carry trade names and mappings.
SUPPRESSED = ("O", "Y", "E")
RXNORM = "RXNORM"
RXNORM_NAMES = (
    "SCD",
    "SBD",
    "BN",
    "PIN",
    "MIN",
    "SCDC",
    "SBDC",
    "SCDF",
    "SBDF",
    "SCDG",
    "SBDG",
    "GPCK",
    "BPCK",
    "DF",
)
# They have the same columns.
_IN_RXNORM = {"MRCONSO": "RXNCONSO", "MRREL": "RXNREL", "MRSTY": "RXNSTY", "MRSAB": "RXNSAB"}
_REQUIRED = {"MRCONSO": ("CUI", "AUI", "SAB")}
FOLDERS = ("META", "RRF")
_PIECE_BYTES = 64 << 20
_BLOCK_BYTES = 8 << 20


@dataclass(frozen=True)
class RrfTable:
    name: str
    parts: tuple[Location, ...]
    declared_rows: int | None = None

    def __str__(self) -> str:
        return str(self.parts[0]) + (f" to {self.parts[-1].name}" if len(self.parts) > 1 else "")

    def check_total(self, total: int) -> None:
        if self.declared_rows is not None and total < self.declared_rows:
            raise InputError(
                f"{self}: {total:,} rows, but MRFILES.RRF declares {self.declared_rows:,}. "
                "Is a part missing? If you cut the file down yourself, remove its line from MRFILES.RRF."
            )


@dataclass(frozen=True)
class Piece:
    """Bytes `start` to `stop` of one part. A compressed part is one piece, with no `stop`."""

    table: RrfTable
    part: int
    start: int = 0
    stop: int | None = None

    @property
    def file(self) -> Location:
        return self.table.parts[self.part]


@dataclass(frozen=True)
class BadRow:
    index: int  # among the rows of its piece
    problem: str
    text: str


def find_tables(release: Location) -> dict[str, RrfTable]:
    """The tables of a release folder, its META folder, or a lone MRCONSO file."""
    if release.is_file():
        if not (name := _part_name("MRCONSO").fullmatch(release.name)):
            raise InputError(f"{release} is neither a release folder nor MRCONSO.RRF.")
        beside = release.parent.children()
        parts = _parts(beside, "MRCONSO") if name[1] else (release,)
        return {"MRCONSO": RrfTable("MRCONSO", parts, _declared_rows(beside).get("MRCONSO"))}
    if not release.is_folder():
        raise InputError(f"{release}: no such file or folder.")
    metas = [folder for folder in release.children() if folder.name.upper() in FOLDERS]
    for folder in (*metas, release):
        files = folder.children()
        if _parts(files, "MRCONSO"):
            declared = _declared_rows(files)
            tables = {
                name: RrfTable(name, _parts(files, name), declared.get(name))
                for name in ("MRCONSO", "MRREL", "MRHIER", "MRCUI", "MRSTY", "MRSAB")
            }
            return {name: table for name, table in tables.items() if table.parts or table.declared_rows}
    raise InputError(f"There is no MRCONSO.RRF in {release} or in its META folder.")


def is_table_file(name: str, tables: Iterable[str] = COLUMNS) -> bool:
    """Whether a file holds one of the tables that we read, or a part of one."""
    return any(_part_name(table).fullmatch(name) for table in tables)


def pieces(table: RrfTable, piece_bytes: int = _PIECE_BYTES) -> list[Piece]:
    found = []
    for part, file in enumerate(table.parts):
        if is_gzip(file):
            found.append(Piece(table, part))
        else:
            size = file.info().size
            found += [
                Piece(table, part, at, min(at + piece_bytes, size)) for at in range(0, size or 1, piece_bytes)
            ]
    return found


def read_piece(piece: Piece, columns: Sequence[str]) -> Iterator[tuple[pa.RecordBatch, list[BadRow]]]:
    """The piece's rows, a block at a time: the chosen columns of the good ones, and the bad ones."""
    first_index = 0
    for block in _whole_rows(piece):
        lines = pc.split_pattern(pa.array([block], pa.binary()), b"\n").flatten()[:-1]
        yield _parse(lines, piece.table.name, columns, first_index)
        first_index += len(lines)


def write_rows(stream: BinaryIO, table: str, columns: Mapping[str, pa.Array | str]) -> int:
    """A text stands in every row, and a missing column is empty. Returns the number of rows."""
    given = pa.table({name: own for name, own in columns.items() if not isinstance(own, str)})
    for batch in given.to_batches(100_000):
        fields = [
            pc.replace_substring_regex(
                pc.replace_substring(batch[name].fill_null(""), "|", "&#124;"), r"[\r\n]", " "
            )
            if name in given.column_names
            else columns.get(name, "")
            for name in COLUMNS[table]
        ]
        stream.write("".join(pc.binary_join_element_wise(*fields, "\n", "|").to_pylist()).encode())
    return len(given)


def malformed(file: object, line: int, problem: str) -> InputError:
    return InputError(
        f"{file}, line {line}: {problem}. Is the download complete? "
        "To set such rows aside in the rejects table, use --set ingest.bad_rows=skip."
    )


def first_line(piece: Piece) -> int:
    """The line number, within its file, of the piece's first row."""
    before = sum(block.count(b"\n") for block in _blocks(piece.file, 0, piece.start)) if piece.start else 0
    return before + (1 if piece.part == piece.start == 0 else 2)


def _part_name(table: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?:{table}|{_IN_RXNORM.get(table, table)})\.RRF(?:\.(?!gz$)([a-z]{{2}}))?(?:\.gz)?", re.IGNORECASE
    )


def _parts(files: Sequence[Location], table: str) -> tuple[Location, ...]:
    pattern = _part_name(table)
    by_suffix: dict[str, Location] = {}
    # Sorted by name, an unpacked file comes before the archive that it was unpacked from.
    for file in files:
        if match := pattern.fullmatch(file.name):
            by_suffix.setdefault((match[1] or "").lower(), file)
    if "" in by_suffix:
        return (by_suffix[""],)
    for suffix, letters in zip(sorted(by_suffix), product(ascii_lowercase, repeat=2), strict=False):
        if suffix != (expected := "".join(letters)):
            later = by_suffix[suffix]
            name = later.name.replace(f".{suffix}", f".{expected}", 1)
            raise InputError(
                f"{later.parent / name} is missing, though {later.name} is there. Is the download complete?"
            )
    return tuple(by_suffix[suffix] for suffix in sorted(by_suffix))


def _declared_rows(files: Sequence[Location]) -> dict[str, int]:
    declared = {}
    for piece in pieces(RrfTable("MRFILES", _parts(files, "MRFILES"))):
        for rows, bad_rows in read_piece(piece, ("FIL", "RWS")):
            for bad in bad_rows:
                raise InputError(f"{piece.file}, line {first_line(piece) + bad.index}: {bad.problem}.")
            for row in rows.to_pylist():
                if row["RWS"].isdecimal():
                    declared[row["FIL"].removesuffix(".RRF")] = int(row["RWS"])
    return declared


def _blocks(
    file: Location, start: int = 0, stop: int | None = None, size: int = _BLOCK_BYTES
) -> Iterator[bytes]:
    try:
        compressed = is_gzip(file)
        with file.open() as raw:
            raw.seek(start)
            stream = gzip.GzipFile(fileobj=raw) if compressed else raw
            while block := stream.read(size if stop is None else min(size, stop - start)):
                start += len(block)
                if compressed:
                    check_expansion(raw.size(), start, file)
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file} cannot be read: {error}. Is the download complete?") from None


def _following_blocks(piece: Piece) -> Iterator[bytes]:
    if piece.stop is not None:
        yield from _blocks(piece.file, piece.stop, size=1 << 16)
    for file in piece.table.parts[piece.part + 1 :]:
        yield from _blocks(file, size=1 << 16)


def _whole_rows(piece: Piece) -> Iterator[bytes]:
    """Blocks that end at a row's end. A row belongs to the piece that holds the newline before it."""
    opens_table = piece.part == piece.start == 0
    owning, tail = opens_table, b""
    for block in _blocks(piece.file, piece.start, piece.stop):
        if opens_table:
            if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{piece.file} is in UTF-16. Save it as UTF-8, as the format requires.")
            block, opens_table = block.removeprefix(codecs.BOM_UTF8), False
        if not owning:
            _, newline, block = block.partition(b"\n")
            owning = bool(newline)
        rows, newline, tail = (tail + block).rpartition(b"\n")
        _check_length(tail, piece)
        if newline:
            yield rows + newline
    if not owning:
        return
    for block in _following_blocks(piece):
        rest, newline, _ = block.partition(b"\n")
        tail += rest
        _check_length(tail, piece)
        if newline:
            break
    yield tail + b"\n"


def _check_length(row: bytes, piece: Piece) -> None:
    if len(row) > MAX_LINE:
        raise InputError(f"{piece.file} has a line of over {MAX_LINE:,} bytes. Is it an RRF file?")


def _parse(
    lines: pa.Array, table: str, columns: Sequence[str], first_index: int
) -> tuple[pa.RecordBatch, list[BadRow]]:
    names = COLUMNS[table]
    problems: dict[int, str] = {}
    text = pc.utf8_rtrim(_decode(lines, problems), " \t\r")
    fields = pc.split_pattern(text, "|")
    values, starts = fields.values, np.asarray(fields.offsets)[:-1]
    # A pipe follows every field, so splitting leaves one empty string over.
    counts = np.asarray(pc.list_value_length(fields)) - np.asarray(pc.ends_with(text, "|"))
    good = np.asarray(pc.binary_length(text)) > 0
    for index in np.flatnonzero(good & (counts != len(names))).tolist():
        problems.setdefault(index, f"{counts[index]} fields, expected {len(names)}")
    good[list(problems)] = False
    for name in _REQUIRED.get(table, ()):
        empty = np.asarray(pc.equal(values.take(starts[good] + names.index(name)), ""))
        problems |= dict.fromkeys(np.flatnonzero(good)[empty], f"{name} is empty")
        good[list(problems)] = False
    if "STR" in names:
        lengths = np.asarray(pc.utf8_length(values.take(starts[good] + names.index("STR"))))
        problems |= dict.fromkeys(
            np.flatnonzero(good)[lengths > MAX_NAME], f"a name of over {MAX_NAME:,} characters"
        )
        good[list(problems)] = False
    rows = pa.record_batch({name: values.take(starts[good] + names.index(name)) for name in columns})
    bad_rows = [BadRow(first_index + int(at), problems[at], text[at].as_py()) for at in sorted(problems)]
    return rows, bad_rows


def _decode(lines: pa.Array, problems: dict[int, str]) -> pa.Array:
    try:
        return lines.cast(pa.string())
    except pa.ArrowInvalid:
        decoded = [line.decode(errors="replace") for line in lines.to_pylist()]
        for index, (line, text) in enumerate(zip(lines.to_pylist(), decoded, strict=True)):
            if text.encode() != line:
                problems[index] = "not valid UTF-8"
        return pa.array(decoded, pa.string())
