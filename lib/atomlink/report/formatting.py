"""Numbers and tables as plain text."""

import re
from collections.abc import Mapping, Sequence

CONFUSION = ("tp", "fp", "fn", "tn")


def counts(counted: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counted.items())


def confusion_cell(figures: Mapping[str, int]) -> str:
    return " / ".join(f"{figures[key]:,}" for key in CONFUSION)


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in (header, *rows)
    )


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_as_markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _as_markdown(cell: object) -> str:
    return re.sub(r"([\\`*|<>\[\]&]|\b_|_\b)", r"\\\1", " ".join(str(cell).split()))
