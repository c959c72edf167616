"""The ingest stage."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.rrf import RrfTable
from atomlink.ingest import atoms, edges
from atomlink.ingest.inputs import ReleaseFiles
from atomlink.ingest.rows import MALFORMED, Rows, read_rows
from atomlink.lake.commits import Keep, commit, scratch
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.numbering import count_by
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, REJECTS, TOPS, Table
from atomlink.lake.session import size_shuffles

_YIP_2019AA = {"atoms": 9_533_853, "concepts": 3_793_516, "positives": 15_647_133}


@dataclass(frozen=True)
class _Hierarchy:
    edges: DataFrame
    tops: DataFrame
    rejects: DataFrame
    rows: dict[str, Any] = field(default_factory=dict)


def ingest(
    spark: SparkSession, release: Release, files: ReleaseFiles, settings: IngestSettings, recipe: Recipe
) -> Manifest:
    skip = settings.bad_rows == "skip"
    with scratch() as keep:
        size_shuffles(spark, 0)
        mrconso = read_rows(spark, files.names, atoms.COLUMNS, atoms.drop_reasons(settings), skip, keep)
        size_shuffles(spark, mrconso.read)
        kept = mrconso.frame.where(F.col("dropped").isNull())
        _check_atoms(files.names, mrconso)
        numbered = atoms.to_atoms(kept, settings, keep)
        hierarchy = _read_hierarchy(spark, files.hierarchy, mrconso, skip, keep)
        counts = _count(numbered, hierarchy.edges)
        counts["rows"] = {"MRCONSO": {"read": mrconso.read, "dropped": mrconso.dropped}} | hierarchy.rows
        if files.is_2019aa or "2019AA" in release.name.upper():
            counts["yip_2019aa"] = _YIP_2019AA
        frames = {
            ATOMS: atoms.with_tokens(numbered, settings.tokenizer),
            EDGES: hierarchy.edges,
            TOPS: hierarchy.tops,
            REJECTS: mrconso.rejects.unionByName(hierarchy.rejects, allowMissingColumns=True),
        }
        return commit(release, frames, Manifest(recipe=recipe, counts=counts, notes=_notes(counts, settings)))


def _check_atoms(table: RrfTable, mrconso: Rows) -> None:
    if mrconso.read == sum(mrconso.dropped.values()):
        dropped = ", ".join(f"{reason} {count:,}" for reason, count in mrconso.dropped.items())
        if not dropped:
            raise InputError(f"{table} has no rows, so there are no atoms.")
        raise InputError(
            f"{table}: no atoms are left after filtering (dropped: {dropped}). Check ingest.languages, "
            "ingest.suppress, ingest.sources and ingest.exclude_sources."
        )
    repeated = mrconso.frame.groupBy("AUI").count().where("count > 1").orderBy("AUI").head()
    if repeated:
        raise InputError(
            f"{table}: {repeated['count']} rows have the AUI {repeated['AUI']}. Was a part joined in twice?"
        )


def _read_hierarchy(
    spark: SparkSession, table: RrfTable | None, mrconso: Rows, skip: bool, keep: Keep
) -> _Hierarchy:
    def empty(of: Table) -> DataFrame:
        return spark.range(0).select(
            *(F.lit(None).cast(c.dataType).alias(c.name) for c in from_arrow_schema(of.schema))
        )

    if table is None:
        return _Hierarchy(empty(EDGES), empty(TOPS), empty(REJECTS))
    rows = read_rows(spark, table, edges.COLUMNS[table.name], edges.drop_reasons(table.name), skip, keep)
    links = edges.to_links(table.name, rows.frame.where(F.col("dropped").isNull()))
    resolved = keep(edges.resolve(links, edges.link_ends(mrconso.frame, keep)))
    unused = resolved.where(F.col("dropped").isNotNull()).groupBy("dropped").sum("rows")
    dropped = Counter(rows.dropped) + Counter(dict(sorted(unused.collect())))
    counts = {table.name: {"read": rows.read, "dropped": dict(dropped)}}
    return _Hierarchy(keep(edges.to_edges(resolved)), edges.to_tops(resolved), rows.rejects, counts)


def _count(numbered: DataFrame, hierarchy: DataFrame) -> dict[str, Any]:
    atoms_by_source = count_by(numbered, "source")
    edges_by_source = count_by(hierarchy, "source")
    return {
        "atoms": sum(atoms_by_source.values()),
        "concepts": numbered.select("cui").distinct().count(),
        "edges": sum(edges_by_source.values()),
        "sources": {
            source: {"atoms": count, "edges": edges_by_source.get(source, 0)}
            for source, count in sorted(atoms_by_source.items())
        },
    }


def _notes(counts: dict[str, Any], settings: IngestSettings) -> list[str]:
    notes = []
    if absent := [source for source in settings.sources if source not in counts["sources"]]:
        notes.append(f"ingest.sources lists {', '.join(absent)}, of which no atom was kept.")
    if not counts["edges"]:
        notes.append("The release gives no hierarchy, so atoms will have no hierarchical context.")
    if malformed := sum(rows["dropped"].get(MALFORMED, 0) for rows in counts["rows"].values()):
        notes.append(f"Malformed rows were skipped, and are in the rejects table: {malformed:,}.")
    return notes
