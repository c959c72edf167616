"""SSSOM mapping sets, as TSV under a YAML header."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from atomlink import __version__
from atomlink.errors import InputError
from atomlink.formats.curies import Prefixes
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import TextTable, read_table
from atomlink.formats.tabular.writers import is_formula, to_tsv
from atomlink.storage import Location

NO_MATCH = "sssom:NoTermFound"
COLUMNS = Columns(
    ("subject_id", "predicate_id", "object_id"), ("predicate_modifier", "subject_label", "object_label")
)
_EQUIVALENCES = ("exactMatch", "equivalentClass", "sameAs")
_BUILT_IN = {
    "semapv": "https://w3id.org/semapv/vocab/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sssom": "https://w3id.org/sssom/",
}


class Reference(NamedTuple):
    """One end of a mapping."""

    curie: str
    iri: str = ""
    label: str = ""


@dataclass(frozen=True)
class Mapping:
    subject: Reference
    object: Reference | None  # None: the subject has no match
    confidence: float = 1
    is_rejected: bool = False
    is_reviewed: bool = False
    comment: str = ""
    place: str = ""  # where it was read
    is_unsure: bool = False  # still to review; in a reference, neither right nor wrong


def read_sssom(file: Location, data: bytes | None = None) -> tuple[list[Mapping], int]:
    """The equivalences, rejected ones included, and how many rows have another predicate or a literal."""
    table = read_table(file, COLUMNS, data)
    if table.header is None:
        raise InputError(f"{file} is not SSSOM: it lacks the columns {', '.join(COLUMNS.required)}.")
    namespaces, mappings = _curie_map(table), []

    def reference(identifier: str) -> Reference:
        prefix, _, local = identifier.partition(":")
        if local.startswith("//"):
            return Reference(Prefixes().curie(identifier), identifier)
        return Reference(identifier, namespaces[prefix] + local if prefix in namespaces else "")

    for row in table.rows:
        cells = table.by_column(row, table.header)
        subject, predicate, target = (cells[column] for column in COLUMNS.required)
        if (not subject and cells.get("subject_label")) or (not target and cells.get("object_label")):
            continue  # A mapping of a literal.
        if not (subject and predicate and target):
            raise InputError(f"{table.place(row)}: {', '.join(COLUMNS.required)} must all be filled in.")
        if (modifier := cells.get("predicate_modifier", "").lower()) not in ("", "not"):
            raise InputError(
                f"{table.place(row)}: predicate_modifier is {modifier!r}, expected Not or nothing."
            )
        if subject == NO_MATCH:
            subject, target = target, subject
        if predicate.endswith(_EQUIVALENCES):
            end = None if target == NO_MATCH else reference(target)
            mappings.append(
                Mapping(reference(subject), end, is_rejected=bool(modifier), place=table.place(row))
            )
    return mappings, len(table.rows) - len(mappings)


def to_sssom(mappings: Sequence[Mapping]) -> bytes:
    prefixes = Prefixes(_BUILT_IN)

    def cells(end: Reference | None) -> tuple[str, str]:
        # A label is optional, and SSSOM's tools would take a guarding apostrophe for a part of it.
        label = " ".join(end.label.split()) if end else ""
        return (prefixes.curie(end.iri, end.curie) if end else NO_MATCH), "" if is_formula(label) else label

    rows = [
        (
            *cells(mapping.subject),
            "skos:closeMatch" if mapping.is_unsure else "skos:exactMatch",
            "Not" * mapping.is_rejected,
            *cells(mapping.object),
            "semapv:ManualMappingCuration" if mapping.is_reviewed else "semapv:CompositeMatching",
            f"{mapping.confidence:.4f}",
            " ".join(mapping.comment.split()),
        )
        for mapping in mappings
    ]
    columns = "subject_id subject_label predicate_id predicate_modifier object_id object_label"
    body = to_tsv([*columns.split(), "mapping_justification", "confidence", "comment"], rows)
    header = {
        "curie_map": prefixes.namespaces,
        "mapping_set_id": f"https://w3id.org/sssom/mappings/{hashlib.sha256(body).hexdigest()[:32]}",
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "atomlink",
        "mapping_tool_version": __version__,
    }
    return "".join(f"# {line}\n" for line in yaml.safe_dump(header, width=10**6).splitlines()).encode() + body


def _curie_map(table: TextTable) -> dict[str, str]:
    # A spreadsheet pads these lines with separators, and quotes some.
    lines = [re.sub(r"[\t,;]*$", "", line) for line in table.comments.splitlines()]
    lines = [
        (line[1:].removesuffix('"').replace('""', '"') if line.startswith('"') else line)[1:]
        for line in lines
    ]
    start = next((at for at, line in enumerate(lines) if line.strip().startswith("curie_map:")), None)
    if start is None:
        return {}
    margin = len(lines[start]) - len(lines[start].lstrip())
    end = next((at for at in range(start + 1, len(lines)) if lines[at][: margin + 1].strip()), len(lines))
    try:
        declared = yaml.load("\n".join(lines[start:end]), yaml.BaseLoader)["curie_map"] or {}
        return {prefix: namespace for prefix, namespace in declared.items() if isinstance(namespace, str)}
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{table.file}, line {start + 1}: curie_map is not valid YAML: {error}") from None
