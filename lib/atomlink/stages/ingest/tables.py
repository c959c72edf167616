"""A release's tables in Arrow, for inputs that one machine reads, and so without Spark."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import IngestSettings, TokenizerName
from atomlink.errors import InputError
from atomlink.lake.schemas import ATOMS, CODES, EDGES, RETIRED, Table
from atomlink.text.tokens import TOKENIZERS

UNNUMBERED = pa.schema(column for column in ATOMS.schema if column.name not in ("atom_id", "tokens"))
_ATOMS_AT_ONCE = 250_000


@dataclass
class Tables:
    atoms: pa.Table  # `UNNUMBERED`, in any order
    edges: pa.Table = field(default_factory=EDGES.schema.empty_table)
    codes: pa.Table = field(default_factory=CODES.schema.empty_table)
    retired: pa.Table = field(default_factory=RETIRED.schema.empty_table)
    rows: dict[str, Any] = field(default_factory=dict)  # what was read and dropped of each file
    notes: list[str] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: Sequence["Tables"]) -> "Tables":
        atoms, edges, codes, retired = (
            pa.concat_tables(getattr(part, name) for part in parts)
            for name in ("atoms", "edges", "codes", "retired")
        )
        rows = {name: counts for part in parts for name, counts in part.rows.items()}
        return cls(atoms, edges, codes, retired, rows, [note for part in parts for note in part.notes])

    @property
    def companions(self) -> dict[Table, pa.Table]:
        return {EDGES: self.edges, RETIRED: self.retired} | ({CODES: self.codes} if len(self.codes) else {})

    def keep_wanted_sources(self, settings: IngestSettings, place: object) -> None:
        dropped, read = Counter[str](), len(self.atoms)
        for reason, (column, values, is_allowed) in atom_filters(settings).items():
            if column == "SAB":
                self.atoms = filtered(self.atoms, "source", values, is_allowed, reason, dropped)
        self.rows["names"] = {"read": read, "dropped": dict(+dropped)}
        if not len(self.atoms):
            raise no_atoms_left(place, +dropped)
        if dropped.total():
            units = pc.unique(self.atoms["source_concept"])
            has_ends = pc.and_(*(pc.is_in(self.edges[end], units) for end in ("child", "parent")))
            self.edges = self.edges.filter(has_ends)

    def counts(self) -> dict[str, Any]:
        atoms, edges = (
            {row["values"]: row["counts"] for row in pc.value_counts(table["source"]).to_pylist()}
            for table in (self.atoms, self.edges)
        )
        return atom_counts(atoms, edges, pc.count_distinct(self.atoms["cui"]).as_py()) | {"rows": self.rows}

    def numbered(self, tokenizer: TokenizerName | None) -> Iterator[pa.RecordBatch]:
        """The atoms by source concept, never by CUI. Without a tokenizer, they have no tokens."""
        order = pc.sort_indices(self.atoms, [("source_concept", "ascending"), ("aui", "ascending")])
        for name in UNNUMBERED.names:  # One at a time, as this copies them.
            self.atoms = self.atoms.set_column(
                UNNUMBERED.names.index(name), name, self.atoms[name].combine_chunks()
            )
        for start in range(0, len(order), _ATOMS_AT_ONCE):
            part = self.atoms.take(order[start : start + _ATOMS_AT_ONCE])
            tokens = pa.nulls(len(part), ATOMS.schema.field("tokens").type)
            if tokenizer:
                tokens = pa.array(map(TOKENIZERS[tokenizer], part["text"].to_pylist()), tokens.type)
            ids = np.arange(start, start + len(part), dtype=np.int32)
            yield from pa.table([ids, *part.columns, tokens], schema=ATOMS.schema).to_batches()


def atom_filters(settings: IngestSettings) -> dict[str, tuple[str, list[str], bool]]:
    """By the reason to drop an atom: a column of MRCONSO, some values, and whether only those are kept."""
    filters = {
        "language": ("LAT", settings.languages, True),
        "suppressed": ("SUPPRESS", settings.suppress, True),
        "excluded_source": ("SAB", settings.exclude_sources, False),
        "unlisted_source": ("SAB", settings.sources, True),
    }
    return {reason: rule for reason, rule in filters.items() if rule[1]}


def filtered(
    rows: Any, column: str, values: list[str], is_allowed: bool, reason: str, dropped: Counter[str]
) -> Any:
    is_kept = pc.equal(pc.is_in(rows[column], pa.array(values)), is_allowed)
    kept = rows if pc.all(is_kept).as_py() else rows.filter(is_kept)
    dropped[reason] += len(rows) - len(kept)
    return kept


def no_atoms_left(place: object, dropped: Counter[str] | dict[str, int]) -> InputError:
    if not dropped:
        return InputError(f"{place} has no rows, so there are no atoms.")
    counts = ", ".join(f"{reason} {count:,}" for reason, count in dropped.items())
    return InputError(
        f"{place}: no atoms are left after filtering (dropped: {counts}). Check ingest.languages, "
        "ingest.suppress, ingest.sources and ingest.exclude_sources."
    )


def atom_counts(atoms: dict[str, int], edges: dict[str, int], concepts: int) -> dict[str, Any]:
    """From the numbers of atoms and of edges by source."""
    sources = {name: {"atoms": count, "edges": edges.get(name, 0)} for name, count in sorted(atoms.items())}
    return {
        "atoms": sum(atoms.values()),
        "concepts": concepts,
        "edges": sum(edges.values()),
        "sources": sources,
    }


def notes_on(counts: dict[str, Any], settings: IngestSettings) -> list[str]:
    notes = []
    if absent := [source for source in settings.sources if source not in counts["sources"]]:
        notes.append(f"ingest.sources lists {', '.join(absent)}, of which no atom was kept.")
    if not counts["edges"]:
        notes.append("The release gives no hierarchy, so atoms will have no hierarchical context.")
    return notes


def unit_of(source: Any, identifier: Any) -> pa.Array:
    """The `source_concept` of each source and its own identifier."""
    return pc.binary_join_element_wise(source, identifier, "|")
