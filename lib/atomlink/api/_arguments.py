"""The arguments that the public functions share, made into what commands take."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from atomlink.commands.release_settings import settings_of_release
from atomlink.config import Settings, load_settings
from atomlink.errors import InputError
from atomlink.formats.table_files import TableFile, TableInMemory, TableOptions
from atomlink.formats.tabular.objects import text_table, to_parquet
from atomlink.lake.release import Release
from atomlink.models.registry import model_of
from atomlink.stages.ingest.inputs import Input, find_input
from atomlink.storage import Location

PathLike = str | Path
Table = Any  # a path, a list, or a pandas or Arrow table
Column = str | Sequence[str] | Mapping[str, str] | None
Overrides = Mapping[str, object] | None
Result = dict[str, Any]
SAMPLE = Path(__file__).parent.with_name("sample")


def settings_of(
    config: PathLike, overrides: Overrides, lake: PathLike | None = None, *names: str | None
) -> Settings:
    """For the config `release`, those that built the first of the named releases that the lake has."""
    base: PathLike | Mapping[str, object] = config
    if config == "release" and not os.path.isfile(config):
        given = load_settings("default", overrides)
        if lake is None:
            raise InputError("--config release: this command works on no release.")
        present = [own.name for own in Release.all_in(locate(lake, given))]
        source = release_in(
            lake, next((name for name in names if name in present), names[-1] if names else None), given
        )
        base = settings_of_release(
            source, given.model.name if "name" in given.model.model_fields_set else None
        )
    settings = load_settings(base, overrides)
    model_of(settings.model)  # Refuses an unknown name before any work starts.
    return settings


def locate(path: PathLike, settings: Settings) -> Location:
    return Location.of(path, settings.storage.options)


def locate_all(paths: PathLike | Sequence[PathLike], settings: Settings) -> list[Location]:
    return [locate(path, settings) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def release_in(lake: PathLike, name: str | None, settings: Settings) -> Release:
    return Release.existing(locate(lake, settings), name or None)


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def table_options(column: Column, sheet: str | None, encoding: str | None) -> TableOptions:
    """A header without a role is that of the terms."""
    if not isinstance(column, Mapping):
        parts = (own.partition("=") for own in ([column] if isinstance(column, str) else column or ()))
        column = {
            role.strip() if has_role else "term": header if has_role else role
            for role, has_role, header in parts
        }
    return TableOptions(
        {role.lower(): str(header) for role, header in column.items()}, sheet or "", encoding or ""
    )


def locate_table(
    given: Table, options: TableOptions, settings: Settings, name: str = "terms", columns: str = "term code"
) -> TableFile:
    """An object goes by `name`, and a list of tuples has these `columns`."""
    if is_path(given):
        return TableFile(locate(given, settings).uri, settings.storage.options, options)
    return TableInMemory(name, reading=options, parquet=to_parquet(text_table(given, columns.split())))


def locate_pairs(given: Table, options: TableOptions, settings: Settings) -> TableFile:
    return locate_table(given, options, settings, "pairs", "left right label")


def input_of(
    inputs: Sequence[Table], options: TableOptions, lake: PathLike, name: str | None, settings: Settings
) -> tuple[Input, Release]:
    given = find_input([locate_table(own, options.for_one_of(len(inputs)), settings) for own in inputs])
    return given, Release.named(locate(lake, settings), name or given.default_name)
