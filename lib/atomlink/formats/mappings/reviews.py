"""Editors' verdicts on insertions: a filled-in review.tsv, any table of decisions, or SSSOM."""

from dataclasses import dataclass

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.files import read_bytes
from atomlink.formats.mappings import sssom
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_flag, read_table
from atomlink.formats.tabular.writers import from_sheet_text
from atomlink.storage import Location

NEW, IGNORE = "NEW", "IGNORE"
_ALIASES = {"cui": "concept"} | dict.fromkeys(("decision", "review", "accept", "correct"), "verdict")
_COLUMNS = Columns(
    ("code", "concept"),
    ("source", "verdict", "proposed", "status", "term", "new_concept", "comment"),
    _ALIASES,
)
_VERDICTS = {"accept": True, "accepted": True, "ok": True, "reject": False, "rejected": False}
_IGNORED = ("ignore", "ignored")


@dataclass(frozen=True)
class Verdict:
    source: str  # empty where the file names none
    code: str  # or a CURIE
    concept: str  # or a CURIE, NEW or IGNORE
    is_accepted: bool
    place: str
    term: str = ""
    new_concept: str = ""  # shared by the NEW codes that mean the same
    comment: str = ""


def read_verdicts(file: Location) -> list[Verdict]:
    data = read_bytes(file)
    table = read_table(file, _COLUMNS, data)
    if table.header is None:
        return _from_sssom(file, data)
    verdicts = []
    for row in table.rows:
        cells = {
            name: from_sheet_text(cell)
            for name, cell in table.by_column(row, table.header, may_be_dates=("term", "comment")).items()
        }
        concept = cells["concept"]
        word = cells.get("verdict", "").lower()
        status = cells.get("status", "").lower()
        is_changed = cells.get("proposed", concept) != concept
        if not (word or is_changed) and ("verdict" in table.header or (status == "review" and not concept)):
            continue
        if word in _IGNORED or (status in _IGNORED and not concept):
            concept, word, is_changed = IGNORE, "accept", False
        word = word or (status if status in _VERDICTS else "")
        is_accepted = _VERDICTS.get(word, read_flag(word)) if word else True
        if is_accepted is None:
            raise InputError(
                f"{table.place(row)}: the verdict is {word!r}, expected accept, reject, ignore or nothing."
            )
        if is_changed and not is_accepted:
            raise InputError(
                f"{table.place(row)}: the concept was changed to {concept}, and the verdict rejects. "
                "To take the new concept, write accept."
            )
        if not concept:
            raise InputError(f"{table.place(row)}: the concept is empty. Write a CUI, or {NEW}.")
        concept = NEW if concept.upper() == NEW else concept
        notes = (cells.get(name, "") for name in ("term", "new_concept", "comment"))
        verdicts.append(
            Verdict(cells.get("source", ""), cells["code"], concept, is_accepted, table.place(row), *notes)
        )
    return verdicts


def _from_sssom(file: Location, data: bytes) -> list[Verdict]:
    if read_table(file, sssom.COLUMNS, data).header is None:
        raise InputError(f"{file} needs the columns code and concept, or else SSSOM's.")
    mappings, others = sssom.read_sssom(file, data)
    if others:
        warn(
            f"{file.name}: {others:,} row(s) are no equivalences, and are ignored. To reject one, "
            "mark it Not."
        )
    return [
        Verdict(
            "", row.subject.curie, row.object.curie if row.object else NEW, not row.is_rejected, row.place
        )
        for row in mappings
    ]
