"""`cluster`: a release's concepts rebuilt, unless that is up to date."""

from atomlink.commands import data_stages, train_model
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.folds import concept_folds, digest_of
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import CLUSTERS, DUPLICATES
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.model_store import read_card
from atomlink.results import Json


def cluster(release: Release, workers: int, settings: Settings) -> Json:
    model = train_model.matcher_of(release, workers, settings)
    atoms = ReleaseView.of(release, settings, workers)
    card = read_card(model)

    def build(recipe: Recipe) -> Manifest:
        from atomlink.matching.tasks.clustering import build_clusters

        folds = concept_folds(release, atoms.snapshot, card.seed)
        if card.folds != digest_of(folds):
            warn("The matcher was not trained on this release's folds, so it may know the tested concepts.")
        with data_stages.spark("cluster", settings) as spark:
            return build_clusters(spark, release, atoms, model, folds == card.train.fold, settings, recipe)

    inputs = {"atoms": atoms.snapshot.fingerprint, "matcher": card.arrays}
    chosen = settings.cluster.model_dump() | {
        "candidates": settings.matcher.candidates,
        "groups": settings.features.source_groups,
    }
    chosen |= {} if atoms.habits else {"habits": False}
    recipe = Recipe(stage="cluster", inputs=inputs, settings=chosen)
    return data_stages.unless_current(release, CLUSTERS, recipe, build) | {
        "path": str(release.location / CLUSTERS.name),
        "duplicates_path": str(release.location / DUPLICATES.name),
    }
