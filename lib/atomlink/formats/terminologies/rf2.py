"""SNOMED CT's Release Format 2, from a Snapshot or a Full description file and the files beside it."""

import re
from collections import Counter

from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.formats.terminologies.downloads import companions, read_rows
from atomlink.storage import Location

HEADER = "id\teffectiveTime\tactive\tmoduleId\tconceptId\tlanguageCode"
_SOURCE = "SNOMEDCT"
_FULLY_SPECIFIED, _IS_A = "900000000000003001", "116680003"


def read_rf2(file: Location) -> Vocabulary:
    entries, dropped, beside = dict[str, SourceConcept](), Counter[str](), companions(file)
    retired = (
        {row[0] for row in _latest(beside["CONCEPT"]) if row[1] != "1"} if "CONCEPT" in beside else set()
    )
    rows = _latest(file, "conceptId", "languageCode", "typeId", "term")
    has_english = any(row[3] == "en" for row in rows)
    # The fully specified name, without its tag, is the label: the preferred term is in another file.
    for _, active, code, language, kind, term in sorted(rows, key=lambda row: row[4] != _FULLY_SPECIFIED):
        if active != "1" or code in retired:
            dropped["inactive"] += 1
        elif has_english and language != "en":
            dropped["foreign_synonym"] += 1
        else:
            identity = f"{_SOURCE}:{code}", f"http://snomed.info/id/{code}"
            entry = entries.setdefault(code, SourceConcept(_SOURCE, code, *identity, []))
            entry.names.append(re.sub(r" \([^()]+\)$", "", term) if kind == _FULLY_SPECIFIED else term)
    if relations := beside.get("RELATIONSHIP"):
        for _, active, child, parent, kind in _latest(relations, "sourceId", "destinationId", "typeId"):
            if active == "1" and kind == _IS_A and child in entries:
                entries[child].parents.append(parent)
    return tidied(file, entries.values(), dropped)


def _latest(file: Location, *columns: str) -> list[tuple[str, ...]]:
    """Each component's id, whether it is active, and these columns, from its latest row."""
    rows = sorted(read_rows(file, ("effectiveTime", "id", "active", *columns)), key=lambda row: row[0])
    return list({row[1]: row[1:] for row in rows}.values())
