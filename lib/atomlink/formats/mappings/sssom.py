"""SSSOM mapping sets, as TSV under a YAML header."""

import hashlib
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from atomlink import __version__
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.curies import Prefixes
from atomlink.formats.mappings.verdicts import NEW, Verdict, Word
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import TextTable, read_table
from atomlink.formats.tabular.writers import is_formula, to_tsv
from atomlink.storage import Location

NO_MATCH = "sssom:NoTermFound"
COLUMNS = Columns(
    ("subject_id", "predicate_id", "object_id"),
    (
        "predicate_modifier",
        "subject_label",
        "object_label",
        "mapping_justification",
        "author_label",
        "mapping_date",
        "comment",
        "other",
    ),
)
_EQUIVALENCES = ("exactMatch", "equivalentClass", "sameAs")
_MANUAL, _AUTOMATIC = "semapv:ManualMappingCuration", "semapv:CompositeMatching"
_WRITTEN = re.compile(r"written=(\w+)\|row=(\w*)\|round=(\d{1,9})")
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
    verdict: Verdict | None = None  # if a person decided it
    is_rejected: bool = False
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

    rows = []
    for mapping in mappings:
        verdict = mapping.verdict or Verdict()
        subject, target = cells(mapping.subject), cells(mapping.object)
        predicate = f"skos:{verdict.relation or ('closeMatch' if mapping.is_unsure else 'exactMatch')}"
        claim = predicate, "Not" * mapping.is_rejected, target[0]
        rows.append(
            (
                *subject,
                *claim,
                target[1],
                _MANUAL if mapping.verdict else _AUTOMATIC,
                f"{mapping.confidence:.4f}",
                " ".join(mapping.comment.split()),
                "" if is_formula(verdict.reviewer) else " ".join(verdict.reviewer.split()),
                verdict.date[:10],
                f"written={_checksum(subject[0], *claim)}|row={verdict.row}|round={verdict.round}",
            )
        )
    columns = "subject_id subject_label predicate_id predicate_modifier object_id object_label"
    columns += " mapping_justification confidence comment author_label mapping_date other"
    body = to_tsv(columns.split(), rows)
    header = {
        "curie_map": prefixes.namespaces,
        "mapping_set_id": _set_id(body),
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "atomlink",
        "mapping_tool_version": __version__,
    }
    return "".join(f"# {line}\n" for line in yaml.safe_dump(header, width=10**6).splitlines()).encode() + body


def is_edited(data: bytes) -> bool:
    """Whether atomlink wrote this mapping set, and someone has changed it since."""
    header = re.match(rb"(?:#.*\n)*", data)
    assert header
    is_ours = b"mapping_tool: atomlink" in data[: header.end() or 100_000]
    return is_ours and _set_id(data[header.end() :]).encode() not in header[0]


def read_sssom_verdicts(file: Location, data: bytes) -> list[Verdict]:
    """All of another tool's equivalences. Of atomlink's, only those that a person decided or has changed."""
    table = read_table(file, COLUMNS, data)
    assert table.header
    is_ours, verdicts, others = "mapping_tool: atomlink" in table.comments, [], 0
    if is_ours and "other" not in table.header and is_edited(data):
        raise InputError(
            f"{file} was edited, and does not tell your rows from atomlink's. Keep only yours, "
            "and remove its line mapping_tool."
        )
    mappings = {mapping.place: mapping for mapping in read_sssom(file, data)[0]}
    for row in table.rows:
        cells, place = table.by_column(row, table.header, ("mapping_date", "comment")), table.place(row)
        claim = (
            cells.get(name, "") for name in ("subject_id", "predicate_id", "predicate_modifier", "object_id")
        )
        written = _WRITTEN.fullmatch(cells.get("other", ""))
        is_changed = "other" in cells and not (written and written[1] == _checksum(*claim))
        if is_ours and not is_changed and cells.get("mapping_justification") != _MANUAL:
            continue
        if not (mapping := mappings.get(place)):
            others += is_changed or not is_ours
            continue
        row_id, number = (written[2], int(written[3])) if written else ("", 0)
        is_new = is_changed or not number
        verdicts.append(
            Verdict(
                code=mapping.subject.curie,
                concept=mapping.object.curie if mapping.object else NEW,
                verdict=Word.REJECT if mapping.is_rejected else Word.ACCEPT,
                row=row_id,
                reviewer=cells.get("author_label", ""),
                date="" if is_new and is_ours else _day(cells.get("mapping_date", "")),
                round=number + is_new if written else 0,
                place=place,
            )
        )
    if others:
        warn(
            f"{file.name}: {others:,} row(s) are no equivalences, and are ignored. "
            "To reject one, mark it Not."
        )
    return verdicts


def _day(text: str) -> str:
    return f"{text}T00:00:00Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else ""


def _checksum(*cells: str) -> str:
    return f"{zlib.crc32(' '.join(cells).encode()):08x}"


def _set_id(body: bytes) -> str:
    return f"https://w3id.org/sssom/mappings/{hashlib.sha256(body).hexdigest()[:32]}"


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
