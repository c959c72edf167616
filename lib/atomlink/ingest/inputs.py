"""Which files of a release ingest reads, and the recipe that they make. Needs no Spark."""

import re
from dataclasses import dataclass

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.rrf import RrfTable, find_tables
from atomlink.lake.manifest import Recipe
from atomlink.storage import Location


@dataclass(frozen=True)
class ReleaseFiles:
    location: Location
    names: RrfTable
    hierarchy: RrfTable | None

    @classmethod
    def find(cls, location: Location) -> "ReleaseFiles":
        tables = find_tables(location)
        # MRHIER only repeats MRREL's parent links, once for each path to the root.
        present = [tables[name] for name in ("MRREL", "MRHIER") if name in tables and tables[name].parts]
        if not present and (absent := tables.get("MRREL") or tables.get("MRHIER")):
            raise InputError(
                f"{tables['MRCONSO'].parts[0].parent / absent.name}.RRF is missing, "
                "though MRFILES.RRF lists it. To do without the hierarchy, give the MRCONSO file itself."
            )
        return cls(location, tables["MRCONSO"], present[0] if present else None)

    @property
    def default_name(self) -> str:
        """The name of the folder around META."""
        folder = self.names.parts[0].parent
        name = (folder.parent if folder.name.upper() == "META" else folder).name
        return re.sub(r"[^\w .+-]+", "-", name).strip(" .+-") or "release"

    @property
    def is_2019aa(self) -> bool:
        described = self.names.parts[0].parent / "release.dat"
        return "2019AA" in self.location.uri.upper() or (
            described.is_file() and b"2019AA" in described.read()
        )

    def recipe(self, settings: IngestSettings) -> Recipe:
        files = [*self.names.parts, *(self.hierarchy.parts if self.hierarchy else ())]
        return Recipe(
            stage="ingest",
            inputs={file.name: file.checksum() for file in files},
            settings=settings.model_dump(),
        )
