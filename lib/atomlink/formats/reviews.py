"""Editors' verdicts on insertions: a filled-in review.tsv, any table of decisions, or SSSOM."""

from dataclasses import dataclass

from atomlink.errors import InputError
from atomlink.formats import sssom
from atomlink.formats.files import read_bytes
from atomlink.formats.tables import read_flag, read_table
from atomlink.storage import Location

NEW = "NEW"
_REQUIRED = ("code", "concept")
_VERDICTS = {"accept": True, "accepted": True, "ok": True, "reject": False, "rejected": False}


@dataclass(frozen=True)
class Verdict:
    source: str  # empty where the file names none
    code: str  # or a CURIE
    concept: str  # or a CURIE, or NEW
    is_accepted: bool
    place: str


def read_verdicts(file: Location) -> list[Verdict]:
    data = read_bytes(file)
    table = read_table(file, _REQUIRED, {"cui": "concept"}, data)
    if table.header is None:
        if read_table(file, sssom.COLUMNS, {}, data).header is None:
            raise InputError(f"{file} needs the columns code and concept, or else SSSOM's.")
        return [
            Verdict(
                "", row.subject.curie, row.object.curie if row.object else NEW, not row.is_rejected, row.place
            )
            for row in sssom.read_sssom(file, data)[0]
        ]
    table.check_unique([*_REQUIRED, "source", "verdict"])
    verdicts = []
    for row in table.rows:
        cells = {name: cell.strip() for name, cell in table.by_column(row, table.header, _REQUIRED).items()}
        concept, word = cells["concept"], cells.get("verdict", "").lower()
        # A row without a verdict has not been reviewed, unless its concept was changed.
        if "verdict" in table.header and not word and cells.get("proposed", concept) == concept:
            continue
        is_accepted = _VERDICTS.get(word, read_flag(word)) if word else True
        if is_accepted is None:
            raise InputError(
                f"{table.place(row)}: the verdict is {word!r}, expected accept, reject or nothing."
            )
        if not concept:
            raise InputError(f"{table.place(row)}: the concept is empty. Write a CUI, or {NEW}.")
        concept = NEW if concept.upper() == NEW else concept
        verdicts.append(
            Verdict(cells.get("source", ""), cells["code"], concept, is_accepted, table.place(row))
        )
    return verdicts
