"""Terms tables: `source code term synonyms preferred parents concept group`. Only `term` is required."""

import hashlib
import re
from collections import Counter
from itertools import filterfalse

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.curies import table_identity
from atomlink.formats.limits import check_name
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, parent_places, tidied
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import TextTable, read_flag, read_table
from atomlink.formats.tabular.writers import from_sheet_text
from atomlink.storage import Location

_PLAIN_HEADERS = ("terms", "name", "label", "str", "text")
_OTHER_HEADERS = """
    diagnosis diagnoses dx description display mention condition problem source_name source_term
    source_description source_code_description concept_name term_name disease_name long_common_name
    field_label
"""
TERM_HEADERS = (*_PLAIN_HEADERS, *_OTHER_HEADERS.split())
_ALIASES = {
    **dict.fromkeys(_PLAIN_HEADERS, "term"),
    **dict.fromkeys(("id", "term_id", "identifier"), "code"),
    "sab": "source",
    "parent": "parents",
    "cui": "concept",
}
_CODE_HEADERS = ("source_code", "concept_code", "loinc_num", "variable_/_field_name")
_COLUMNS = Columns(
    ("term",),
    (
        "source",
        "code",
        "preferred",
        "parents",
        "concept",
        "group",
        "synonyms",
        "new_concept",
        "invalid_reason",
    ),
    _ALIASES | {"synonym": "synonyms"},
    dict.fromkeys(_OTHER_HEADERS.split(), "term")
    | dict.fromkeys(_CODE_HEADERS, "code")
    | {"vocabulary_id": "source"},
)
NO_SOURCE = "LOCAL"
PLACEHOLDER = re.compile(
    r"#?n/?\.?a\.?|nan|none|null|nil|tbd|unknown|missing|[-\u2013\u2014?.*]+", re.IGNORECASE
)
_TOTAL = re.compile(r"(grand |sub)?totals?:?( [\d,.]+( rows| terms| codes)?)?", re.IGNORECASE)


def read_terms(file: Location, data: bytes, default_source: str) -> Vocabulary:
    table = read_table(file, _COLUMNS, data)
    rows = _filled_rows(table, table.header or _header_of_a_list(table))
    is_retired = [cells.get("invalid_reason") in ("D", "U") for _, cells in rows]
    rows = [row for row, retired in zip(rows, is_retired, strict=True) if not retired]
    if table.header:
        table.announce(len(table.rows) - len(rows))
    no_codes, digest = _shared_placeholders(rows, file), hashlib.sha256(data).hexdigest()[:8]
    entries: dict[tuple[str, str], SourceConcept] = {}
    preferred: dict[tuple[str, str], str] = {}
    for place, cells in rows:
        term, source, code, flag, parents, concept, group, synonyms, new = (
            cells.get(own, "") for own in _COLUMNS.known[:-1]
        )
        if flag and read_flag(flag) is None:
            raise InputError(f"{place}: preferred is {flag!r}, expected 1 or 0, true or false, or yes or no.")
        if concept.upper() == "NEW":  # Every insertion numbers its new concepts from 1.
            concept = new and f"{new}-{digest}"
        has_code = code not in no_codes
        key = source or default_source, code if has_code else code_for(term)
        if not has_code and concept and key in entries and entries[key].concept not in ("", concept):
            key = key[0], code_for(f"{term}\0{concept}")  # a homonym
        entry = entries.setdefault(key, SourceConcept(*key, *table_identity(*key), [], has_code=has_code))
        if concept and entry.concept not in ("", concept):
            raise InputError(f"{place}: {key[1]} has the concept {concept} here, and {entry.concept} above.")
        entry.concept, entry.group = entry.concept or concept, entry.group or group
        entry.names += [
            check_name(name, place) for name in (term, *filterfalse(PLACEHOLDER.fullmatch, _items(synonyms)))
        ]
        entry.parents += _items(parents.replace(";", "|"))
        if read_flag(flag):
            preferred.setdefault(key, term)
    if not entries:
        raise InputError(f"{file} has no terms.")
    given = sum(len(entry.names) for entry in entries.values())
    for key, term in preferred.items():
        entries[key].names.insert(0, term)
    vocabulary = tidied(
        file, entries.values(), Counter(no_term=len(table.rows) - len(is_retired), obsolete=sum(is_retired))
    )
    vocabulary.dropped += Counter(repeated=given - sum(len(entry.names) for entry in vocabulary.entries))
    if unknown := sum(parent is None for _, parent in parent_places(vocabulary.entries)):
        warn(f"{file.name}: {unknown:,} parent code(s) have no row in this file.")
    return vocabulary


def _filled_rows(table: TextTable, header: list[str]) -> list[tuple[str, dict[str, str]]]:
    """Each one's place and cells. A row without a term, and a closing total, are left out."""
    if len(header) == 1 and table.header:
        _check_single_column(table)
    at, rows = header.index("term"), table.rows
    if rows and len(header) > 1 and _TOTAL.fullmatch(next(filter(str.strip, rows[-1].cells)).strip()):
        others = rows[-1].cells[[bool(cell.strip()) for cell in rows[-1].cells].index(True) + 1 :]
        rows = rows if re.search(r"[^\W\d]", "".join(others)) else rows[:-1]
    # A row that is too short to have a term is left out only if it holds next to nothing.
    rows = [
        row
        for row in rows
        if "".join(row.cells[at : at + 1] or row.cells[1:] or row.cells[0].split()[3:]).strip()
    ]
    return [
        (
            table.place(row),
            {name: from_sheet_text(cell).strip() for name, cell in table.by_column(row, header).items()},
        )
        for row in rows
    ]


def _shared_placeholders(rows: list[tuple[str, dict[str, str]]], file: Location) -> set[str]:
    """What stands in the code column for no code. Used once, NA may be sodium."""
    uses = Counter(code for _, cells in rows if PLACEHOLDER.fullmatch(code := cells.get("code", "")))
    if shared := [code for code, count in uses.items() if count > 1]:
        warn(
            f"{file.name}: several rows have {' or '.join(shared)} for a code, so each of them stands alone."
        )
    return {"", "NOCODE", *shared}


def _items(cell: str) -> list[str]:
    return [
        own for item in re.split(r"\|" if "|" in cell else r";(?![^()]*\))", cell) if (own := item.strip())
    ]


def code_for(term: str) -> str:
    """A term without a code stands alone, under one that survives a reordering of the file."""
    return "T" + hashlib.sha256(term.encode()).hexdigest()[:12]


def _check_single_column(table: TextTable) -> None:
    """A title such as Terms passes for the header of one column, above a table with other names."""
    for separator in ",;|":
        counts = {row.cells[0].replace(f"{separator} ", "").count(separator) for row in table.rows}
        if len(table.rows) > 1 and len(counts) == 1 and counts != {0}:
            warn(
                f"{table.file.name}: the header has one column, so each line is one term, though all hold "
                f"{separator!r}. The first is {table.rows[0].cells[0][:80]!r}."
            )


def _header_of_a_list(table: TextTable) -> list[str]:
    if any("".join(row.cells[1:]).strip() for row in table.rows):
        raise InputError(
            f"{_COLUMNS.missing(max((row.cells for row in table.rows[:10]), key=len), table.file)} "
            "If it lists one term on each line, put the word term above them."
        )
    if table.rows:
        warn(
            f"{table.file.name} has no header, so each line is a term, even the first: "
            f"{table.rows[0].cells[0][:80]!r}."
        )
    return ["term"]
