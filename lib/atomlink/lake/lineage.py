"""Is this up to date? Tables, models and results each keep the fingerprint of the recipe that made them."""

import json
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from atomlink.errors import InputError
from atomlink.lake.manifest import Recipe, TableVersion
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import BY_NAME, Table
from atomlink.storage import Location

_Result = TypeVar("_Result")


class _Made(Protocol):
    @property
    def fingerprint(self) -> str: ...


def is_current(stored: _Made | None, wanted: _Made | None) -> bool:
    """For any two of a recipe, a snapshot, a pinned version and a model's card."""
    return stored is not None and wanted is not None and stored.fingerprint == wanted.fingerprint


def current_table(release: Release, table: Table, recipe: Recipe) -> Snapshot | None:
    """The table, unless its stage must run."""
    stored = release.find(table)
    return stored if stored and is_current(stored, recipe) and _is_complete(release, stored) else None


def pinned_table(release: Release, table: Table, pin: TableVersion | None) -> Snapshot | None:
    """The version that a model was trained on, if the release still has it."""
    versions = (release.find(table, version) for version in (None, pin.version)) if pin else ()
    stored = next((snapshot for snapshot in versions if is_current(snapshot, pin)), None)
    return stored if stored and release.is_intact(stored) else None


def is_made_from(snapshot: Snapshot, source: Snapshot) -> bool:
    return snapshot.manifest.recipe.inputs[source.table.name] == source.fingerprint


def derived_table(release: Release, table: Table, source: Snapshot) -> Snapshot:
    """The latest `table`, which must have been made from `source`."""
    if not is_made_from(snapshot := release.snapshot(table), source):
        raise InputError(
            f"The {table.name} table of release {release.name} was made from earlier "
            f"{source.table.name}. Run `atomlink {table.stage}` again."
        )
    return snapshot


def latest_tables(release: Release) -> dict[str, Snapshot]:
    """Each stage's main table, in the order of the stages."""
    mains = (release.find(table) for table in BY_NAME.values() if not table.companion_of)
    return {snapshot.table.name: snapshot for snapshot in mains if snapshot}


def fresh_tables(release: Release, latest: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    """Those that are complete, and were made from fresh ones."""
    fresh: dict[str, Snapshot] = {}
    for name, own in latest.items():
        inputs = map(fresh.get, own.manifest.input_versions)
        if _is_complete(release, own) and all(source and is_made_from(own, source) for source in inputs):
            fresh[name] = own
    return fresh


def recall(file: Location, recipe: Recipe, kind: type[_Result]) -> _Result | None:
    """A result that is slow to compute, and was kept as JSON."""
    try:
        stored = json.loads(file.read()) if file.is_file() else {}
    except ValueError:
        return None  # It is only a cache.
    return kind(**stored["result"]) if stored.get("fingerprint") == recipe.fingerprint else None


def remember(file: Location, recipe: Recipe, result: object) -> None:
    file.write(json.dumps({"fingerprint": recipe.fingerprint, "result": result}).encode())


def remembered(
    file: Location, recipe: Recipe, kind: type[_Result], compute: Callable[[], _Result]
) -> _Result:
    if (result := recall(file, recipe, kind)) is None:
        remember(file, recipe, result := compute())
    return result


def _is_complete(release: Release, main: Snapshot) -> bool:
    companions = (release.companion(main, BY_NAME[name]) for name in main.manifest.companion_versions)
    return release.is_intact(main) and not any(own.missing_columns() for own in (main, *companions))
