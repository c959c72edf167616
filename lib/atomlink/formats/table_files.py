"""A table's place together with what its user says about reading it, or a table that is in memory."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
from pyarrow import fs

from atomlink.storage import Location


@dataclass(frozen=True)
class TableOptions:
    """`--column`, `--sheet` and `--encoding`."""

    headers: Mapping[str, str] = field(default_factory=dict)  # by role
    sheet: str = ""
    encoding: str = ""
    must_fit: bool = True  # False where they may be meant for another table of the same command

    def __bool__(self) -> bool:
        return bool(self.headers or self.sheet or self.encoding)

    def for_one_of(self, tables: int) -> "TableOptions":
        return replace(self, must_fit=tables == 1)


@dataclass(frozen=True)
class TableFile(Location):
    reading: TableOptions = field(default_factory=TableOptions, compare=False)

    def checksum(self) -> str:
        """Other options make another table of the same bytes."""
        own = super().checksum()
        return hashlib.sha256(f"{own}{self.reading}".encode()).hexdigest() if self.reading else own


@dataclass(frozen=True)
class TableInMemory(TableFile):
    parquet: bytes = field(default=b"", repr=False)

    def info(self) -> fs.FileInfo:
        return fs.FileInfo(self.uri, fs.FileType.File, size=len(self.parquet))

    def open(self) -> pa.NativeFile:
        return pa.BufferReader(self.parquet)


def options_of(file: Location) -> TableOptions:
    return file.reading if isinstance(file, TableFile) else TableOptions()
