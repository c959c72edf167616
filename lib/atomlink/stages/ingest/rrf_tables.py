"""What linking needs of an RRF release, read without Spark. A test holds it to what `ingest` stores."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import IngestSettings
from atomlink.formats import rrf
from atomlink.lake.schemas import EDGES, RETIRED
from atomlink.stages.ingest.inputs import ReleaseFiles
from atomlink.stages.ingest.tables import UNNUMBERED, Tables, atom_filters, filtered, no_atoms_left, unit_of


def rrf_tables(files: ReleaseFiles, settings: IngestSettings) -> Tables:
    parts, ends, dropped, levels = [], [], Counter[str](), files.restriction_levels
    preferred = pa.array(files.preferred_term_types(settings), pa.string())
    for rows in _rows(files.names, rrf.ATOM_COLUMNS, settings):
        # A link may name a suppressed synonym of a source concept that is kept.
        ends.append(pa.table({"aui": rows["AUI"], "unit": _units(rows, settings)}))
        for reason, rule in atom_filters(settings).items():
            rows = filtered(rows, *rule, reason, dropped)
        of_source = pa.array(levels.values(), pa.int32()).take(
            pc.index_in(rows["SAB"], pa.array(levels, pa.string()))
        )
        stated = pc.if_else(pc.ascii_is_decimal(rows["SRL"]), rows["SRL"], None).cast(pa.int32())
        names = [*(rows[name] for name in ("AUI", "CUI", "SAB", "CODE")), _units(rows, settings), rows["TTY"]]
        details = [pc.is_in(rows["TTY"], preferred), pc.coalesce(stated, of_source), rows["STR"]]
        parts.append(pa.table([*names, *details], schema=UNNUMBERED))
    if not sum(map(len, parts)):
        raise no_atoms_left(files.names, +dropped)
    tables = Tables(pa.concat_tables(parts))
    if files.hierarchy:
        tables.edges = _edges(files, pa.concat_tables(ends), tables.atoms, settings)
    if files.retired:
        batches = _rows(files.retired, ("CUI1", "REL", "CUI2"), settings)
        tables.retired = pa.Table.from_batches(
            (own.rename_columns(RETIRED.schema.names) for own in batches), RETIRED.schema
        )
    return tables


def _rows(table: rrf.RrfTable, columns: Sequence[str], settings: IngestSettings) -> Iterator[pa.RecordBatch]:
    total = 0
    for piece in rrf.pieces(table):
        for rows, bad_rows in rrf.read_piece(piece, columns):
            if bad_rows and settings.bad_rows == "fail":
                raise rrf.malformed(
                    piece.file, rrf.first_line(piece) + bad_rows[0].index, bad_rows[0].problem
                )
            total += len(rows) + len(bad_rows)
            yield rows
    table.check_total(total)


def _units(rows: pa.RecordBatch, settings: IngestSettings) -> pa.Array:
    """As `atoms.source_concept` has them."""
    has_no_scui = pc.equal(rows["SCUI"], "")
    is_entry = pc.and_(
        pc.is_in(rows["TTY"], pa.array(settings.entry_term_types, pa.string())),
        pc.or_(has_no_scui, pc.equal(rows["SCUI"], rows["CODE"])),
    )
    by_code = pc.if_else(pc.is_in(rows["CODE"], pa.array(["", "NOCODE"])), rows["AUI"], rows["CODE"])
    return unit_of(
        rows["SAB"], pc.if_else(is_entry, rows["AUI"], pc.if_else(has_no_scui, by_code, rows["SCUI"]))
    )


def _edges(files: ReleaseFiles, ends: pa.Table, atoms: pa.Table, settings: IngestSettings) -> pa.Table:
    assert files.hierarchy
    name, parts = files.hierarchy.name, [EDGES.schema.empty_table()]
    for rows in _rows(files.hierarchy, rrf.LINK_COLUMNS[name], settings):
        parts.append(
            pa.table(
                _links(rows) if name == "MRREL" else rows.select(["SAB", "AUI", "PAUI"]).columns,
                schema=EDGES.schema,
            )
        )
    links = pa.concat_tables(parts)
    if files.is_rxnorm:  # It links concepts, each of which is the SCUI of its own atoms.
        ends = pa.concat_tables(
            [ends, pa.table({"aui": unit_of("", atoms["cui"]), "unit": unit_of(rrf.RXNORM, atoms["cui"])})]
        )
    kept, prefixes = pc.unique(atoms["source_concept"]), unit_of(links["source"], "")
    child, parent = (ends["unit"].take(pc.index_in(links[end], ends["aui"])) for end in ("child", "parent"))
    is_kept = pc.not_equal(child, parent)
    for end in (child, parent):
        is_of_the_source = pc.equal(pc.replace_substring_regex(end, r"\|.*", "|"), prefixes)
        is_kept = pc.and_(is_kept, pc.and_(pc.is_in(end, kept), is_of_the_source))
    edges = pa.table([links["source"], child, parent], schema=EDGES.schema).filter(is_kept)
    return edges.group_by(EDGES.schema.names, use_threads=False).aggregate([])


def _links(rows: pa.RecordBatch) -> list[pa.Array]:
    """The source, the child's atom and the parent's, of MRREL's rows that state a hierarchy."""

    def has(column: str, values: Sequence[str]) -> pa.Array:
        return pc.is_in(rows[column], pa.array(values))

    is_broader = pc.and_(has("REL", ("RB", "RN")), has("RELA", rrf.BROADER_RELATIONS))
    rows = rows.filter(
        pc.and_not(pc.or_(has("REL", ("PAR", "CHD")), is_broader), has("SUPPRESS", rrf.SUPPRESSED))
    )
    first, second = (
        pc.if_else(has(f"AUI{end}", [""]), unit_of("", rows[f"CUI{end}"]), rows[f"AUI{end}"]) for end in "12"
    )
    is_upward = has("REL", rrf.TO_THE_PARENT)
    return [rows["SAB"], pc.if_else(is_upward, first, second), pc.if_else(is_upward, second, first)]
