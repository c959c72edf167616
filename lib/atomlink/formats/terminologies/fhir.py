"""FHIR's CodeSystem resource, as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from atomlink.errors import InputError
from atomlink.formats.curies import table_identity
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
    language: str = "en"
    concept: list[_Concept] = []


def read_code_system(resource: dict[str, Any], file: Location) -> Vocabulary:
    if resource["resourceType"] != "CodeSystem":
        raise InputError(f"{file} is a FHIR {resource['resourceType']}, and only a CodeSystem is read.")
    try:
        system = _CodeSystem.model_validate(resource)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{file}, {'.'.join(map(str, problem['loc']))[:200]}: {problem['msg']}.") from None
    source, entries, dropped = (
        system.name or system.id or file.stem,
        dict[str, SourceConcept](),
        Counter[str](),
    )
    children = []
    for concept, parents in _nested(system.concept, []):
        if True in concept.values("inactive") or "retired" in concept.values("status"):
            dropped["obsolete"] += 1
            continue
        stated = [own for own in concept.designation if own.use.get("code") != "definition"]
        names = [own.value for own in stated if own.language[:2] in ("", "en", system.language[:2])]
        dropped["foreign_synonym"] += len(stated) - len(names)
        parents = [*parents, *map(str, concept.values("parent", "subsumedBy"))]
        identity = table_identity(source, concept.code)
        entries[concept.code] = SourceConcept(
            source, concept.code, *identity, [concept.display, *names], parents
        )
        children += [(str(child), concept.code) for child in concept.values("child")]
    for child, parent in children:
        if child in entries:
            entries[child].parents.append(parent)
    return tidied(file, entries.values(), dropped)


def _nested(concepts: list[_Concept], parents: list[str]) -> Iterator[tuple[_Concept, list[str]]]:
    for concept in concepts:
        yield concept, parents
        yield from _nested(concept.concept, [concept.code])
