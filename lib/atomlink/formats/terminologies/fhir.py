"""FHIR's CodeSystem resources as JSON, by themselves or in a Bundle."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from atomlink.errors import InputError
from atomlink.formats.curies import is_declared, table_identity
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.storage import Location


class _Designation(BaseModel):
    value: str
    language: str = ""
    use: dict[str, Any] = {}


class _Concept(BaseModel):
    code: str
    display: str = ""
    designation: list[_Designation] = []
    property: list[dict[str, Any]] = []
    concept: "list[_Concept]" = []

    def values(self, *properties: str) -> list[object]:
        stated = (own for own in self.property if own.get("code") in properties)
        return [value for own in stated for key, value in own.items() if key.startswith("value")]


class _CodeSystem(BaseModel):
    name: str = ""
    id: str = ""
    url: str = ""
    language: str = "en"
    concept: list[_Concept] = []


class _Bundle(BaseModel):
    entry: list[dict[str, Any]] = []


def read_code_systems(resource: dict[str, Any], file: Location) -> Vocabulary:
    try:
        systems = [_CodeSystem.model_validate(own) for own in _code_systems_in(resource)]
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{file}, {'.'.join(map(str, problem['loc']))[:200]}: {problem['msg']}.") from None
    if not systems:
        raise InputError(
            f"{file} is a FHIR {resource['resourceType']}, "
            "and only a CodeSystem is read, or a Bundle with one."
        )
    dropped = Counter[str]()
    entries = [
        entry
        for system in systems
        for entry in _entries(system, system.name or system.id or file.stem, dropped)
    ]
    return tidied(file, entries, dropped)


def _code_systems_in(resource: object) -> Iterator[object]:
    if isinstance(resource, dict) and resource.get("resourceType") == "CodeSystem":
        yield resource
    elif isinstance(resource, dict) and resource.get("resourceType") == "Bundle":
        for entry in _Bundle.model_validate(resource).entry:
            yield from _code_systems_in(entry.get("resource"))


def _entries(system: _CodeSystem, source: str, dropped: Counter[str]) -> list[SourceConcept]:
    entries, groupers = dict[str, SourceConcept](), set()
    children = []
    for concept, parents in _nested(system.concept, []):
        if True in concept.values("inactive") or "retired" in concept.values("status"):
            dropped["obsolete"] += 1
            continue
        stated = [own for own in concept.designation if own.use.get("code") != "definition"]
        names = [own.value for own in stated if own.language[:2] in ("", "en", system.language[:2])]
        dropped["foreign_synonym"] += len(stated) - len(names)
        parents = [*parents, *map(str, concept.values("parent", "subsumedBy"))]
        curie, iri = table_identity(source, concept.code)
        iri = f"{system.url}#{quote(concept.code, safe='')}" if system.url and not is_declared(iri) else iri
        entries[concept.code] = SourceConcept(
            source, concept.code, curie, iri, [concept.display, *names], parents
        )
        if True in concept.values("notSelectable", "abstract"):
            groupers.add(concept.code)
        children += [(str(child), concept.code) for child in concept.values("child")]
    for child, parent in children:
        if child in entries:
            entries[child].parents.append(parent)
    dropped["not_selectable"] += len(groupers)
    for entry in entries.values():  # A code that only groups others hands its parents down.
        above = list(entry.parents)
        for code in above:
            above += [own for own in entries[code].parents if own not in above] if code in groupers else []
        entry.parents = [code for code in above if code not in groupers]
    return [entry for code, entry in entries.items() if code not in groupers]


def _nested(concepts: list[_Concept], parents: list[str]) -> Iterator[tuple[_Concept, list[str]]]:
    for concept in concepts:
        yield concept, parents
        yield from _nested(concept.concept, [concept.code])
