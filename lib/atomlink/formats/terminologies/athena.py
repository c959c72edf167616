"""OMOP's vocabularies. `Maps to` is not always synonymy, so it joins no concepts."""

from collections import Counter

import pyarrow.compute as pc

from atomlink.formats.curies import table_identity
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.formats.terminologies.downloads import companions, read_rows
from atomlink.storage import Location

HEADER = "concept_id\tconcept_name\tdomain_id\tvocabulary_id"
_ENGLISH = "4180186"


def read_athena(file: Location) -> Vocabulary:
    entries, dropped, beside = dict[str, SourceConcept](), Counter[str](), companions(file)
    columns = "concept_id", "concept_name", "vocabulary_id", "concept_code", "invalid_reason"
    for concept, name, source, code, retired in read_rows(file, columns):
        if retired:
            dropped["obsolete"] += 1
        else:
            code = concept if code in ("", "OMOP generated") else code
            entries[concept] = SourceConcept(source, code, *table_identity(source, code), [name])
    if synonyms := beside.get("CONCEPT_SYNONYM"):
        for concept, name, language in read_rows(
            synonyms, ("concept_id", "concept_synonym_name", "language_concept_id")
        ):
            if concept in entries and language == _ENGLISH:
                entries[concept].names.append(name)
            else:
                dropped["foreign_synonym" if concept in entries else "obsolete"] += 1
    if relations := beside.get("CONCEPT_RELATIONSHIP"):
        named = "relationship_id", "concept_id_1", "concept_id_2", "invalid_reason"
        for _, child, parent, retired in read_rows(relations, named, lambda rows: pc.equal(rows[0], "Is a")):
            if (
                not retired
                and {child, parent} <= entries.keys()
                and entries[child].source == entries[parent].source
            ):
                entries[child].parents.append(entries[parent].code)
    return tidied(file, entries.values(), dropped)
