"""The ingest stage."""

from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, REJECTS, RETIRED, SEMANTIC_TYPES, TOPS, Table
from atomlink.lake.spark.commits import Keep, commit, scratch
from atomlink.lake.spark.numbering import count_by
from atomlink.lake.spark.session import size_shuffles
from atomlink.stages.ingest import atoms, edges
from atomlink.stages.ingest.inputs import Ontologies, ReleaseFiles
from atomlink.stages.ingest.ontologies import convert
from atomlink.stages.ingest.rows import MALFORMED, Rows, given_rows, read_rows

_YIP_2019AA = {"atoms": 9_533_853, "concepts": 3_793_516, "positives": 15_647_133}


@dataclass(frozen=True)
class _Read:
    """A release's rows, whatever files they came from."""

    names: Rows
    links: tuple[str, Rows] | None  # with the name of the RRF table whose columns they have
    retired: Rows | None = None
    titles: tuple[str, str] = ("MRCONSO", "")
    files: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    types: Rows | None = None


def ingest(
    spark: SparkSession,
    release: Release,
    given: ReleaseFiles | Ontologies,
    settings: IngestSettings,
    recipe: Recipe,
) -> Manifest:
    with scratch() as keep:
        size_shuffles(spark, 0)
        if isinstance(given, Ontologies):
            read = _read_ontologies(spark, given, settings, keep)
        else:
            read = _read_release(spark, given, settings, keep)
        numbered = atoms.to_atoms(read.names.frame.where(F.col("dropped").isNull()), settings, keep)
        frames: dict[Table, DataFrame | None] = dict.fromkeys((EDGES, TOPS, RETIRED, REJECTS))
        rows = read.files | {read.titles[0]: {"read": read.names.read, "dropped": read.names.dropped}}
        if read.links:
            hierarchy, rows[read.titles[1] or read.links[0]] = _hierarchy(
                *read.links, read.names, settings, keep
            )
            frames |= hierarchy
        if read.retired:
            frames[RETIRED] = read.retired.frame.where(F.col("dropped").isNull()).select(
                F.col("CUI1").alias("cui"), F.col("REL").alias("relation"), F.col("CUI2").alias("successor")
            )
            rows["MRCUI"] = {"read": read.retired.read, "dropped": read.retired.dropped}
        if read.types:
            frames[SEMANTIC_TYPES] = read.types.frame.where(F.col("dropped").isNull()).select(
                F.col("CUI").alias("cui"), F.col("TUI").alias("tui")
            )
            rows["MRSTY"] = {"read": read.types.read, "dropped": read.types.dropped}
        counts = count_atoms(numbered, frames[EDGES]) | {"rows": rows}
        if (isinstance(given, ReleaseFiles) and given.is_2019aa) or "2019AA" in release.name.upper():
            counts["yip_2019aa"] = _YIP_2019AA
        tables = filter(None, (read.names, read.links and read.links[1], read.retired, read.types))
        if rejects := [table.rejects for table in tables if table.rejects is not None]:
            frames[REJECTS] = reduce(lambda a, b: a.unionByName(b), rejects)
        frames[ATOMS] = atoms.with_tokens(numbered, settings.tokenizer)
        notes = read.notes + _notes(counts, settings)
        return commit(release, frames, Manifest(recipe=recipe, counts=counts, notes=notes))


def _read_release(spark: SparkSession, files: ReleaseFiles, settings: IngestSettings, keep: Keep) -> _Read:
    skip = settings.bad_rows == "skip"
    names = read_rows(spark, files.names, atoms.COLUMNS, atoms.drop_reasons(settings), skip, keep)
    _check_atoms(spark, str(files.names), names)
    links = retired = types = None
    if table := files.hierarchy:
        links = (
            table.name,
            read_rows(spark, table, edges.COLUMNS[table.name], edges.drop_reasons(table.name), skip, keep),
        )
    if table := files.retired:
        retired = read_rows(
            spark, table, ("CUI1", "REL", "CUI2"), {"no_concept": F.col("CUI1") == ""}, skip, keep
        )
    if table := files.types:
        types = read_rows(spark, table, ("CUI", "TUI"), {"no_concept": F.col("CUI") == ""}, skip, keep)
    return _Read(names, links, retired, types=types)


def _read_ontologies(spark: SparkSession, given: Ontologies, settings: IngestSettings, keep: Keep) -> _Read:
    converted = convert(given.files, settings, atoms.COLUMNS)
    names = given_rows(spark, converted.names, atoms.drop_reasons(settings), keep)
    _check_atoms(spark, str(given.files[0]), names)
    links = given_rows(spark, converted.links, edges.drop_reasons("MRHIER"), keep)
    return _Read(names, ("MRHIER", links), None, ("names", "parents"), converted.files, converted.notes)


def _check_atoms(spark: SparkSession, table: str, mrconso: Rows) -> None:
    size_shuffles(spark, mrconso.read)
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


def _hierarchy(
    table: str, rows: Rows, names: Rows, settings: IngestSettings, keep: Keep
) -> tuple[dict[Table, DataFrame], dict[str, Any]]:
    links = edges.to_links(table, rows.frame.where(F.col("dropped").isNull()))
    resolved = keep(edges.resolve(links, edges.link_ends(names.frame, settings, keep)))
    unused = resolved.where(F.col("dropped").isNotNull()).groupBy("dropped").sum("rows")
    dropped = Counter(rows.dropped) + Counter(dict(sorted(unused.collect())))
    frames = {EDGES: keep(edges.to_edges(resolved)), TOPS: edges.to_tops(resolved)}
    return frames, {"read": rows.read, "dropped": dict(dropped)}


def count_atoms(numbered: DataFrame, hierarchy: DataFrame | None) -> dict[str, Any]:
    atoms_by_source = count_by(numbered, "source")
    edges_by_source = {} if hierarchy is None else count_by(hierarchy, "source")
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
