"""OWL and SKOS, as RDF/XML, Turtle, N-Triples or JSON-LD. Imports are named, never fetched."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pyoxigraph

from atomlink.errors import InputError
from atomlink.formats.ontology.source_concepts import SYNONYM_PROPERTIES, RawClass, is_part_of, local_name
from atomlink.formats.xml_text import safe_xml
from atomlink.storage import Location

_CLASS_TYPES = {
    "http://www.w3.org/2002/07/owl#Class",
    "http://www.w3.org/2000/01/rdf-schema#Class",
    "http://www.w3.org/2004/02/skos/core#Concept",
}
_LABELS = ("prefLabel", "label", "preferred_name")
_READ = {
    *_LABELS,
    *SYNONYM_PROPERTIES,
    *("type", "subClassOf", "broader", "onProperty", "someValuesFrom", "deprecated", "imports"),
    *("literalForm", "narrower", "is_obsolete", "equivalentClass", "intersectionOf", "first", "rest"),
}


def read_owl(text: str, file: Location) -> tuple[list[RawClass], list[str]]:
    """The named classes, and the imports. A name in another language than English has that as its scope."""
    literals: dict[str, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    links: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for subject, predicate, value in _triples(text, file):
        if isinstance(value, pyoxigraph.Literal):
            literals[predicate][subject].append((value.value, (value.language or "en").partition("-")[0]))
        elif isinstance(value, pyoxigraph.NamedNode | pyoxigraph.BlankNode):
            links[predicate][subject].append(value.value)

    def texts(iri: str, name: str) -> list[tuple[str, str]]:
        """A name may be a literal, or a node that has one."""
        nodes = links[name].get(iri, ())
        forms = (
            text
            for node in nodes
            for form in ("label", "literalForm")
            for text in literals[form].get(node, ())
        )
        return [*literals[name].get(iri, ()), *forms]

    def intersected(node: str) -> Iterator[str]:
        cells = list(links["intersectionOf"].get(node, ()))
        for cell in cells:  # RDF's list, which a damaged file may close into a ring
            cells += [rest for rest in links["rest"].get(cell, ()) if rest not in cells]
            yield from links["first"].get(cell, ())

    for parent, children in links["narrower"].items():
        for child in children:
            links["broader"][child].append(parent)
    classes = []
    for iri, types in links["type"].items():
        if ":" not in iri or _CLASS_TYPES.isdisjoint(types) or iri.startswith("http://www.w3.org/"):
            continue
        labels = [label for name in _LABELS for label in texts(iri, name)]
        own = "en" if not labels or any(language == "en" for _, language in labels) else labels[0][1]
        term = RawClass(iri, [text for text, language in labels if language == own])
        term.synonyms += [("FOREIGN", text) for text, language in labels if language != own]
        for name, scope in SYNONYM_PROPERTIES.items():
            for synonym, language in texts(iri, name):
                term.synonyms.append((scope if language in (own, "en") else "FOREIGN", synonym))
        stated = [*links["subClassOf"].get(iri, ()), *links["broader"].get(iri, ())]
        defining = (iri, *stated, *links["equivalentClass"].get(iri, ()))
        for parent in (
            *stated,
            *(part for node in defining if node == iri or ":" not in node for part in intersected(node)),
        ):
            is_whole = any(map(is_part_of, links["onProperty"].get(parent, ())))
            term.parents += links["someValuesFrom"].get(parent, []) if is_whole else [parent]
        term.is_obsolete = any(
            text.lower() in ("true", "1")
            for flag in ("deprecated", "is_obsolete")
            for text, _ in texts(iri, flag)
        )
        term.is_obsolete |= any(local_name(parent) == "ObsoleteClass" for parent in term.parents)
        classes.append(term)
    return classes, [iri for imported in links["imports"].values() for iri in imported]


def _triples(text: str, file: Location) -> list[tuple[str, str, object]]:
    is_xml = bool(re.match(r"\s*<(\?xml|!|[\w:]+\s)", text))
    if re.match(r"\s*(Prefix\s*[(:]|Ontology\s*[(:])", text) or (
        is_xml and ":RDF" not in text and "<RDF" not in text
    ):
        raise InputError(
            f"{file} is not RDF. Save the ontology as RDF/XML or Turtle, in Protégé or by `robot convert`."
        )
    data = safe_xml(text, file) if is_xml else text.encode()
    syntax = pyoxigraph.RdfFormat.RDF_XML if is_xml else pyoxigraph.RdfFormat.TURTLE
    if re.match(r"\s*[{\[]", text):
        syntax = pyoxigraph.RdfFormat.JSON_LD
    if is_xml and not re.search(r"(RDF\s*>|<[\w:]*RDF[^>]*/>)\s*(<!--.*)?$", text[-4000:], re.DOTALL):
        raise InputError(f"{file} ends before its last element does. Is the download complete?")
    try:
        return [
            (triple.subject.value, predicate, triple.object)
            for triple in pyoxigraph.parse(data, syntax, base_iri="https://example.org/local", lenient=True)
            if (predicate := local_name(triple.predicate.value)) in _READ
            and not isinstance(triple.subject, pyoxigraph.Triple)
        ]
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file} is not valid {syntax.name}: {error}") from None
