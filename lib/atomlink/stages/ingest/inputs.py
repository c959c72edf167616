"""What ingest was given: a release's files, archives of them, or ontologies. Needs no Spark."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats import rrf
from atomlink.formats.archives import member_names, unpack
from atomlink.formats.terminologies.downloads import ATHENA, companions, main_file, role_of
from atomlink.lake.manifest import Recipe
from atomlink.storage import Location

_DESCRIPTION = "release.dat"


@dataclass(frozen=True)
class ReleaseFiles:
    names: rrf.RrfTable
    hierarchy: rrf.RrfTable | None
    retired: rrf.RrfTable | None
    types: rrf.RrfTable | None
    sources: rrf.RrfTable | None  # only RxNorm's, whose atoms do not say how restricted they are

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
        retired, types, sources = (
            tables[own] if own in tables and tables[own].parts else None
            for own in ("MRCUI", "MRSTY", "MRSAB")
        )
        files = cls(tables["MRCONSO"], present[0] if present else None, retired, types, sources)
        return files if files.is_rxnorm else replace(files, sources=None)

    @property
    def is_rxnorm(self) -> bool:
        return self.names.parts[0].name.upper().startswith("RXN")

    @property
    def restriction_levels(self) -> dict[str, int]:
        pieces = rrf.pieces(self.sources) if self.sources else []
        rows = (
            row
            for piece in pieces
            for rows, _ in rrf.read_piece(piece, ("RSAB", "SRL"))
            for row in rows.to_pylist()
        )
        return {row["RSAB"]: int(row["SRL"]) for row in rows if row["SRL"].isdecimal()}

    def preferred_term_types(self, settings: IngestSettings) -> list[str]:
        return [*settings.preferred_term_types, *rrf.RXNORM_NAMES * self.is_rxnorm]

    @property
    def files(self) -> list[Location]:
        tables = self.names, self.hierarchy, self.retired, self.types, self.sources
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
    """Of an RRF release."""

    files: list[Location]
    default_name: str

    def unpack(self, folder: Location) -> ReleaseFiles:
        unpack(self.files, lambda name: _is_wanted(name) and not _is_of("MRHIER", name), folder)
        if not any(_is_of("MRCONSO", file.name) for file in folder.children()):
            raise InputError(
                f"There is no MRCONSO.RRF in {self.files[0]}, "
                "and no table of RxNorm, SNOMED CT, LOINC or Athena."
            )
        if not any(_is_of("MRREL", file.name) for file in folder.children()):
            unpack(self.files, lambda name: _is_wanted(name) and _is_of("MRHIER", name), folder)
        return ReleaseFiles.find(folder)


@dataclass(frozen=True)
class Ontologies:
    """Ontologies, terms tables, their makers' downloads, and the SSSOM files that join them."""

    files: list[Location]

    @property
    def default_name(self) -> str:
        return _as_release_name(self.files[0].stem)

    def unpack(self, folder: Location) -> "Ontologies":
        """Archives of one kind share a folder, as an extension of SNOMED CT changes its edition."""
        files, kinds = [], {file: _download_in(file) for file in self.files}
        for whole in (ATHENA, "LOINC"):  # Each download of these has all its tables under the same names.
            given = [file for file, kind in kinds.items() if whole in (kind, role_of(file.name)[0])]
            if len(given) > 1 and any(map(kinds.get, given)):
                raise InputError(f"{given[0]} and {given[1]} are downloads of one kind. Give one of them.")
        for file, kind in kinds.items():
            if kind:
                unpack([file], lambda name, kind=kind: role_of(name)[0] == kind, folder / kind)  # type: ignore[misc]
        for file, kind in kinds.items():
            if not (main := main_file(folder / kind) if kind else file):
                raise InputError(f"{file} lacks the table that has the names. Is the download complete?")
            files.append(main)
        return Ontologies(list(dict.fromkeys(files)))


Input = ReleaseFiles | Archives | Ontologies


def find_inputs(locations: Sequence[Location]) -> list[Input]:
    """One release at most, and all else as one."""
    if not locations:
        raise InputError("Give a release, or some ontologies.")
    for location in locations:
        if not (location.is_file() or location.is_folder()):
            raise InputError(f"{location}: no such file or folder.")
    locations = [main_file(own) or own for own in locations]
    releases = [
        own
        for own in locations
        if own.is_folder() or rrf.is_table_file(own.name) or (_is_archive(own) and not _download_in(own))
    ]
    others = [own for own in locations if own not in releases]
    return [*([_release_in(releases)] if releases else []), *([Ontologies(others)] if others else [])]


def find_input(locations: Sequence[Location]) -> Input:
    if len(inputs := find_inputs(locations)) > 1:
        raise _mixed(locations)
    return inputs[0]


@contextmanager
def opened(inputs: Sequence[Input], beside: Location) -> Iterator[list[ReleaseFiles | Ontologies]]:
    """With their archives unpacked into a folder, which Spark's executors can reach if it is in the lake."""
    with beside.scratch("unpacked") as folder:
        try:
            yield [own if isinstance(own, ReleaseFiles) else own.unpack(folder) for own in inputs]
        except InputError as error:
            archive = next((file for own in inputs for file in own.files if _is_archive(file)), "")
            raise InputError(
                re.sub(rf"{re.escape(folder.uri)}/(\w+/)?", lambda _: f"{archive}, ", str(error))
            ) from None


def files_of(inputs: Sequence[Input]) -> list[Location]:
    files = [file for own in inputs for file in own.files]
    return [*files, *(own for file in files for table in companions(file).values() for own in table)]


def recipe_of(
    inputs: Sequence[Input], settings: IngestSettings, checksum: Callable[[Location], str] | None = None
) -> Recipe:
    named: dict[str, str] = {}
    for index, file in enumerate(files_of(inputs)):
        name = f"{file.name} ({index + 1})" if file.name in named else file.name
        named[name] = checksum(file) if checksum else file.checksum()
    # Ontologies also give the codes table, which releases of earlier versions lack.
    tables = {"codes": True} if any(isinstance(own, Ontologies) for own in inputs) else {}
    return Recipe(stage="ingest", inputs=named, settings=settings.model_dump() | tables)


def _release_in(locations: Sequence[Location]) -> ReleaseFiles | Archives:
    first = locations[0]
    if all(map(_is_archive, locations)):
        return Archives(list(locations), _as_release_name(first.stem))
    if len(locations) > 1:
        raise _mixed(locations)
    inside = first.children()
    is_unpacked = any(file.name.upper().startswith(("META", "MRCONSO")) for file in inside)
    if not is_unpacked and (packed := [file for file in inside if file.name.lower().endswith(".nlm")]):
        return Archives(packed, _as_release_name(first.name))
    return ReleaseFiles.find(first)


def _mixed(locations: Sequence[Location]) -> InputError:
    return InputError(
        f"Give one release, not {len(locations)} inputs: concepts of different releases cannot be mixed."
    )


def _download_in(file: Location) -> str:
    """The kind of download that an archive holds. SNOMED CT's has a Snapshot beside its Full history."""
    return max((role_of(name)[0] for name in member_names(file)), default="") if _is_archive(file) else ""


def _is_wanted(name: str) -> bool:
    return (rrf.is_table_file(name) and not _is_of("MRDEF", name)) or name == _DESCRIPTION


def _is_of(table: str, name: str) -> bool:
    return rrf.is_table_file(name, [table])


def _is_archive(file: Location) -> bool:
    return file.name.lower().endswith((".zip", ".nlm")) and file.is_file()


def _as_release_name(name: str) -> str:
    return re.sub(r"[^\w .+-]+", "-", name).strip(" .+-") or "release"
