# /// script
# dependencies = ["text2term==4.6.0", "gilda==1.6.1"]
# ///
"""text2term or Gilda on a JSON file of names and terms. Their pins clash with ours, so uv runs this apart.

Writes each term's code, and the seconds that the mapping took once the peer's index was stored or loaded.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from xml.sax.saxutils import escape

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "oboInOwl": "http://www.geneontology.org/formats/oboInOwl#",
}


def write_owl(names: list[list[str]]) -> list[str]:
    """As names.owl, since text2term reads no other format. Returns each class's code."""
    # It looks up each IRI in a registry, so they are of a kind that the registry knows.
    by_code = defaultdict(dict)
    for name, code in names:
        by_code[code][name] = None
    lines = ["<rdf:RDF " + " ".join(f'xmlns:{prefix}="{iri}"' for prefix, iri in _NAMESPACES.items()) + ">"]
    lines.append('<owl:Ontology rdf:about="https://example.org/names"/>')
    # Unless it is declared, the synonyms are not read.
    lines.append(f'<owl:AnnotationProperty rdf:about="{_NAMESPACES["oboInOwl"]}hasExactSynonym"/>')
    for number, (label, *synonyms) in enumerate(by_code.values()):
        lines.append(
            f'<owl:Class rdf:about="http://purl.obolibrary.org/obo/DOID_{number}"><rdfs:label>{escape(label)}</rdfs:label>'
        )
        lines += [f"<oboInOwl:hasExactSynonym>{escape(own)}</oboInOwl:hasExactSynonym>" for own in synonyms]
        lines.append("</owl:Class>")
    Path("names.owl").write_text("\n".join([*lines, "</rdf:RDF>"]), "utf-8")
    return list(by_code)


def with_text2term(names: list[list[str]], terms: list[str]) -> tuple[list[str], float]:
    import text2term

    codes = write_owl(names)
    text2term.cache_ontology(str(Path("names.owl").absolute()), "NAMES")
    started = time.perf_counter()
    found = text2term.map_terms(list(dict.fromkeys(terms)), "NAMES", use_cache=True, min_score=0)
    seconds = time.perf_counter() - started
    found = found.sort_values("Mapping Score", kind="stable", ascending=False).drop_duplicates("Source Term")
    iri_of = dict(zip(found["Source Term"], found["Mapped Term IRI"], strict=True))
    numbers = (iri_of.get(term, "").rpartition("_")[2] for term in terms)
    return [codes[int(number)] if number else "" for number in numbers], seconds


def with_text2term_from_a_file(names: list[list[str]], terms: list[str]) -> tuple[list[str], float]:
    """Its whole job, from its import on. The file has nothing but the names, which spares it some reading."""
    write_owl(names)
    started = time.perf_counter()
    import text2term

    text2term.map_terms(terms, str(Path("names.owl").absolute()), min_score=0).to_csv("mapped.csv")
    return [], time.perf_counter() - started


def with_gilda(names: list[list[str]], terms: list[str]) -> tuple[list[str], float]:
    from gilda import Grounder, Term
    from gilda.process import normalize

    grounder = Grounder(
        [Term(normalize(name), name, "D", code, name, "synonym", "D") for name, code in names]
    )
    started = time.perf_counter()
    return [
        next((own.term.id for own in grounder.ground(term)), "") for term in terms
    ], time.perf_counter() - started


if __name__ == "__main__":
    peer, file = sys.argv[1], Path(sys.argv[2])
    peers = {
        "text2term": with_text2term,
        "text2term_from_a_file": with_text2term_from_a_file,
        "gilda": with_gilda,
    }
    codes, seconds = peers[peer](**json.loads(file.read_text()))
    file.with_suffix(".out").write_text(json.dumps({"codes": codes, "seconds": seconds}))
