"""Files of name pairs: `left`, `right`, and optionally `label` and each side's context."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.limits import check_name
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_flag, read_table
from atomlink.numeric.arrays import Array
from atomlink.storage import Location

CONTEXT_COLUMNS = ("synonyms", "parents", "children", "parent_synonyms", "child_synonyms", "group")
_SIDES = ("left", "right")
_CONTEXT = [f"{side}_{column}" for side in _SIDES for column in CONTEXT_COLUMNS]
_ALIASES = {
    f"{noun}{gap}{mark}": side
    for noun in ("term", "name", "text", "string")
    for gap in ("", "_")
    for side, marks in zip(_SIDES, ("1a", "2b"), strict=True)
    for mark in marks
}


@dataclass(frozen=True)
class Term:
    text: str
    context: tuple[tuple[str, ...], ...] = ((),) * len(CONTEXT_COLUMNS)  # the names under each of them
    source: str = field(default="", repr=False)


@dataclass(frozen=True)
class PairFile:
    left: list[Term]
    right: list[Term]
    labels: list[int]  # empty unless asked for
    has_context: bool = False

    @classmethod
    def joined(cls, files: Sequence["PairFile"]) -> "PairFile":
        return cls(
            [term for file in files for term in file.left],
            [term for file in files for term in file.right],
            [label for file in files for label in file.labels],
            any(file.has_context for file in files),
        )

    @property
    def fingerprint(self) -> str:
        sources = [term.source for term in (*self.left, *self.right)]
        content = self.left, self.right, self.labels, *[sources] * any(sources)
        return hashlib.sha256(repr(content).encode()).hexdigest()[:16]

    def take(self, rows: Iterable[int]) -> "PairFile":
        rows = list(rows)
        left, right = ([side[row] for row in rows] for side in (self.left, self.right))
        return PairFile(left, right, [self.labels[row] for row in rows], self.has_context)

    def numbered(self) -> tuple[list[Term], Array, Array]:
        """The distinct terms, and each row's two places among them."""
        place = {term: index for index, term in enumerate(dict.fromkeys(self.left + self.right))}
        left, right = (np.array([place[term] for term in side], int) for side in (self.left, self.right))
        return list(place), left, right


def read_pairs(file: Location, labelled: bool) -> PairFile:
    table = read_table(file, Columns(_SIDES, ("label", *_CONTEXT, "left_source", "right_source"), _ALIASES))
    if table.header is None and not table.rows:
        raise InputError(f"{file} is empty. It needs the columns left and right{', and label' * labelled}.")
    header = table.header or [*_SIDES, "label"]
    if labelled and "label" not in header:
        raise InputError(f"{file} has no label column. Its columns are: {', '.join(header)}.")
    left, right, labels = [], [], []
    for row in table.rows:
        cells = table.by_column(row, header)
        for side in _SIDES:
            check_name(cells[side], table.place(row))
        left.append(_term(cells, "left"))
        right.append(_term(cells, "right"))
        # Without a header, a third field that is no label shows a row split in the wrong place.
        if labelled or (table.header is None and cells.get("label")):
            labels.append(_label(cells.get("label", ""), table.place(row)))
    if table.header is None:
        warn(f"{file.name} has no header, so its first pair is {left[0].text!r} and {right[0].text!r}.")
    if empty := [row for row, a, b in zip(table.rows, left, right, strict=True) if not (a.text and b.text)]:
        warn(f"{file.name}: {len(empty):,} row(s), from line {empty[0].line}, have an empty name.")
    if table.header:
        table.announce()
    has_context = any(column in header for column in _CONTEXT)
    return PairFile(left, right, labels if labelled else [], has_context)


def _term(cells: dict[str, str], side: str) -> Term:
    context = (
        tuple(filter(None, cells.get(f"{side}_{column}", "").split("|"))) for column in CONTEXT_COLUMNS
    )
    return Term(cells[side], tuple(context), cells.get(f"{side}_source", ""))


def _label(cell: str, place: str) -> int:
    label = read_flag(cell)
    if label is None:
        raise InputError(
            f"{place}: the label is {cell!r}, expected 1 or 0, true or false, or yes or no. "
            "A header must name its columns left, right and label."
        )
    return int(label)
