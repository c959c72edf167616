"""The data stages."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from atomlink.commands.release_settings import announce, table_changes
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.datasets.model_inputs import inputs_of
from atomlink.datasets.node_cache import NodeCache
from atomlink.errors import InputError
from atomlink.folds import FoldLineage
from atomlink.formats.rrf import is_table_file
from atomlink.lake.lineage import current_table, derived_table
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, FEATURES, PAIRS, VECTORS, Table
from atomlink.models.registry import model_of
from atomlink.results import Json, stage_result
from atomlink.stages.ingest.inputs import Input, Ontologies, opened, recipe_of
from atomlink.storage import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def ingest(release: Release, given: Input, settings: Settings) -> Json:
    recipe = ingest_recipe(release, given, settings)
    if (stored := release.find(ATOMS)) and stored.manifest.recipe.inputs != recipe.inputs:
        warn(
            f"Release {release.name} came from other files, and will be replaced. "
            "Until `atomlink clean`, `atomlink restore` puts it back."
        )

    def build(recipe: Recipe) -> Manifest:
        with opened([given], release.location) as (files,):
            if isinstance(files, Ontologies):
                from atomlink.stages.ingest.without_spark import ingest_without_spark

                return ingest_without_spark(release, files, settings.ingest, recipe)
            from atomlink.stages.ingest.build_atoms import ingest

            with spark("ingest", settings) as session:
                return ingest(session, release, files, settings.ingest, recipe)

    return unless_current(release, ATOMS, recipe, build)


def ingest_recipe(release: Release, given: Input, settings: Settings) -> Recipe:
    """Atoms that were ingested before MRSTY and entry terms were read stay up to date, with their models."""
    recipe = recipe_of([given], settings.ingest)
    inputs = {name: own for name, own in recipe.inputs.items() if not is_table_file(name, ["MRSTY"])}
    older = Recipe(
        stage="ingest", inputs=inputs, settings=settings.ingest.model_dump(exclude={"entry_term_types"})
    )
    is_unasked = "entry_term_types" not in settings.ingest.model_fields_set
    return older if is_unasked and current_table(release, ATOMS, older) else recipe


def as_ingested(release: Release) -> Json:
    return {
        **stage_result("ingest", True, time.monotonic()),
        "release": release.name,
        **release.snapshot(ATOMS).manifest.counts,
        "notes": [],
    }


def pairs(release: Release, settings: Settings, lineage: FoldLineage | None = None) -> Json:
    atoms = release.snapshot(ATOMS)
    lineage = _lineage(release, settings, lineage)
    if (tokenizer := atoms.manifest.recipe.settings["tokenizer"]) != settings.ingest.tokenizer:
        warn(
            f"Release {release.name} was ingested with the {tokenizer} tokenizer, not the "
            f"{settings.ingest.tokenizer} one. To change that, run `atomlink ingest` with these settings too."
        )

    def build(recipe: Recipe) -> Manifest:
        from atomlink.stages.pairs.build_pairs import build_pairs

        with spark("pairs", settings) as session:
            return build_pairs(session, release, atoms, settings.pairs, settings.seed, recipe, lineage)

    return unless_current(release, PAIRS, pairs_recipe(release, settings, lineage), build)


def pairs_recipe(release: Release, settings: Settings, lineage: FoldLineage | None) -> Recipe:
    chosen = settings.pairs.model_dump(exclude={"max_pairs", "max_comparisons"}) | {"seed": settings.seed}
    inputs = {"atoms": release.snapshot(ATOMS).fingerprint}
    if lineage := _lineage(release, settings, lineage):
        inputs["earlier_pairs"] = lineage.record()["line"][-1]
    return Recipe(stage="pairs", inputs=inputs, settings=chosen)


def _lineage(release: Release, settings: Settings, given: FoldLineage | None) -> FoldLineage | None:
    return given or FoldLineage.recorded(release) if settings.pairs.folds_by == "concept" else None


def features(release: Release, settings: Settings) -> Json:
    atoms = release.snapshot(ATOMS)

    def build(recipe: Recipe) -> Manifest:
        from atomlink.stages.features.build_features import build_features

        with spark("features", settings) as session:
            return build_features(session, release, atoms, settings.features, recipe)

    return unless_current(release, FEATURES, features_recipe(release, settings), build)


def features_recipe(release: Release, settings: Settings) -> Recipe:
    inputs = {"atoms": release.snapshot(ATOMS).fingerprint}
    return Recipe(stage="features", inputs=inputs, settings=settings.features.model_dump())


def vectors(release: Release, settings: Settings) -> Json:
    stored = derived_table(release, FEATURES, release.snapshot(ATOMS))

    def build(recipe: Recipe) -> Manifest:
        from atomlink.stages.features.build_vectors import build_vectors

        return build_vectors(release, stored, settings.vectors, settings.seed, recipe)

    return unless_current(release, VECTORS, vectors_recipe(release, settings), build)


def vectors_recipe(release: Release, settings: Settings) -> Recipe:
    inputs, chosen = {"features": release.snapshot(FEATURES).fingerprint}, {}
    if file := vectors_file(settings):
        inputs["file"] = NodeCache.of(settings.workers).checksum(file)
    else:
        chosen = settings.vectors.model_dump(exclude={"path"}) | {"seed": settings.seed}
    return Recipe(stage="vectors", inputs=inputs, settings=chosen)


def needs_vectors(settings: Settings) -> bool:
    """The subword encoder needs none, but starts from those of a file."""
    model = model_of(settings.model)
    return VECTORS in inputs_of(model).tables or (model.reads == "subwords" and bool(settings.vectors.path))


def without_vectors(release: Release, settings: Settings) -> Json:
    """What stands for the stage's result where the model makes its words' vectors from subwords."""
    counts = {
        "words": release.snapshot(FEATURES).manifest.counts["words"],
        "dimensions": settings.model.dimensions,
    }
    result = stage_result("vectors", True, time.monotonic())
    return {**result, "release": release.name, **counts, "origin": "subwords", "notes": []}


def vectors_file(settings: Settings) -> Location | None:
    file = Location.of(settings.vectors.path, settings.storage.options) if settings.vectors.path else None
    if file and not file.is_file():
        raise InputError(f"vectors.path: there is no file {file}.")
    return file


def spark(stage: str, settings: Settings) -> AbstractContextManager["SparkSession"]:
    from atomlink.lake.spark.session import spark_stage

    return spark_stage(stage, settings.spark)


def why_stale(release: Release, table: Table, recipe: Recipe) -> list[str]:
    """Empty for a table that is up to date."""
    if not (stored := release.find(table)):
        return ["there is none yet"]
    if current_table(release, table, recipe):
        return []
    return table_changes(stored.manifest.recipe, recipe) or ["a file or a column of it is missing or damaged"]


def unless_current(
    release: Release, table: Table, recipe: Recipe, build: Callable[[Recipe], Manifest]
) -> Json:
    started = time.monotonic()
    if stored := current_table(release, table, recipe):
        manifest = stored.manifest
    else:
        if release.find(table):
            announce(f"The {table.name} table of release {release.name}", why_stale(release, table, recipe))
        # The lock only saves work. What keeps concurrent runs apart is that manifests pin versions.
        with release.location.locked(recipe.stage):
            manifest = build(recipe)
    for note in manifest.notes:
        warn(note)
    result = stage_result(recipe.stage, bool(stored), started)
    return {**result, "release": release.name, **manifest.counts, "notes": manifest.notes}
