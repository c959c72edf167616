"""The stages, each skipped when its tables are up to date. Heavy libraries load only when needed."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from atomlink.config import Settings
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.ingest.inputs import ReleaseFiles
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, FEATURES, PAIRS, VECTORS, Table
from atomlink.storage import Location
from atomlink.training.jobs import EvaluateJob, Tables, TrainJob
from atomlink.training.launch import check_workers, is_first_rank, launch
from atomlink.training.model_folder import find_card, read_card

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Summary = dict[str, Any]


def ingest(release: Release, files: ReleaseFiles, settings: Settings) -> Summary:
    def build(recipe: Recipe) -> Manifest:
        from atomlink.ingest.stage import ingest

        with _spark("ingest", settings) as spark:
            return ingest(spark, release, files, settings.ingest, recipe)

    return _unless_current(release, ATOMS, files.recipe(settings.ingest), build)


def pairs(release: Release, settings: Settings) -> Summary:
    atoms = release.snapshot(ATOMS)
    if (tokenizer := atoms.manifest.recipe.settings["tokenizer"]) != settings.ingest.tokenizer:
        warn(
            f"Release {release.name} was ingested with the {tokenizer} tokenizer, not the "
            f"{settings.ingest.tokenizer} one. To change that, run `atomlink ingest` with these settings too."
        )

    def build(recipe: Recipe) -> Manifest:
        from atomlink.pairs.stage import build_pairs

        with _spark("pairs", settings) as spark:
            return build_pairs(spark, release, atoms, settings.pairs, settings.seed, recipe)

    chosen = settings.pairs.model_dump(exclude={"max_pairs", "max_comparisons"}) | {"seed": settings.seed}
    return _unless_current(
        release, PAIRS, Recipe(stage="pairs", inputs={"atoms": atoms.fingerprint}, settings=chosen), build
    )


def features(release: Release, settings: Settings) -> Summary:
    atoms = release.snapshot(ATOMS)

    def build(recipe: Recipe) -> Manifest:
        from atomlink.features.stage import build_features

        with _spark("features", settings) as spark:
            return build_features(spark, release, atoms, settings.features, recipe)

    recipe = Recipe(
        stage="features", inputs={"atoms": atoms.fingerprint}, settings=settings.features.model_dump()
    )
    return _unless_current(release, FEATURES, recipe, build)


def vectors(release: Release, settings: Settings) -> Summary:
    stored = release.derived(FEATURES, release.snapshot(ATOMS))

    def build(recipe: Recipe) -> Manifest:
        from atomlink.features.vectors import build_vectors

        return build_vectors(release, stored, settings.vectors, settings.seed, recipe)

    inputs, chosen = {"features": stored.fingerprint}, {}
    if file := vectors_file(settings):
        inputs["file"] = file.checksum()
    else:
        chosen = settings.vectors.model_dump(exclude={"path"}) | {"seed": settings.seed}
    return _unless_current(release, VECTORS, Recipe(stage="vectors", inputs=inputs, settings=chosen), build)


def vectors_file(settings: Settings) -> Location | None:
    file = Location.of(settings.vectors.path, settings.storage.options) if settings.vectors.path else None
    if file and not file.is_file():
        raise InputError(f"vectors.path: there is no file {file}.")
    return file


def train(release: Release, out: Location | None, workers: int, settings: Settings) -> Summary:
    started = time.monotonic()
    check_workers(workers, settings)
    job = TrainJob.plan(release, settings, out or release.location / "models" / settings.model.name)
    if job.out.is_file():
        raise InputError(f"--out: {job.out} is a file, not a folder.")
    card = find_card(job.out)
    is_current = card is not None and card.fingerprint == job.card.fingerprint
    if card and is_current:
        summary = card.summary
    else:
        with job.out.locked("train") if is_first_rank() else nullcontext():
            summary = launch(job, workers, settings)
    return (
        _summary("train", release, is_current, started)
        | {"model": settings.model.name, "path": str(job.out)}
        | summary
    )


def evaluate(model: Location, release: Release, workers: int, settings: Settings) -> Summary:
    """On the very table versions that the model was trained on, whose test fold it has not seen."""
    card = read_card(model)
    tables = Tables.trained_on(release, card)
    if tables is None:
        tables = Tables.current(release)
        warn(
            f"The model was trained on other tables than those in {release.location}, "
            "so it may have seen some of the test concepts."
        )
        if (tokenizer := tables.atoms.manifest.recipe.settings["tokenizer"]) != card.tokenizer:
            raise InputError(
                f"The model reads {card.tokenizer} tokens, but {release.name} has {tokenizer} ones. "
                f"Ingest it with --set ingest.tokenizer={card.tokenizer}."
            )
    figures = launch(EvaluateJob(model, tables), workers, settings)
    tested = {
        "release": release.name,
        "fold": card.train.fold,
        "folds_by": tables.pairs.manifest.recipe.settings["folds_by"],
    }
    return {"model": card.model.name} | tested | figures


def _spark(stage: str, settings: Settings) -> AbstractContextManager["SparkSession"]:
    from atomlink.lake.session import spark_stage

    return spark_stage(stage, settings.spark)


def _unless_current(
    release: Release, table: Table, recipe: Recipe, build: Callable[[Recipe], Manifest]
) -> Summary:
    started = time.monotonic()
    stored = release.find(table)
    is_current = stored is not None and stored.fingerprint == recipe.fingerprint and release.is_intact(stored)
    if stored and is_current:
        manifest = stored.manifest
    else:
        # The lock only saves work. What keeps concurrent runs apart is that manifests pin versions.
        with release.location.locked(recipe.stage):
            manifest = build(recipe)
    for note in manifest.notes:
        warn(note)
    return _summary(recipe.stage, release, is_current, started) | manifest.counts | {"notes": manifest.notes}


def _summary(stage: str, release: Release, skipped: bool, started: float) -> Summary:
    return {
        "stage": stage,
        "release": release.name,
        "skipped": skipped,
        "seconds": round(time.monotonic() - started, 1),
    }
