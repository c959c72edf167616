"""Ontologies and terms tables as the rows of a release, joined into concepts by SSSOM mappings."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy.cluster.hierarchy import DisjointSet

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.files import ZIP_MAGIC, read_bytes, to_text
from atomlink.formats.mappings import sssom
from atomlink.formats.ontology.source_concepts import SourceConcept, parent_places
from atomlink.formats.tabular.objects import PARQUET_MAGIC, read_parquet
from atomlink.formats.tabular.tables import read_table
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.storage import Location


@dataclass(frozen=True)
class Converted:
    names: pa.Table  # with MRCONSO's columns
    links: pa.Table  # with MRHIER's
    files: dict[str, dict[str, object]]  # what was read and dropped of each
    notes: list[str]


def convert(files: Sequence[Location], settings: IngestSettings, columns: Sequence[str]) -> Converted:
    entries: dict[tuple[str, str], SourceConcept] = {}
    mappings: list[sssom.Mapping] = []
    counts: dict[str, dict[str, object]] = {}
    for file in files:
        if _is_sssom(file):
            read, others = sssom.read_sssom(file)
            mappings += read
            kept, dropped = len(read), Counter(not_an_equivalence=others)
        else:
            vocabulary = read_vocabulary(file, settings.synonym_scopes, default_source=file.stem)
            kept, dropped = sum(len(entry.names) for entry in vocabulary.entries), vocabulary.dropped
            for entry in vocabulary.entries:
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
    rows = [
        {
            "CUI": concept,
            "AUI": local_aui(entry, name),
            "SAB": entry.source,
            "SCUI": entry.code,
            "CODE": entry.code,
        }
        | {"TTY": "SY" if index else "PT", "STR": name, "LAT": "ENG", "SRL": "0", "SUPPRESS": "N"}
        for entry, concept in zip(listed, concepts, strict=True)
        for index, name in enumerate(entry.names)
    ]
    first = [local_aui(entry, entry.names[0]) for entry in listed]
    links = [
        (first[child], "unknown" if parent is None else first[parent], listed[child].source)
        for child, parent in parent_places(listed)
    ]
    return Converted(
        pa.table({column: [row.get(column, "") for row in rows] for column in columns}),
        pa.table(
            {
                name: pa.array([link[at] for link in links], pa.string())
                for at, name in enumerate(("AUI", "PAUI", "SAB"))
            }
        ),
        counts,
        notes,
    )


def join_concepts(
    entries: Sequence[SourceConcept], mappings: Sequence[sssom.Mapping]
) -> tuple[list[str], list[str]]:
    """Each entry's concept, and warnings. A mapping may lead through a code that is in no file, a hub.

    A concept is named by the `concept` column, or else after its member with the most mappings.
    """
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
    data = read_bytes(file)
    if data.startswith(PARQUET_MAGIC):
        return set(sssom.COLUMNS.required) <= set(read_parquet(data, file).column_names)
    might_be = data.startswith(ZIP_MAGIC) or "subject_id" in to_text(data, file)[: 1 << 20].lower()
    return might_be and read_table(file, sssom.COLUMNS, data).header is not None


def local_aui(entry: SourceConcept, name: str) -> str:
    """The same in every release that has this name under this code."""
    return "A" + hashlib.sha256(f"{entry.source}\0{entry.code}\0{name}".encode()).hexdigest()[:20]
