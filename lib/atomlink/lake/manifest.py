"""What a stage records in its Delta commit."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from atomlink.errors import InputError
from atomlink.lake.schemas import FORMAT_VERSION

ADDED_SOURCES = "added_sources"  # among the counts of atoms: the sources that came by `apply`


class Recipe(BaseModel, frozen=True):
    """All that decides a stage's output. Equal recipes give equal tables."""

    stage: str
    inputs: dict[str, str]  # an input file's checksum, or an input table's fingerprint
    settings: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()[:16]


class TableVersion(BaseModel, frozen=True):
    version: int
    fingerprint: str


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    recipe: Recipe
    input_versions: dict[str, int] = {}
    companion_versions: dict[str, int] = {}
    counts: dict[str, Any] = {}
    notes: list[str] = []


def check_format(stored: dict[str, Any], known: int, place: object) -> None:
    if stored["format_version"] > known:
        raise InputError(
            f"{place} has format version {stored['format_version']}, and this atomlink reads "
            f"up to version {known}. Upgrade atomlink."
        )
