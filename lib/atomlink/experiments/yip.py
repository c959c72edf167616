"""Yip's grid: five experiments, five ratios and five folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from atomlink.commands import data_stages, evaluate_model, train_model
from atomlink.commands.error_examples import described_examples
from atomlink.config import FOLDS, Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.experiments import yip_tables
from atomlink.experiments.cells import Cells, check_choices
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import PAIRS
from atomlink.models.interface import Model
from atomlink.report.terminal.summaries import describe_stage
from atomlink.results import Json
from atomlink.training.training_jobs import LakeJob

EXPERIMENTS = {
    "0": ("cnn-lstm", []),  # Not in the paper. It tells the architecture's effect from the context's.
    "1": ("lstm", []),
    "2": ("cnn-lstm", ["synonyms"]),
    "3": ("cnn-lstm", ["hierarchy", "group"]),
    "4": ("cnn-lstm", ["synonyms", "hierarchy", "group"]),
    "5": ("cnn-lstm", ["synonyms", "hierarchy", "hierarchy_synonyms", "group"]),
}
_EXAMPLES = 4


@dataclass(frozen=True)
class Grid:
    experiments: Sequence[str]
    ratios: Sequence[int]
    folds: Sequence[int]
    test_ratio: int | None

    def __post_init__(self) -> None:
        check_choices("--experiments", self.experiments, EXPERIMENTS)
        check_choices("--folds", self.folds, range(FOLDS))
        if not self.ratios or min(*self.ratios, 1 if self.test_ratio is None else self.test_ratio) < 1:
            raise InputError("--ratios and --test-ratio must be 1 or more.")


def run(release: Release, grid: Grid, cells: Cells, workers: int, settings: Settings) -> Json:
    # One table serves every smaller ratio, so a larger one that is there is kept.
    stored = release.find(PAIRS)
    largest = max(
        *grid.ratios, grid.test_ratio or 1, stored.manifest.recipe.settings["ratio"] if stored else 1
    )
    settings = settings.changed("pairs", ratio=largest)
    for stage in (data_stages.pairs, data_stages.features, data_stages.vectors):
        say(describe_stage(stage(release, settings)))
    planned: dict[str, tuple[str, Settings]] = {}
    for experiment, ratio, fold in product(grid.experiments, grid.ratios, grid.folds):
        model, context = EXPERIMENTS[experiment]
        as_published = settings.changed("model", name=model, context=context, word_sum=False)
        own = as_published.changed("train", ratio=ratio, fold=fold)
        planned[f"experiment-{experiment}-ratio-{ratio}-fold-{fold}"] = experiment, own

    def cell(name: str, is_mine: bool) -> Json | None:
        experiment, own = planned[name]
        test_ratio = grid.test_ratio or own.train.ratio
        inputs = {"model": LakeJob.plan(release, own, cells.model(name)).card.fingerprint}
        recipe = Recipe(stage="yip", inputs=inputs, settings=own.report.model_dump())
        work = partial(_train_and_test, release, cells, name, experiment, test_ratio, workers, own)
        return cells.result(f"{name}-tested-at-{test_ratio}", recipe, work if is_mine else None)

    for number, name in enumerate(planned):
        if cells.is_mine(number):
            cell(name, True)
    done = {name: result for name in planned if (result := cell(name, False))}
    results = {
        "release": release.name,
        "folds_by": settings.pairs.folds_by,
        "negatives": settings.pairs.negatives,
        "epochs": settings.train.epochs or Model.epochs,
        "batch_size": settings.train.batch_size or Model.batch_size,
        "missing": [name for name in planned if name not in done],
        "means": yip_tables.means(list(done.values())),
        "paper": yip_tables.TABLE_8,
        "cells": list(done.values()),
    }
    return cells.publish("yip", results, yip_tables.to_markdown(results))


def _train_and_test(
    release: Release,
    cells: Cells,
    name: str,
    experiment: str,
    test_ratio: int,
    workers: int,
    settings: Settings,
) -> Json:
    say(f"experiments: {name}")
    trained = train_model.train(release, cells.model(name), workers, settings)
    evaluation = evaluate_model.evaluate(cells.model(name), release, workers, settings, test_ratio)
    return {
        "experiment": experiment,
        "ratio": settings.train.ratio,
        "test_ratio": test_ratio,
        "fold": settings.train.fold,
        "training_pairs": trained["training_pairs"],
        "figures": evaluation["figures"],
        "examples": described_examples(release, evaluation, settings, _EXAMPLES),
    }
