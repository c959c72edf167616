"""What ingest was given: a release's files, archives of them, or ontologies. Needs no Spark."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats import rrf
from atomlink.formats.archives import unpack
from atomlink.formats.terminologies.downloads import companions, main_file
from atomlink.lake.manifest import Recipe
from atomlink.storage import Location

_DESCRIPTION = "release.dat"


@dataclass(frozen=True)
class ReleaseFiles:
    names: rrf.RrfTable
    hierarchy: rrf.RrfTable | None
    retired: rrf.RrfTable | None
    types: rrf.RrfTable | None

    @classmethod
    def find(cls, location: Location) -> "ReleaseFiles":
        tables = rrf.find_tables(location)
        # MRHIER only repeats MRREL's parent links, once for each path to the root.
        present = [tables[name] for name in ("MRREL", "MRHIER") if name in tables and tables[name].parts]
        if not present and (absent := tables.get("MRREL") or tables.get("MRHIER")):
            raise InputError(
                f"{tables['MRCONSO'].parts[0].parent / absent.name}.RRF is missing, "
                "though MRFILES.RRF lists it. To do without the hierarchy, give the MRCONSO file itself."
            )
        retired, types = (
            tables[own] if own in tables and tables[own].parts else None for own in ("MRCUI", "MRSTY")
        )
        return cls(tables["MRCONSO"], present[0] if present else None, retired, types)

    @property
    def files(self) -> list[Location]:
        tables = self.names, self.hierarchy, self.retired, self.types
        return [part for table in tables if table for part in table.parts]

    @property
    def default_name(self) -> str:
        """The name of the folder around META."""
        folder = self.names.parts[0].parent
        return _as_release_name((folder.parent if folder.name.upper() in rrf.FOLDERS else folder).name)

    @property
    def is_2019aa(self) -> bool:
        described = self.names.parts[0].parent / _DESCRIPTION
        return "2019AA" in self.names.parts[0].uri.upper() or (
            described.is_file() and b"2019AA" in described.read()
        )


@dataclass(frozen=True)
class Archives:
    files: list[Location]
    default_name: str

    @contextmanager
    def unpacked(self, beside: Location) -> Iterator[ReleaseFiles]:
        """In the lake, because Spark's executors must reach the files too."""
        with beside.scratch("unpacked") as folder:
            try:
                unpack(self.files, lambda name: _is_wanted(name) and not _is_of("MRHIER", name), folder)
                if not any(_is_of("MRCONSO", file.name) for file in folder.children()):
                    raise InputError(f"There is no MRCONSO.RRF in {self.files[0]}.")
                if not any(_is_of("MRREL", file.name) for file in folder.children()):
                    unpack(self.files, lambda name: _is_wanted(name) and _is_of("MRHIER", name), folder)
                yield ReleaseFiles.find(folder)
            except InputError as error:
                raise InputError(str(error).replace(f"{folder}/", f"{self.files[0]}, ")) from None


@dataclass(frozen=True)
class Ontologies:
    """Ontologies, terms tables, and the SSSOM files that join them."""

    files: list[Location]

    @property
    def default_name(self) -> str:
        return _as_release_name(self.files[0].stem)


Input = ReleaseFiles | Archives | Ontologies


def find_input(locations: Sequence[Location]) -> Input:
    if not locations:
        raise InputError("Give a release, or some ontologies.")
    for location in locations:
        if not (location.is_file() or location.is_folder()):
            raise InputError(f"{location}: no such file or folder.")
    locations = [main_file(own) or own for own in locations]
    first = locations[0]
    if all(map(_is_archive, locations)):
        return Archives(list(locations), _as_release_name(first.stem))
    if not any(file.is_folder() or rrf.is_table_file(file.name) or _is_archive(file) for file in locations):
        return Ontologies(list(locations))
    if len(locations) > 1:
        raise InputError(
            f"Give one release, not {len(locations)} inputs: concepts of different releases cannot be mixed."
        )
    inside = first.children()
    is_unpacked = any(file.name.upper().startswith(("META", "MRCONSO")) for file in inside)
    if not is_unpacked and (packed := [file for file in inside if file.name.lower().endswith(".nlm")]):
        return Archives(packed, _as_release_name(first.name))
    return ReleaseFiles.find(first)


def recipe_of(given: Input, settings: IngestSettings) -> Recipe:
    inputs: dict[str, str] = {}
    beside = [own for file in given.files for own in companions(file).values()]
    for index, file in enumerate([*given.files, *beside]):
        inputs[f"{file.name} ({index + 1})" if file.name in inputs else file.name] = file.checksum()
    return Recipe(stage="ingest", inputs=inputs, settings=settings.model_dump())


def _is_wanted(name: str) -> bool:
    return rrf.is_table_file(name) or name == _DESCRIPTION


def _is_of(table: str, name: str) -> bool:
    return rrf.is_table_file(name, [table])


def _is_archive(file: Location) -> bool:
    return file.name.lower().endswith((".zip", ".nlm")) and file.is_file()


def _as_release_name(name: str) -> str:
    return re.sub(r"[^\w .+-]+", "-", name).strip(" .+-") or "release"
