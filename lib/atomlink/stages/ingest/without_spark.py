"""The ingest of ontologies, terms tables and their makers' downloads, which needs no JVM."""

import uuid

import pyarrow as pa

from atomlink.config import IngestSettings
from atomlink.errors import InputError
from atomlink.formats.terminologies.athena import is_athena
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, REJECTS, TOPS
from atomlink.stages.ingest.inputs import Ontologies
from atomlink.stages.ingest.omop import omop_tables
from atomlink.stages.ingest.ontologies import ontology_tables
from atomlink.stages.ingest.tables import Tables, notes_on


def read_tables(given: Ontologies, settings: IngestSettings) -> Tables:
    downloads = [file for file in given.files if is_athena(file)]
    if len(downloads) > 1:
        raise InputError(f"{downloads[0]} and {downloads[1]} are downloads of one kind. Give one of them.")
    others = [file for file in given.files if file not in downloads]
    parts = [omop_tables(file, settings) for file in downloads] + (
        [ontology_tables(others, settings)] if others else []
    )
    tables = Tables.joined(parts)
    tables.keep_wanted_sources(settings, given.files[0])
    return tables


def ingest_without_spark(
    release: Release, given: Ontologies, settings: IngestSettings, recipe: Recipe
) -> Manifest:
    """The atoms go last, and their manifest pins the versions of the other tables."""
    tables, versions = read_tables(given, settings), {}
    for table, rows in (
        {own: own.schema.empty_table() for own in (TOPS, REJECTS)} | tables.companions
    ).items():
        release.write(table, rows, token := f"ingest {recipe.fingerprint} {uuid.uuid4()}")
        versions[table.name] = release.written_version(table, token)
    counts = tables.counts()
    notes = tables.notes + notes_on(counts, settings)
    manifest = Manifest(recipe=recipe, companion_versions=versions, counts=counts, notes=notes)
    atoms = pa.RecordBatchReader.from_batches(ATOMS.schema, tables.numbered(settings.tokenizer))
    release.write(ATOMS, atoms, manifest.model_dump_json())
    return manifest
