"""Files of name pairs: `left`, `right`, and optionally `label` and each side's context."""

import re
from dataclasses import dataclass

from atomlink.errors import InputError
from atomlink.formats.tables import Row, read_table
from atomlink.storage import Location

CONTEXT_COLUMNS = ("synonyms", "parents", "children", "parent_synonyms", "child_synonyms", "group")
_SIDES = ("left", "right")
_LABELS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1) | dict.fromkeys(("0", "false", "f", "no", "n"), 0)
_SPREADSHEET_ZEROS = re.compile(r"(?<=^[01])([.,]0+)?(e\+?0+)?$")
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
    context: tuple[tuple[str, ...], ...]  # the names under each of CONTEXT_COLUMNS


@dataclass(frozen=True)
class PairFile:
    left: list[Term]
    right: list[Term]
    labels: list[int]  # empty unless asked for
    has_context: bool


def read_pairs(file: Location, labelled: bool) -> PairFile:
    table = read_table(file, _SIDES, _ALIASES)
    if table.header is None and not table.rows:
        raise InputError(f"{file} is empty. It needs the columns left and right{', and label' * labelled}.")
    header = table.header or [*_SIDES, "label"]
    if repeated := [name for name in (*_SIDES, "label") if header.count(name) > 1]:
        raise InputError(f"{file} has two columns named {repeated[0]}.")
    if labelled and "label" not in header:
        raise InputError(f"{file} has no label column. Its columns are: {', '.join(header)}.")
    left, right, labels = [], [], []
    for row in table.rows:
        cells = _by_column(row, header, file)
        left.append(_term(cells, "left"))
        right.append(_term(cells, "right"))
        # Without a header, a third field that is no label shows a row split in the wrong place.
        if labelled or (table.header is None and cells.get("label", "").strip()):
            labels.append(_label(cells.get("label", ""), f"{file}, line {row.line}"))
    has_context = any(f"{side}_{column}" in header for side in _SIDES for column in CONTEXT_COLUMNS)
    return PairFile(left, right, labels if labelled else [], has_context)


def _by_column(row: Row, header: list[str], file: Location) -> dict[str, str]:
    cells = dict(zip(header, row.cells, strict=False))
    if any(cell.strip() for cell in row.cells[len(header) :]) or not all(side in cells for side in _SIDES):
        raise InputError(
            f"{file}, line {row.line}: {len(row.cells)} field{'s' * (len(row.cells) != 1)}, expected "
            f"{', '.join(header)}. Put quotes around a name that holds the separator."
        )
    return cells


def _term(cells: dict[str, str], side: str) -> Term:
    context = (
        tuple(filter(None, cells.get(f"{side}_{column}", "").split("|"))) for column in CONTEXT_COLUMNS
    )
    return Term(cells[side].strip(), tuple(context))


def _label(cell: str, place: str) -> int:
    label = _LABELS.get(_SPREADSHEET_ZEROS.sub("", cell.strip().lower()))
    if label is None:
        raise InputError(
            f"{place}: the label is {cell!r}, expected 1 or 0, true or false, or yes or no. "
            "A header must name its columns left, right and label."
        )
    return label
