"""Ontologies and terms tables as the tables of a release, joined into concepts by SSSOM mappings."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.curies import is_declared
from atomlink.formats.files import ZIP_MAGIC, read_bytes, to_text
from atomlink.formats.mappings import sssom
from atomlink.formats.ontology.source_concepts import SourceConcept, parent_places
from atomlink.formats.sources import known_source
from atomlink.formats.tabular.objects import PARQUET_MAGIC, read_parquet
from atomlink.formats.tabular.tables import read_table
from atomlink.formats.terminologies.downloads import role_of
from atomlink.formats.vocabularies import ONTOLOGY_NAME, read_vocabulary
from atomlink.lake.schemas import CODES, EDGES
from atomlink.stages.ingest.tables import UNNUMBERED, Tables
from atomlink.storage import Location


def ontology_tables(files: Sequence[Location], settings: IngestSettings) -> Tables:
    levels: dict[str, int] = {}
    entries: dict[tuple[str, str], SourceConcept] = {}
    mappings: list[sssom.Mapping] = []
    counts: dict[str, dict[str, object]] = {}
    for file in files:
        if _is_sssom(file):
            read, others = sssom.read_sssom(file)
            mappings += read
            kept, dropped = len(read), Counter(not_an_equivalence=others)
        else:
            vocabulary = read_vocabulary(file, settings, default_source=_source_of(file, files))
            kept, dropped = sum(len(entry.names) for entry in vocabulary.entries), vocabulary.dropped
            for entry in vocabulary.entries:
                levels[entry.source] = known_source(entry.source).restriction_level * vocabulary.is_licensed
                # Ontologies often repeat one another's classes.
                known = entries.setdefault((entry.source, entry.code), entry)
                if entry.concept and known.concept not in ("", entry.concept):
                    raise InputError(
                        f"{file}: {entry.code} has the concept {entry.concept} here, "
                        f"and {known.concept} in an earlier file."
                    )
                known.concept = known.concept or entry.concept
                known.names = list(dict.fromkeys(known.names + entry.names))
                known.parents = list(dict.fromkeys(known.parents + entry.parents))
        counts[file.name] = {"read": kept + dropped.total(), "dropped": dict(+dropped)}
    if not entries:
        raise InputError(f"{files[0]} holds only mappings. Give the ontologies that it joins too.")
    listed = list(entries.values())
    concepts, notes = join_concepts(listed, mappings)
    if any(entry.group for entry in listed):
        notes.append(
            "A release does not store the group column. Give each source its group in features.source_groups."
        )
    atoms = [
        (
            local_aui(entry, name),
            concept,
            entry.source,
            entry.code,
            _unit(entry),
            "SY" if index else "PT",
            not index,
            levels.get(entry.source, 0),
            name,
        )
        for entry, concept in zip(listed, concepts, strict=True)
        for index, name in enumerate(entry.names)
    ]
    edges, counts["parents"] = _edges(listed)
    codes = [
        {"source": own.source, "code": own.code, "iri": own.iri} for own in listed if is_declared(own.iri)
    ]
    return Tables(
        pa.table(list(zip(*atoms, strict=True)), schema=UNNUMBERED),
        edges,
        pa.Table.from_pylist(codes, CODES.schema),
        rows=counts,
        notes=notes,
    )


def _source_of(file: Location, files: Sequence[Location]) -> str:
    """For a table that names none. Two files of one name must not share their codes."""
    has_a_namesake = any(other.stem == file.stem and other.parent != file.parent for other in files)
    return f"{file.parent.name}-{file.stem}" if has_a_namesake else file.stem


def _unit(entry: SourceConcept) -> str:
    return f"{entry.source}|{entry.code}"


def _edges(entries: Sequence[SourceConcept]) -> tuple[pa.Table, dict[str, object]]:
    """Each source's own, and what was read and dropped."""
    edges, dropped = [], Counter[str]()
    for child, parent in parent_places(entries):
        if parent is None:
            dropped["unknown_atom"] += 1
        elif entries[parent].source != entries[child].source:
            dropped["other_source"] += 1
        elif parent == child:
            dropped["self_link"] += 1
        else:
            edges.append((entries[child].source, _unit(entries[child]), _unit(entries[parent])))
    rows = [dict(zip(EDGES.schema.names, edge, strict=True)) for edge in dict.fromkeys(edges)]
    counts = {"read": len(edges) + dropped.total(), "dropped": dict(sorted(dropped.items()))}
    return pa.Table.from_pylist(rows, EDGES.schema), counts


def join_concepts(
    entries: Sequence[SourceConcept], mappings: Sequence[sssom.Mapping]
) -> tuple[list[str], list[str]]:
    """Each entry's concept, and warnings. A mapping may lead through a code that is in no file, a hub.

    A concept is named by the `concept` column, or else after its member with the most mappings.
    """
    if not mappings and not any(entry.concept for entry in entries):
        return [entry.curie for entry in entries], []
    from scipy.cluster.hierarchy import DisjointSet  # It takes a third of a second to load.

    by_iri, known = {entry.iri: entry.curie for entry in entries}, {entry.curie for entry in entries}
    by_curie = {entry.curie.casefold(): entry.curie for entry in entries}

    def node(end: sssom.Reference) -> str:
        exact = by_iri.get(end.iri) or (end.curie if end.curie in known else "")
        return exact or by_curie.setdefault(end.curie.casefold(), end.curie)

    ends = [(node(row.subject), node(row.object), row.is_rejected) for row in mappings if row.object]
    given = {entry.concept for entry in entries if entry.concept}
    groups = DisjointSet([*known, *by_curie.values(), *given])
    apart: dict[str, list[str]] = defaultdict(list)
    for a, b, _ in filter(lambda end: end[2], ends):
        apart[a].append(b)
        apart[b].append(a)
    links = [(entry.curie, entry.concept) for entry in entries if entry.concept]
    links += sorted((a, b) for a, b, is_rejected in ends if not is_rejected)
    degree, refused = Counter(end for link in links for end in link), 0
    for a, b in links:
        small, large = sorted((a, b), key=groups.subset_size)
        rivals = (other for member in groups.subset(small) for other in apart.get(member, ()))
        if any(groups.connected(other, large) for other in rivals):
            refused += 1
        else:
            groups.merge(a, b)
    name_of: dict[str, str] = {}
    for members in groups.subsets():
        name = min(
            members, key=lambda member: (member not in given, -degree[member], member in known, member)
        )
        name_of |= dict.fromkeys(members, name)
    concepts = [name_of[entry.curie] for entry in entries]
    notes = [f"Mappings that would join what another mapping rejects were left out: {refused:,}."] * bool(
        refused
    )
    if mappings and len(set(concepts)) == len(concepts):
        notes.append(
            f"The mappings join no two codes. Do they write codes as the ontologies do ({entries[0].curie})?"
        )
    return concepts, notes


def _is_sssom(file: Location) -> bool:
    if role_of(file.name)[0] or ONTOLOGY_NAME.search(file.name):
        return False
    data = read_bytes(file)
    if data.startswith(PARQUET_MAGIC):
        return set(sssom.COLUMNS.required) <= set(read_parquet(data, file).column_names)
    might_be = data.startswith(ZIP_MAGIC) or "subject_id" in to_text(data, file)[: 1 << 20].lower()
    return might_be and read_table(file, sssom.COLUMNS, data).header is not None


def local_aui(entry: SourceConcept, name: str) -> str:
    """The same in every release that has this name under this code."""
    return "A" + hashlib.sha256(f"{entry.source}\0{entry.code}\0{name}".encode()).hexdigest()[:20]
