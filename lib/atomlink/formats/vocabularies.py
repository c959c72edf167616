"""One reader for ontologies and terms tables, which tells them apart by content."""

import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from atomlink.config import IngestSettings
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
from atomlink.formats.terminologies import athena, rf2
from atomlink.formats.terminologies.downloads import main_file, role_of
from atomlink.formats.terminologies.fhir import read_code_systems
from atomlink.formats.terminologies.loinc import read_loinc
from atomlink.storage import Location

ONTOLOGY_NAME = re.compile(r"\.(obo|owl|rdf|ttl|nt|xml|json|jsonld)(\.gz)?$", re.IGNORECASE)
_OBO = re.compile(r"^(format-version:|\[Term\]\s*$)", re.MULTILINE)
_RDF = re.compile(
    r"(?:\s*#[^\n]*\n)*+\s*"
    r"(<\?xml|<!DOCTYPE|<!--|<[\w:]+\s+xml|<\w+:[^\s>]+>\s|_:\S+\s+<|@prefix|@base"
    r"|(?i:prefix\s+\S*:\s*<|base\s+<)|Prefix\s*[(:]|Ontology\s*[(:])"
)


def read_vocabulary(
    file: Location,
    settings: IngestSettings,
    related_if_no_exact: bool = False,
    default_source: str = NO_SOURCE,
) -> Vocabulary:
    file, scopes = main_file(file) or file, set[str](settings.synonym_scopes)
    if file.is_file() and athena.is_athena(file):
        return athena.as_vocabulary(athena.read_athena(file), file)
    if role_of(file.name)[1] == "DESCRIPTION":
        return rf2.read_rf2(file, settings.languages)
    data = read_bytes(file)
    text = "" if data.startswith((ZIP_MAGIC, OLD_WORKBOOK_MAGIC, PARQUET_MAGIC)) else to_text(data, file)
    imports: list[str] = []
    declared: dict[str, str] = {}
    if text.startswith(rf2.HEADER):
        return rf2.read_rf2(file, settings.languages)
    if _RDF.match(text):
        classes, imports = read_owl(text, file)
    elif re.match(r'\s*(\{\s*["}]|\[\s*\{\s*"@)', text):
        document = _parsed_json(text, file)
        if "resourceType" in document:
            return read_code_systems(document, file)
        if isinstance(document, list) or {"@context", "@graph"} & document.keys():
            classes, imports = read_owl(text, file)
        else:
            classes = read_obographs(document, file)
    elif _OBO.search(text, 0, 1 << 20):
        classes, imports, declared = read_obo(text, file)
    elif named := ONTOLOGY_NAME.search(file.name):
        # Any text would pass for a list of terms, one on each line.
        raise InputError(
            f"{file} is named as {named[1].upper()}, but does not start as an ontology does: {text[:60]!r}."
        )
    else:
        may_be_loinc = "loinc" in (text[:1000] or file.name).lower()
        return (may_be_loinc and read_loinc(file, data)) or read_terms(file, data, default_source)
    if imports:
        warn(
            f"{file.name} imports {', '.join(imports)}. Imports are never fetched, "
            "so their classes are left out."
        )
    if related_if_no_exact and not any(scope == "EXACT" for raw in classes for scope, _ in raw.synonyms):
        scopes = {*scopes, "RELATED"}
    return _from_classes(file, classes, scopes, Prefixes(declared))


def _parsed_json(text: str, file: Location) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply.") from None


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
    unnamed = {raw.iri: raw.parents for raw in classes if raw.iri not in curies and not raw.is_obsolete}
    entries = []
    for raw, names in named:
        above, seen = list(dict.fromkeys(raw.parents)), {raw.iri, *raw.parents}
        for iri in above:  # A class without a label hands its parents down, so the list grows as it goes.
            above += (further := [own for own in dict.fromkeys(unnamed.get(iri, ())) if own not in seen])
            seen.update(further)
        curie, parents = curies[raw.iri], [curies[iri] for iri in above if iri in curies]
        entries.append(SourceConcept(curie.partition(":")[0], curie, curie, raw.iri, names, parents))
    return Vocabulary(file, entries, dropped)
