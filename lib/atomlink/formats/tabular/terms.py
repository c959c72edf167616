"""Terms tables: `source code term preferred parents`, and `concept` and `group`. Only `term` is required."""

import hashlib
from collections import Counter

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.curies import table_identity
from atomlink.formats.limits import check_name
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import TextTable, read_flag, read_table
from atomlink.storage import Location

_PLAIN_HEADERS = ("terms", "name", "label", "str", "text")
_OTHER_HEADERS = """
    diagnosis diagnoses dx description display mention condition problem source_name source_term
    source_description source_code_description concept_name term_name disease_name long_common_name
"""
TERM_HEADERS = (*_PLAIN_HEADERS, *_OTHER_HEADERS.split())
_ALIASES = {
    **dict.fromkeys(_PLAIN_HEADERS, "term"),
    **dict.fromkeys(("id", "term_id", "identifier"), "code"),
    "sab": "source",
    "parent": "parents",
    "cui": "concept",
}
_COLUMNS = Columns(("term",), ("source", "code", "preferred", "parents", "concept", "group"), _ALIASES)
NO_SOURCE = "LOCAL"


def read_terms(file: Location, data: bytes, default_source: str) -> Vocabulary:
    table = read_table(file, _COLUMNS, data)
    header = table.header or _header_of_a_list(table)
    if unused := [name for name in header if name and name not in _COLUMNS.known]:
        warn(
            f"{file.name}: ignoring {', '.join(unused)}. The columns in use are {', '.join(_COLUMNS.known)}."
        )
    if len(header) == 1 and table.header:
        _check_single_column(table)
    entries: dict[tuple[str, str], SourceConcept] = {}
    preferred: set[tuple[str, str]] = set()
    dropped: Counter[str] = Counter()
    for row in table.rows:
        cells = table.by_column(row, header)
        term, source, code, flag, parents, concept, group = (cells.get(name, "") for name in _COLUMNS.known)
        if not check_name(term, table.place(row)):
            raise InputError(f"{table.place(row)}: the term is empty.")
        if flag and read_flag(flag) is None:
            raise InputError(
                f"{table.place(row)}: preferred is {flag!r}, expected 1 or 0, true or false, or yes or no."
            )
        has_code = code not in ("", "NOCODE")
        key = source or default_source, code if has_code else code_for(term)
        if not has_code and concept and key in entries and entries[key].concept not in ("", concept):
            key = key[0], code_for(f"{term}\0{concept}")  # a homonym
        entry = entries.setdefault(key, SourceConcept(*key, *table_identity(*key), [], has_code=has_code))
        if concept and entry.concept not in ("", concept):
            raise InputError(
                f"{table.place(row)}: {key[1]} has the concept {concept} here, and {entry.concept} above."
            )
        entry.concept, entry.group = entry.concept or concept, entry.group or group
        if term in entry.names:
            dropped["repeated"] += 1
        else:
            entry.names.append(term)
        if read_flag(flag) and key not in preferred:
            preferred.add(key)
            entry.names.sort(key=term.__ne__)
        for parent in filter(None, map(str.strip, parents.replace(";", "|").split("|"))):
            if parent not in entry.parents:
                entry.parents.append(parent)
    if not entries:
        raise InputError(f"{file} has no terms.")
    return Vocabulary(file, list(entries.values()), dropped)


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
            f"{table.file} has no column named term. It starts with: {', '.join(table.rows[0].cells)[:200]}. "
            "If it lists one term on each line, put the word term above them."
        )
    if table.rows:
        warn(
            f"{table.file.name} has no header, so each line is a term, even the first: "
            f"{table.rows[0].cells[0][:80]!r}."
        )
    return ["term"]
