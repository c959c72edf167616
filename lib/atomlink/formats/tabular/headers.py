"""Which row of a table is its header, and which role each of its columns has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from atomlink.errors import InputError
from atomlink.formats.table_files import TableOptions
from atomlink.formats.tabular.delimited import Row

HEADER_WITHIN = 10


@dataclass(frozen=True)
class Columns:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    last_aliases: Mapping[str, str] = field(default_factory=dict)  # for a role that no other column has
    has_notes: bool = False  # whether cells of several lines are to be expected
    least_known: int = 1  # columns that a header must name
    may_repeat: bool = False  # whether its reader deals with two columns of one role itself

    @cached_property
    def known(self) -> tuple[str, ...]:
        return self.required + self.optional

    def roles(self, cells: Sequence[str], options: TableOptions) -> list[str]:
        """A column without a role keeps its name, in lower case and with underscores for spaces."""
        given = list(map(_plain, cells))
        chosen = {
            (cells.index(header) if header in cells else given.index(_plain(header))): role
            for role, header in options.headers.items()
            if _plain(header) in given and role in self.known
        }
        names = [
            chosen.get(at, f"other {name}" if name in chosen.values() else name)
            for at, name in enumerate(given)
        ]
        for aliases in (self.aliases, self.last_aliases):
            names = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
        return names

    def check(self, cells: Sequence[str], options: TableOptions, place: object) -> None:
        """That a header has each role once at most, and all that `--column` names."""
        for role, header in options.headers.items() if options.must_fit else ():
            if role not in self.known:
                raise InputError(f"--column {role}={header}: the roles here are {', '.join(self.known)}.")
            if _plain(header) not in map(_plain, cells):
                raise InputError(f"--column {role}={header}: {place} has no such column. {listed(cells)}")
        names = self.roles(cells, options)
        for role in () if self.may_repeat else self.known:
            if len(rivals := [cell for cell, name in zip(cells, names, strict=True) if name == role]) > 1:
                raise InputError(
                    f"{place} has two columns named {role}, or meaning it: {', '.join(rivals)}. "
                    f'Choose with --column "{role}={rivals[0]}".'
                )

    def missing(self, cells: Sequence[str], place: object, role: str = "") -> InputError:
        role = role or (self.required or self.optional)[0]
        return InputError(
            f"{place} has no column named {role}. {listed(cells)} Name it with --column {role}=HEADER."
        )


class Header(NamedTuple):
    row: Row
    names: list[str]
    known: int
    is_exact: bool  # Aliases such as Terms also make titles.
    has_title: bool


def find_header(rows: Sequence[Row], columns: Columns, options: TableOptions) -> Header | None:
    """The early row that names most of the columns. Rows above it are a title."""
    found, widest_title = [], 0
    for index, row in enumerate(rows):
        names = columns.roles(row.cells, options)
        known, width = len(set(names) & set(columns.known)), sum(map(bool, names))
        # Data can hold a column's name too. Below rows as wide as itself, a header must be beyond doubt.
        is_chosen = any(_plain(header) in map(_plain, row.cells) for header in options.headers.values())
        is_exact = is_chosen or list(map(_plain, row.cells)) == names
        is_plain = known == width and (width > len(columns.required) or (is_exact and index == width == 1))
        has_enough = set(columns.required) <= set(names) and known >= columns.least_known
        if has_enough and (widest_title < width or is_plain or is_chosen):
            found.append(Header(row, names, known, is_exact, index > 0))
        widest_title = max(widest_title, width)
    return max(found, key=lambda header: (header.known, header.is_exact), default=None)


def listed(cells: Sequence[str]) -> str:
    return f"Its columns are: {', '.join(cells)[:600]}."


def _plain(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip().lower())
