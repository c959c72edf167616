"""Decided links as a FHIR R4 ConceptMap."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from atomlink.formats.curies import table_identity
from atomlink.formats.mappings.links import Link
from atomlink.formats.mappings.statuses import Status

_UMLS = "http://www.nlm.nih.gov/research/umls"
# The URIs that HL7 gives these code systems, by their names in the UMLS and in OMOP.
_SYSTEMS = {
    name: uri
    for names, uri in (
        ("SNOMEDCT_US SNOMEDCT SNOMED", "http://snomed.info/sct"),
        ("LNC LOINC", "http://loinc.org"),
        ("RXNORM", f"{_UMLS}/rxnorm"),
        ("ICD10CM", "http://hl7.org/fhir/sid/icd-10-cm"),
        ("ICD10", "http://hl7.org/fhir/sid/icd-10"),
        ("ICD9CM", "http://hl7.org/fhir/sid/icd-9-cm"),
        ("CPT CPT4", "http://www.ama-assn.org/go/cpt"),
        ("ATC", "http://www.whocc.no/atc"),
        ("CVX", "http://hl7.org/fhir/sid/cvx"),
        ("NDC", "http://hl7.org/fhir/sid/ndc"),
    )
    for name in names.split()
}
_EQUIVALENCES = {
    "": "equivalent",
    "closeMatch": "equivalent",
    "broadMatch": "wider",
    "narrowMatch": "narrower",
}


def to_concept_map(decided: Sequence[Link]) -> bytes:
    """A code is `unmatched` only if a person has said so, and then its term is left out."""
    groups = defaultdict[tuple[str, str], dict[str, dict[str, Any]]](dict)
    for link in decided:
        if link.status == Status.ACCEPTED:
            system = _target_system(link) if link.code else _UMLS
            element = {"code": _code(link.own_code), "display": link.term, "target": []}
            target = _target(link)
        elif link.verdict:
            system, element, target = (
                "",
                {"code": _code(link.own_code), "target": []},
                {"equivalence": "unmatched"},
            )
        else:
            continue
        groups[_system(link.own_source), system].setdefault(link.own_code, element)["target"].append(target)
    resource = {
        "resourceType": "ConceptMap",
        "status": "draft",
        "group": [
            _filled({"source": source, "target": target, "element": list(elements.values())})
            for (source, target), elements in groups.items()
        ],
    }
    return json.dumps(_filled(resource), ensure_ascii=False, indent=1).encode() + b"\n"


def _target(link: Link) -> dict[str, Any]:
    verdict = link.verdict
    who = (
        f"decided by {verdict.reviewer or 'a reviewer'}"
        if verdict
        else f"atomlink, confidence {link.confidence:.4f}"
    )
    equivalence = _EQUIVALENCES.get(verdict.relation if verdict else "", "inexact")
    code = _code(link.code or link.concept or "")
    return _filled({"code": code, "display": link.name, "equivalence": equivalence, "comment": who})


def _target_system(link: Link) -> str:
    """What stands before the code in its own IRI, unless HL7 has named the system."""
    source, iri = link.source or "", unquote(link.iri or "")
    own = (own for own in (link.code or "", (link.code or "").partition(":")[2]) if own and iri.endswith(own))
    namespace = next((iri.removesuffix(code).rstrip("#/_") for code in own), "")
    return _SYSTEMS.get(source.upper()) or namespace or _system(source)


def _system(source: str) -> str:
    return _SYSTEMS.get(source.upper()) or table_identity(source, "")[1].rstrip("/_")


def _code(code: str) -> str:
    """FHIR allows only single spaces in a code."""
    return " ".join(code.split())


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """FHIR allows no empty value."""
    return {name: value for name, value in fields.items() if value}
