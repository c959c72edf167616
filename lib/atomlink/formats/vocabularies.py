"""One reader for ontologies and terms tables, which tells them apart by content."""

import re
from collections import Counter
from collections.abc import Collection

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.curies import Prefixes
from atomlink.formats.files import OLD_WORKBOOK_MAGIC, ZIP_MAGIC, read_bytes, to_text
from atomlink.formats.ontology.obo import read_obo
from atomlink.formats.ontology.obographs import read_obographs
from atomlink.formats.ontology.owl import read_owl
from atomlink.formats.ontology.source_concepts import RawClass, SourceConcept, Vocabulary, kept_names
from atomlink.formats.tabular.objects import PARQUET_MAGIC
from atomlink.formats.tabular.terms import NO_SOURCE, read_terms
from atomlink.storage import Location

_NAMED_AS_ONTOLOGY = re.compile(r"\.(obo|owl|rdf|ttl|nt|xml|json)(\.gz)?$", re.IGNORECASE)
_OBO = re.compile(r"^(format-version:|\[Term\]\s*$)", re.MULTILINE)
_RDF = re.compile(
    r"(?:\s*#[^\n]*\n)*+\s*"
    r"(<\?xml|<!DOCTYPE|<!--|<[\w:]+\s+xml|<\w+:[^\s>]+>\s|_:\S+\s+<|@prefix|@base"
    r"|(?i:prefix\s+\S*:\s*<|base\s+<)|Prefix\s*[(:]|Ontology\s*[(:])"
)


def read_vocabulary(
    file: Location,
    scopes: Collection[str],
    related_if_no_exact: bool = False,
    default_source: str = NO_SOURCE,
) -> Vocabulary:
    data = read_bytes(file)
    text = "" if data.startswith((ZIP_MAGIC, OLD_WORKBOOK_MAGIC, PARQUET_MAGIC)) else to_text(data, file)
    imports: list[str] = []
    declared: dict[str, str] = {}
    if _RDF.match(text):
        classes, imports = read_owl(text, file)
    elif re.match(r'\s*\{\s*["}]', text):
        classes = read_obographs(text, file)
    elif _OBO.search(text, 0, 1 << 20):
        classes, imports, declared = read_obo(text, file)
    elif named := _NAMED_AS_ONTOLOGY.search(file.name):
        # Any text would pass for a list of terms, one on each line.
        raise InputError(
            f"{file} is named as {named[1].upper()}, but does not start as an ontology does: {text[:60]!r}."
        )
    else:
        return read_terms(file, data, default_source)
    if imports:
        warn(
            f"{file.name} imports {', '.join(imports)}. Imports are never fetched, "
            "so their classes are left out."
        )
    if related_if_no_exact and not any(scope == "EXACT" for raw in classes for scope, _ in raw.synonyms):
        scopes = {*scopes, "RELATED"}
    return _from_classes(file, classes, scopes, Prefixes(declared))


def _from_classes(
    file: Location, classes: list[RawClass], scopes: Collection[str], prefixes: Prefixes
) -> Vocabulary:
    if not classes:
        raise InputError(f"{file} has no classes.")
    dropped: Counter[str] = Counter()
    named = [(raw, names) for raw in classes if (names := kept_names(raw, scopes, dropped, file))]
    if not named:
        raise InputError(f"{file}: none of its {len(classes):,} classes has a label and is in use.")
    curies = prefixes.curies([raw.iri for raw, _ in named])
    entries = []
    for raw, names in named:
        curie, parents = curies[raw.iri], [curies[iri] for iri in dict.fromkeys(raw.parents) if iri in curies]
        entries.append(SourceConcept(curie.partition(":")[0], curie, curie, raw.iri, names, parents))
    return Vocabulary(file, entries, dropped)
