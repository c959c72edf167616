"""The arguments that the public functions share, made into what commands take."""

import os
import re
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
Column = str | Sequence[str] | Mapping[str, str | list[str]] | None
Overrides = Mapping[str, object] | None
Result = dict[str, Any]
SAMPLE = Path(__file__).parent.with_name("sample")


def settings_of(
    config: PathLike, overrides: Overrides, lake: PathLike | None = None, *names: str | None
) -> Settings:
    """For the config `release`, those that built the named releases. The first has the last word."""
    base: PathLike | Mapping[str, object] = config
    if config == "release" and not os.path.isfile(config):
        given = load_settings("default", overrides)
        if lake is None or not names:
            raise InputError("--config release: this command works on no release.")
        present = [own.name for own in Release.all_in(locate(lake, given))]
        model = given.model.name if "name" in given.model.model_fields_set else None
        base = {}
        for name in [own for own in reversed(names) if own in present] or names[-1:]:
            base = {**base, **settings_of_release(release_in(lake, name, given), model)}
    settings = load_settings(base, overrides)
    model_of(settings.model)  # Refuses an unknown name before any work starts.
    if settings.model.pretrained:
        from atomlink.datasets.pretrained import with_own_pooling

        return with_own_pooling(settings)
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
    """A header without a role is that of the terms. Several such make one term."""
    if isinstance(column, Mapping):
        pairs = [
            (role, own)
            for role, given in column.items()
            for own in (given if isinstance(given, list) else [given])
        ]
    else:
        listed = column if isinstance(column, list | tuple) else [column] * (column is not None)
        parts = (re.fullmatch(r"(?s)(?:\s*(\w+)\s*=)?(.*)", str(own)) for own in listed)
        pairs = [(own[1] or "term", own[2]) for own in parts if own]
    headers, terms = {}, 0
    for role, header in pairs:
        terms += role.lower() == "term"
        headers[f"term_{terms}" if role.lower() == "term" and terms > 1 else role.lower()] = str(header)
    return TableOptions(headers, sheet or "", encoding or "")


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
