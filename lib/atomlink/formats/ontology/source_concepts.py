"""What every reader of ontologies and terms tables gives."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from atomlink.errors import InputError
from atomlink.formats.limits import check_name
from atomlink.storage import Location

# The local names of the properties that hold synonyms, and their scopes.
SYNONYM_PROPERTIES = {
    "hasExactSynonym": "EXACT",
    "hasRelatedSynonym": "RELATED",
    "hasSynonym": "RELATED",
    "hasBroadSynonym": "BROAD",
    "hasNarrowSynonym": "NARROW",
    "altLabel": "EXACT",
    "alternative_term": "EXACT",
    "alternative:term": "EXACT",
    "IAO_0000118": "EXACT",
    "IAO:0000118": "EXACT",
    "P90": "EXACT",
    "synonym": "EXACT",
}


@dataclass
class SourceConcept:
    """A source concept: a class of an ontology, or the rows of a terms table that share a code."""

    source: str
    code: str
    curie: str
    iri: str
    names: list[str]  # the preferred one first
    parents: list[str] = field(default_factory=list)  # their codes
    concept: str = ""
    group: str = ""
    has_code: bool = True


@dataclass
class RawClass:
    """A class as its file states it."""

    iri: str
    labels: list[str] = field(default_factory=list)
    synonyms: list[tuple[str, str]] = field(default_factory=list)  # scope and text
    parents: list[str] = field(default_factory=list)  # as IRIs
    is_obsolete: bool = False


@dataclass
class Vocabulary:
    file: Location
    entries: list[SourceConcept]
    dropped: Counter[str] = field(default_factory=Counter)  # names, by reason
    is_licensed: bool = False  # whether its names are as restricted as the UMLS has their source's


def parent_places(entries: Sequence[SourceConcept]) -> Iterator[tuple[int, int | None]]:
    """The place of each child and of its parent, if that is there. Only a CURIE can name another source's."""
    own = {(entry.source, entry.code): place for place, entry in enumerate(entries)}
    by_curie = {entry.curie: place for place, entry in enumerate(entries)}
    for place, entry in enumerate(entries):
        for parent in entry.parents:
            yield place, own.get((entry.source, parent), by_curie.get(parent))


def is_part_of(relation: str) -> bool:
    return relation.lower().endswith(("part_of", "partof", "bfo_0000050", "bfo:0000050"))


def local_name(iri: str) -> str:
    return iri.replace("#", "/").rpartition("/")[2]


def kept_names(raw: RawClass, scopes: Collection[str], dropped: Counter[str], file: Location) -> list[str]:
    labels = _tidy(raw.labels)
    if raw.is_obsolete or not labels:
        dropped["obsolete" if raw.is_obsolete else "no_label"] += max(1, len(labels) + len(raw.synonyms))
        return []
    dropped.update(f"{scope.lower()}_synonym" for scope, _ in raw.synonyms if scope not in scopes)
    names = _tidy([*labels, *(text for scope, text in raw.synonyms if scope in scopes)])
    return [check_name(name, f"{file}, {raw.iri}") for name in names]


def tidied(file: Location, entries: Iterable[SourceConcept], dropped: Counter[str]) -> Vocabulary:
    """Without empty or repeated names and parents, and without the codes that then have no name."""
    kept = []
    for entry in entries:
        entry.names, entry.parents = (
            [check_name(own, f"{file}, {entry.code}") for own in _tidy(entry.names)],
            _tidy(entry.parents),
        )
        kept += [entry] * bool(entry.names)
        dropped["no_label"] += not entry.names
    if not kept:
        raise InputError(f"{file} has no concept that has a name and is in use.")
    return Vocabulary(file, kept, +dropped)


def _tidy(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, names))))
