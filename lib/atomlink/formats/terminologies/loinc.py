"""LOINC's table. Its related names are keywords and no synonyms, so they are not read."""

from collections import Counter

from atomlink.formats.curies import table_identity
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_table
from atomlink.storage import Location

_SOURCE = "LOINC"
_NAMES = ("long_common_name", "shortname", "displayname", "consumer_name")
_AXES = ("component", "property", "time_aspct", "system", "scale_typ", "method_typ")
_COLUMNS = Columns(("loinc_num", _NAMES[0]), ("status", *_NAMES[1:], *_AXES), has_notes=True)


def read_loinc(file: Location, data: bytes) -> Vocabulary | None:
    """None for a table that is not LOINC's."""
    table = read_table(file, _COLUMNS, data)
    if not table.header:
        return None
    entries, dropped = [], Counter[str]()
    for row in table.rows:
        cells = table.by_column(row, table.header)
        if cells.get("status", "").upper() == "DEPRECATED":
            dropped["obsolete"] += 1
            continue
        # The six axes make the fully specified name.
        axes = [cells.get(axis, "") for axis in _AXES]
        names = [
            *(cells.get(name, "") for name in _NAMES),
            ":".join(axes).rstrip(":") if all(axes[:5]) else "",
        ]
        entries.append(
            SourceConcept(_SOURCE, cells["loinc_num"], *table_identity(_SOURCE, cells["loinc_num"]), names)
        )
    return tidied(file, entries, dropped)
