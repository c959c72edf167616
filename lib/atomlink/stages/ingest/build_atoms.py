"""The ingest of an RRF release."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats import rrf
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, REJECTS, RETIRED, SEMANTIC_TYPES, TOPS, Table
from atomlink.lake.spark.commits import Keep, commit, scratch
from atomlink.lake.spark.numbering import count_by
from atomlink.lake.spark.session import size_shuffles
from atomlink.stages.ingest import atoms, edges
from atomlink.stages.ingest.inputs import ReleaseFiles
from atomlink.stages.ingest.rows import MALFORMED, Rows, read_rows
from atomlink.stages.ingest.tables import atom_counts, no_atoms_left, notes_on

_YIP_2019AA = {"atoms": 9_533_853, "concepts": 3_793_516, "positives": 15_647_133}


def ingest(
    spark: SparkSession, release: Release, files: ReleaseFiles, settings: IngestSettings, recipe: Recipe
) -> Manifest:
    with scratch() as keep:
        size_shuffles(spark, 0)
        read: dict[str, Rows] = {}

        def kept_rows(
            table: rrf.RrfTable, columns: Sequence[str], reasons: Mapping[str, Column]
        ) -> DataFrame:
            read[table.name] = read_rows(spark, table, columns, reasons, settings.bad_rows == "skip", keep)
            return read[table.name].frame.where(F.col("dropped").isNull())

        names = kept_rows(files.names, rrf.ATOM_COLUMNS, atoms.drop_reasons(settings))
        _check_atoms(spark, str(files.names), mrconso := read[files.names.name])
        numbered = atoms.to_atoms(names, files, settings, keep)
        frames: dict[Table, DataFrame | None] = dict.fromkeys((EDGES, TOPS, RETIRED, REJECTS))
        unused_links: dict[str, Counter[str]] = defaultdict(Counter)
        if table := files.hierarchy:
            links = kept_rows(
                table, rrf.LINK_COLUMNS[table.name], edges.drop_reasons(table.name, files.is_rxnorm)
            )
            links = edges.with_rxnorms_atoms(links, mrconso.frame) if files.is_rxnorm else links
            hierarchy, unused_links[table.name] = _hierarchy(table.name, links, mrconso, settings, keep)
            frames |= hierarchy
        for stored, given, columns in (
            (RETIRED, files.retired, ("CUI1", "REL", "CUI2")),
            (SEMANTIC_TYPES, files.types, ("CUI", "TUI")),
        ):
            if given:
                found = kept_rows(given, columns, {"no_concept": F.col(columns[0]) == ""})
                frames[stored] = found.select(*columns).toDF(*stored.schema.names)
        rows = {
            name: {"read": own.read, "dropped": dict(Counter(own.dropped) + unused_links[name])}
            for name, own in read.items()
        }
        counts = count_atoms(numbered, frames[EDGES]) | {"rows": rows}
        if files.is_2019aa or "2019AA" in release.name.upper():
            counts["yip_2019aa"] = _YIP_2019AA
        if rejects := [own.rejects for own in read.values() if own.rejects is not None]:
            frames[REJECTS] = reduce(lambda a, b: a.unionByName(b), rejects)
        frames[ATOMS] = atoms.with_tokens(numbered, settings.tokenizer)
        notes = notes_on(counts, settings)
        if malformed := sum(own.dropped.get(MALFORMED, 0) for own in read.values()):
            notes.append(f"Malformed rows were skipped, and are in the rejects table: {malformed:,}.")
        return commit(release, frames, Manifest(recipe=recipe, counts=counts, notes=notes))


def _check_atoms(spark: SparkSession, table: str, mrconso: Rows) -> None:
    size_shuffles(spark, mrconso.read)
    if mrconso.read == sum(mrconso.dropped.values()):
        raise no_atoms_left(table, mrconso.dropped)
    repeated = mrconso.frame.groupBy("AUI").count().where("count > 1").orderBy("AUI").head()
    if repeated:
        raise InputError(
            f"{table}: {repeated['count']} rows have the AUI {repeated['AUI']}. Was a part joined in twice?"
        )


def _hierarchy(
    table: str, rows: DataFrame, names: Rows, settings: IngestSettings, keep: Keep
) -> tuple[dict[Table, DataFrame], Counter[str]]:
    """And how many rows give no edge, by the reason."""
    resolved = keep(edges.resolve(edges.to_links(table, rows), edges.link_ends(names.frame, settings, keep)))
    unused = resolved.where(F.col("dropped").isNotNull()).groupBy("dropped").sum("rows")
    frames = {EDGES: keep(edges.to_edges(resolved)), TOPS: edges.to_tops(resolved)}
    return frames, Counter(dict(sorted(unused.collect())))


def count_atoms(numbered: DataFrame, hierarchy: DataFrame | None) -> dict[str, Any]:
    by_source = {} if hierarchy is None else count_by(hierarchy, "source")
    return atom_counts(count_by(numbered, "source"), by_source, numbered.select("cui").distinct().count())
