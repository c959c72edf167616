"""SNOMED CT's Release Format 2, from a Snapshot or a Full description file and the files beside it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from atomlink.errors import InputError
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.formats.terminologies.downloads import companions, read_batches, rows_of
from atomlink.storage import Location

HEADER = "id\teffectiveTime\tactive\tmoduleId\tconceptId\tlanguageCode"
SOURCE = "SNOMEDCT"
_FULLY_SPECIFIED, _IS_A = "900000000000003001", "116680003"
# The UMLS's names for the languages in which SNOMED CT has editions.
_LANGUAGES = {
    "CZE": "cs", "DAN": "da", "DUT": "nl", "ENG": "en", "EST": "et", "FIN": "fi", "FRE": "fr", "GER": "de",
    "ITA": "it", "LIT": "lt", "NOR": "no", "POR": "pt", "SPA": "es", "SWE": "sv",
}  # fmt: skip


def read_rf2(file: Location, languages: Collection[str]) -> Vocabulary:
    """`languages` are named as in the UMLS or as in RF2. Without any, all are read."""
    entries, dropped, beside = dict[str, SourceConcept](), Counter[str](), companions(file)
    retired = {row[0] for row in _latest(beside.get("CONCEPT", [])) if row[1] != "1"}
    rows = _latest([file, *beside.get("DESCRIPTION", [])], "conceptId", "languageCode", "typeId", "term")
    present = sorted({row[3] for row in rows})
    wanted = [_LANGUAGES.get(own.upper(), own.lower()) for own in languages] or present
    if present and not set(wanted) & set(present):
        raise InputError(
            f"{file} has names in {', '.join(present)}, "
            f"and ingest.languages asks for {', '.join(languages)}. "
            f"Add --set ingest.languages={present[0]}."
        )

    def turn(row: tuple[str, ...]) -> tuple[int, bool]:
        """The fully specified name, without its tag, is the label: the preferred term is in another file."""
        return wanted.index(row[3]) if row[3] in wanted else 0, row[4] != _FULLY_SPECIFIED

    for _, active, code, language, kind, term in sorted(rows, key=turn):
        if active != "1" or code in retired:
            dropped["inactive"] += 1
        elif language not in wanted:
            dropped["foreign_synonym"] += 1
        else:
            identity = f"{SOURCE}:{code}", f"http://snomed.info/id/{code}"
            entry = entries.setdefault(code, SourceConcept(SOURCE, code, *identity, []))
            entry.names.append(re.sub(r" \([^()]+\)$", "", term) if kind == _FULLY_SPECIFIED else term)
    for _, active, child, parent, kind in _latest(
        beside.get("RELATIONSHIP", []), "sourceId", "destinationId", "typeId"
    ):
        if active == "1" and kind == _IS_A and child in entries:
            entries[child].parents.append(parent)
    vocabulary = tidied(file, entries.values(), dropped)
    vocabulary.is_licensed = True
    return vocabulary


def _latest(files: Sequence[Location], *columns: str) -> list[tuple[str, ...]]:
    """Each component's id, whether it is active, and these columns, from its latest row in any file."""
    latest: dict[str, tuple[str, ...]] = {}
    for file in files:
        for batch in read_batches(file, ("effectiveTime", "id", "active", *columns)):
            for row in rows_of(batch):
                if row[0] >= latest.get(row[1], row)[0]:
                    latest[row[1]] = row
    return [row[1:] for row in latest.values()]
