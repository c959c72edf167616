"""`run`: every stage, the evaluation, the comparison with the release before, and the report."""

from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.errors import InputError
from atomlink.ingest.inputs import Input
from atomlink.lake.heritage import Heritage
from atomlink.lake.release import Release
from atomlink.lake.schemas import PAIRS
from atomlink.pipeline import models, reporting, scoring, stages, succession
from atomlink.pipeline.results import Summary
from atomlink.report.terminal import describe_stage
from atomlink.storage import Location
from atomlink.training.launch import check_workers, is_first_rank
from atomlink.training.model_folder import find_card, read_card


def run(
    release: Release, given: Input, previous: Release | None, workers: int, settings: Settings
) -> Summary:
    # What can be refused should not wait for the Spark stages to show.
    check_workers(workers, settings)
    stages.vectors_file(settings)
    if previous is None and (recorded := Heritage.recorded(release)) and recorded.release != release:
        previous = recorded.release if settings.pairs.folds_by == "concept" else None
    heritage, start = _inherit(previous, release, settings) if previous else (None, None)
    steps = [
        lambda: stages.ingest(release, given, settings),
        lambda: stages.pairs(release, settings, heritage),
    ]
    if settings.model.reads_words:
        steps.append(lambda: stages.features(release, settings))
        if start is None:  # A warm start brings its own vectors.
            steps.append(lambda: stages.vectors(release, settings))
    steps.append(lambda: models.train(release, None, workers, settings, start))
    results = {}
    for step in steps:
        summary = step()
        say(describe_stage(summary))
        results[summary["stage"]] = summary
    model = models.home_of(release, settings.model.name)
    results["evaluate"] = scoring.evaluate(model, release, workers, settings)["figures"]
    if previous:
        results["previous"] = compare(previous, release, start, workers, settings)
    if is_first_rank():
        results["report"] = reporting.report(release, model, None, workers, settings, results.get("previous"))
    return results


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None
) -> Summary:
    """A release's own model goes on from its predecessor's, as it does under `run`."""
    heritage = None if out or start or settings.pairs.folds_by != "concept" else Heritage.recorded(release)
    if heritage and heritage.release != release and settings.model.name != "matcher":
        start = _inherit(heritage.release, release, settings)[1]
    return models.train(release, out, workers, settings, start)


def compare(
    old: Release, new: Release, old_model: Location | None, workers: int, settings: Settings
) -> Summary:
    ratio = settings.train.ratio or new.snapshot(PAIRS).manifest.recipe.settings["ratio"]
    return {
        "diff": succession.diff(old, new, settings),
        "evaluate": old_model and scoring.evaluate(old_model, new, workers, settings, ratio)["figures"],
        "insertion": succession.insertion_test(old, new, models.matcher_of(old, workers, settings), settings),
    }


def _inherit(
    previous: Release, release: Release, settings: Settings
) -> tuple[Heritage | None, Location | None]:
    """The folds that the old model was trained on, and that model."""
    if previous == release:
        raise InputError(
            f"--previous: {release.name} would replace itself. Name the new release with --release."
        )
    if settings.pairs.folds_by != "concept":
        raise InputError("--previous needs pairs.folds_by=concept: only then can a test fold stay unseen.")
    home = models.home_of(previous, settings.model.name)
    card = find_card(home)
    if card is None:
        warn(f"Release {previous.name} has no {settings.model.name} model, so training starts from nothing.")
    elif card.train.fold != settings.train.fold:
        raise InputError(
            f"--previous: the old model was tested on fold {card.train.fold}. "
            f"Add --set train.fold={card.train.fold}."
        )
    elif card.model != settings.model.essentials():
        raise InputError(
            f"--previous: {home} has other model.* settings. Give the same ones as when it was trained."
        )
    pinned = card.tables.get(PAIRS.name) if card else None
    pairs = previous.find(PAIRS, pinned.version if pinned else None)
    return Heritage.of(previous, pairs, settings.train.fold) if pairs else None, home if card else None


def report(
    release: Release, model: Location | None, out: Location | None, workers: int, settings: Settings
) -> Summary:
    """On the model that the settings name, or else on any that the release has."""
    if model is None:
        folders = [models.home_of(release, settings.model.name), *(release.location / "models").children()]
        model = next(filter(find_card, folders), None)
    heritage, compared = Heritage.recorded(release), None
    if heritage and heritage.release != release:
        old = models.home_of(heritage.release, read_card(model).model.name) if model else None
        compared = compare(
            heritage.release, release, old if old and find_card(old) else None, workers, settings
        )
    return reporting.report(release, model, out, workers, settings, compared)
