"""`--vocabulary`: the tables that `ingest` would make of some files, in the node's cache."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.node_cache import NodeCache
from atomlink.errors import InputError
from atomlink.lake.manifest import Manifest
from atomlink.lake.release import Snapshot
from atomlink.lake.schemas import ATOMS, BY_NAME, EDGES
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.stages.ingest.inputs import Input, Ontologies, find_inputs, opened, recipe_of
from atomlink.stages.ingest.tables import Tables
from atomlink.storage import Location

_MANIFEST = "manifest.json"


def view_of_files(files: Sequence[Location], settings: Settings) -> ReleaseView:
    inputs, cache = find_inputs(files), NodeCache.of(settings.workers)
    recipe = recipe_of(inputs, settings.ingest, cache.checksum)

    def write(folder: Path) -> None:
        say(f"Reading {', '.join(file.name for file in files)}. The result is kept for the next time.")
        counts = _write_tables(inputs, folder, settings)
        (folder / _MANIFEST).write_text(Manifest(recipe=recipe, counts=counts).model_dump_json(), "utf-8")

    folder = cache.made("vocabulary", recipe.fingerprint, write)
    manifest = Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
    tables = {}
    for file in folder.glob("*.parquet"):
        table = BY_NAME[file.name.partition("-")[0]]
        tables[table.name] = Snapshot(table, Location.of(folder), 0, (Location.of(file),), manifest)
    name = (
        files[0].name
        if isinstance(inputs[0], Ontologies) and files[0].is_folder()
        else inputs[0].default_name
    )
    return ReleaseView(tables[ATOMS.name], tables[EDGES.name], cache, name=name, companions=tables)


def _write_tables(inputs: Sequence[Input], folder: Path, settings: Settings) -> dict[str, object]:
    from atomlink.stages.ingest.rrf_tables import rrf_tables
    from atomlink.stages.ingest.without_spark import read_tables

    with opened(inputs, Location.of(folder)) as unpacked:
        parts = [
            read_tables(own, settings.ingest)
            if isinstance(own, Ontologies)
            else rrf_tables(own, settings.ingest)
            for own in unpacked
        ]
    _check_ids_differ(parts)
    tables = Tables.joined(parts)
    parts.clear()
    for note in tables.notes:
        warn(note)
    counts, mark = tables.counts(), uuid.uuid4().hex  # The cache tells tables apart by their files' names.
    for table, rows in tables.companions.items():
        pq.write_table(rows, folder / f"{table.name}-{mark}.parquet")
    with pq.ParquetWriter(folder / f"{ATOMS.name}-{mark}.parquet", ATOMS.schema) as writer:
        for batch in tables.numbered(None):
            writer.write(batch)
    del tables, rows
    pa.default_memory_pool().release_unused()
    return counts


def _check_ids_differ(parts: Sequence[Tables]) -> None:
    """RxNorm's concepts and OMOP's are both numbered, and one number would make one concept of two."""
    release, others = parts[0], parts[-1]
    if len(parts) > 1 and others.codes["concept_id"].null_count < len(others.codes):
        shared = pc.filter(
            release.atoms["cui"], pc.is_in(release.atoms["cui"], pc.unique(others.atoms["cui"]))
        )
        if len(shared):
            raise InputError(
                f"--vocabulary: the RRF files and the Athena download both have a concept {shared[0]}, "
                "which need not be the same. Give one of them. Athena offers RxNorm too."
            )
