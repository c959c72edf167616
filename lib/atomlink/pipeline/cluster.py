"""`cluster`: a release's concepts rebuilt, unless that is up to date."""

from atomlink.config import Settings
from atomlink.console import warn
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import CLUSTERS, DUPLICATES
from atomlink.matching.atoms import Atoms
from atomlink.pipeline import models, stages
from atomlink.pipeline.fairness import concept_folds, digest_of
from atomlink.pipeline.results import Summary
from atomlink.training.model_folder import read_card


def cluster(release: Release, workers: int, settings: Settings) -> Summary:
    model, atoms = models.matcher_of(release, workers, settings), Atoms.of(release, settings.workers)
    card = read_card(model)

    def build(recipe: Recipe) -> Manifest:
        from atomlink.matching.clustering import build_clusters

        folds = concept_folds(release, atoms.snapshot, card.seed)
        if card.folds != digest_of(folds):
            warn("The matcher was not trained on this release's folds, so it may know the tested concepts.")
        with stages.spark("cluster", settings) as spark:
            return build_clusters(spark, release, atoms, model, folds == card.train.fold, settings, recipe)

    inputs = {"atoms": atoms.snapshot.fingerprint, "matcher": card.arrays}
    chosen = settings.cluster.model_dump() | {
        "candidates": settings.matcher.candidates,
        "groups": settings.features.source_groups,
    }
    recipe = Recipe(stage="cluster", inputs=inputs, settings=chosen)
    return stages.unless_current(release, CLUSTERS, recipe, build) | {
        "path": str(release.location / CLUSTERS.name),
        "duplicates_path": str(release.location / DUPLICATES.name),
    }
