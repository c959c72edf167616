"""OBO Graphs JSON."""

from typing import Any

from atomlink.errors import InputError
from atomlink.formats.ontology.source_concepts import SYNONYM_PROPERTIES, RawClass, is_part_of, local_name
from atomlink.storage import Location


def read_obographs(document: Any, file: Location) -> list[RawClass]:
    classes: dict[str, RawClass] = {}
    try:
        graphs = document["graphs"]
        for node in (node for graph in graphs for node in graph.get("nodes") or ()):
            if not _is_class(node.get("type")):
                continue
            term, meta = classes.setdefault(_text(node["id"]), RawClass(node["id"])), node.get("meta") or {}
            term.labels += [_text(node["lbl"])] if node.get("lbl") else []
            term.is_obsolete |= bool(meta.get("deprecated"))
            for value in (*(meta.get("synonyms") or ()), *(meta.get("basicPropertyValues") or ())):
                if scope := SYNONYM_PROPERTIES.get(local_name(value.get("pred", "hasRelatedSynonym"))):
                    term.synonyms.append((scope, _text(value["val"])))
        for edge in (edge for graph in graphs for edge in graph.get("edges") or ()):
            if edge["sub"] in classes and (edge["pred"] == "is_a" or is_part_of(edge["pred"])):
                classes[edge["sub"]].parents.append(_text(edge["obj"]))
        for axiom in (axiom for graph in graphs for axiom in graph.get("logicalDefinitionAxioms") or ()):
            if axiom["definedClassId"] in classes:
                classes[axiom["definedClassId"]].parents += map(_text, axiom.get("genusIds") or ())
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file} is JSON, but not OBO Graphs: {problem}.") from None
    return list(classes.values())


def _is_class(kind: object) -> bool:
    name = _text(kind or "CLASS").strip().upper()
    if name not in ("CLASS", "INDIVIDUAL", "PROPERTY"):
        raise TypeError(f"a node has the type {kind!r}, expected CLASS, INDIVIDUAL or PROPERTY")
    return name == "CLASS"


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} should be a string")
    return value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
