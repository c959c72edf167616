"""A release's tables as RRF files. Needs no JVM."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import warn
from atomlink.formats import rrf
from atomlink.lake.manifest import ADDED_SOURCES
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, RETIRED, SEMANTIC_TYPES, TOPS
from atomlink.storage import Location, replacing_together

_Columns = Mapping[str, pa.Array | str]  # A text stands in every row.


def export_release(release: Release, out: Location) -> dict[str, int]:
    """The number of rows of each table."""
    snapshot = release.snapshot(ATOMS)
    atoms = snapshot.read([name for name in ATOMS.schema.names if name != "tokens"])
    added = pa.array(snapshot.manifest.counts.get(ADDED_SOURCES, []), pa.string())
    atoms = atoms.append_column("is_added", pc.is_in(atoms["source"], added)).sort_by(
        [("cui", "ascending"), ("is_added", "ascending"), ("preferred", "descending"), ("aui", "ascending")]
    )
    others = {
        table: release.companion(snapshot, table).read(table.schema.names)
        for table in (EDGES, TOPS, RETIRED, SEMANTIC_TYPES)
        if table.name in snapshot.manifest.companion_versions
    }
    if len(languages := snapshot.manifest.recipe.settings["languages"]) != 1:
        warn("A release does not store its atoms' languages, so all are written as ENG.")
    if changed := pc.sum(pc.match_substring_regex(atoms["text"], r"[|\r\n]")).as_py():
        warn(f"RRF cannot hold a pipe or a line break. In {changed:,} name(s), it became &#124; or a space.")
    roots, retired = pc.unique(others[TOPS]["source"]), others[RETIRED]
    tables: dict[str, list[_Columns]] = {
        "MRCONSO": [_names(atoms, languages[0] if len(languages) == 1 else "ENG"), _roots(roots)],
        "MRREL": list(_relations(atoms, others[EDGES], others[TOPS])),
    }
    # Every table is always written, so that none of an earlier export is left beside them.
    tables["MRCUI"] = [{"CUI1": retired["cui"], "REL": retired["relation"], "CUI2": retired["successor"]}]
    tables["MRSTY"] = _semantic_types(
        atoms, others.get(SEMANTIC_TYPES, SEMANTIC_TYPES.schema.empty_table()), roots
    )
    tables["MRDEF"] = []
    written = {}
    with replacing_together() as draft:
        for name, parts in tables.items():
            stream = draft(out / f"{name}.RRF")
            written[name] = sum(rrf.write_rows(stream, name, part) for part in parts), stream.tell()
        listing = [
            (f"{name}.RRF", ",".join(rrf.COLUMNS[name]), len(rrf.COLUMNS[name]), *sizes)
            for name, sizes in written.items()
        ]
        columns = (pa.array(map(str, own)) for own in zip(*listing, strict=True))
        described = dict(zip(("FIL", "FMT", "CLS", "RWS", "BTS"), columns, strict=True))
        rrf.write_rows(draft(out / "MRFILES.RRF"), "MRFILES", described)
    return {name: rows for name, (rows, _) in written.items()}


def _names(atoms: pa.Table, language: str) -> _Columns:
    """A concept's first preferred atom names it, and the first with each string stands for that string."""
    cuis = atoms["cui"].combine_chunks().dictionary_encode().indices.to_numpy()
    is_first = np.diff(cuis, prepend=-1) != 0
    strings = _numbered("S", atoms["text"])
    is_first_of_its_string = np.zeros(len(cuis), bool)
    pairs = cuis.astype(np.int64) << 32 | strings.dictionary_encode().indices.to_numpy()
    is_first_of_its_string[np.unique(pairs, return_index=True)[1]] = True
    within_source = pc.replace_substring_regex(atoms["source_concept"], r"^[^|]*\|", "")
    return {
        "CUI": atoms["cui"],
        "LAT": language,
        "TS": pc.if_else(is_first, "P", "S"),
        "LUI": _numbered("L", pc.utf8_lower(atoms["text"])),
        "STT": "PF",
        "SUI": strings,
        "ISPREF": pc.if_else(is_first_of_its_string, "Y", "N"),
        "AUI": atoms["aui"],
        "SCUI": pc.if_else(pc.equal(within_source, atoms["aui"]), "", within_source),
        "SAB": atoms["source"],
        "TTY": atoms["term_type"],
        "CODE": atoms["code"],
        "STR": atoms["text"],
        "SRL": atoms["restriction_level"].cast(pa.string()),
        "SUPPRESS": "N",
    }


def _semantic_types(atoms: pa.Table, known: pa.Table, roots: pa.Array) -> list[_Columns]:
    """Other tools look up each concept's type, so one that has none gets the top of the Semantic Network."""
    cuis = pa.concat_arrays([pc.unique(atoms["cui"]), _prefixed("C-", roots)])
    untyped = cuis.filter(pc.invert(pc.is_in(cuis, known["cui"])))
    return [
        {"CUI": known["cui"], "TUI": known["tui"]},
        {"CUI": untyped, "TUI": "T071", "STN": "A", "STY": "Entity"},
    ]


def _roots(sources: pa.Array) -> _Columns:
    """As in the UMLS, each hierarchy hangs from an atom of the source SRC."""
    identifiers = {column: _prefixed(f"{column[0]}-", sources) for column in ("CUI", "LUI", "SUI", "AUI")}
    fixed = {
        "LAT": "ENG",
        "TS": "P",
        "STT": "PF",
        "ISPREF": "Y",
        "SAB": rrf.ROOT_SOURCE,
        "TTY": "RHT",
        "SRL": "0",
    }
    return identifiers | fixed | {"CODE": _prefixed("V-", sources), "STR": sources, "SUPPRESS": "N"}


def _relations(atoms: pa.Table, edges: pa.Table, tops: pa.Table) -> Iterator[_Columns]:
    """Each in both directions."""

    def ends(units: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        rows = pc.index_in(units, atoms["source_concept"])
        return atoms["cui"].take(rows), atoms["aui"].take(rows)

    root = _prefixed("C-", tops["source"]), _prefixed("A-", tops["source"])
    for source, child, parent in (
        (edges["source"], ends(edges["child"]), ends(edges["parent"])),
        (tops["source"], ends(tops["source_concept"]), root),
    ):
        for first, relation, second in ((child, "PAR", parent), (parent, "CHD", child)):
            named = dict(zip(("CUI1", "AUI1", "CUI2", "AUI2"), (*first, *second), strict=True))
            yield named | {
                "STYPE1": "AUI",
                "STYPE2": "AUI",
                "REL": relation,
                "SAB": source,
                "SL": source,
                "SUPPRESS": "N",
            }


def _numbered(prefix: str, texts: pa.ChunkedArray) -> pa.Array:
    numbers = texts.combine_chunks().dictionary_encode().indices.cast(pa.string())
    return _prefixed(prefix, pc.utf8_lpad(numbers, 8, "0"))


def _prefixed(prefix: str, texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(prefix, texts, "")
