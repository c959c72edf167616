"""`run`: every stage, the evaluation, the comparison with the release before, and the report."""

from collections.abc import Callable, Sequence
from functools import partial

from atomlink.commands import data_stages, evaluate_model, reporting, succession, train_matcher, train_model
from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.model_inputs import inputs_of
from atomlink.datasets.pretrained import check_installed
from atomlink.distributed.launch import check_workers
from atomlink.distributed.ranks import is_first_rank
from atomlink.errors import InputError
from atomlink.folds import FoldLineage
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, FEATURES, PAIRS, VECTORS
from atomlink.model_store import find_card, home_of, read_card
from atomlink.models.registry import model_of
from atomlink.report.terminal.summaries import describe_stage
from atomlink.results import Comparison, Json
from atomlink.stages.ingest.inputs import Input
from atomlink.storage import Location


def run(
    release: Release, given: Input | None, previous: Release | None, workers: int, settings: Settings
) -> Json:
    """Without an input, the release's atoms stay as they are."""
    # What can be refused should not wait for the Spark stages to show.
    check_workers(workers, settings)
    data_stages.vectors_file(settings)
    previous = previous or _predecessor(release, settings)
    lineage, start = _inherit(previous, release, settings) if previous else (None, None)
    if not start:
        check_installed(settings.model)
    steps = [
        lambda: data_stages.ingest(release, given, settings) if given else data_stages.as_ingested(release),
        lambda: data_stages.pairs(release, settings, lineage),
    ]
    if FEATURES in inputs_of(model_of(settings.model)).tables:
        steps.append(lambda: data_stages.features(release, settings))
    if data_stages.needs_vectors(settings) and start is None:  # A warm start brings its own vectors.
        steps.append(lambda: data_stages.vectors(release, settings))
    steps.append(lambda: train_model.train(release, None, workers, settings, start))
    results: Json = {}
    for step in steps:
        summary = step()
        say(describe_stage(summary))
        results[summary["stage"]] = summary
    if "features" in results and "vectors" not in results and start is None:
        results["vectors"] = data_stages.without_vectors(release, settings)
    model = home_of(release, settings.model.name)
    results["evaluate"] = evaluate_model.evaluate(model, release, workers, settings)["figures"]
    if previous:
        results["previous"] = compare(previous, release, model, workers, settings)
    if is_first_rank():
        results["report"] = reporting.report(release, model, None, workers, settings, results.get("previous"))
    return results


def plan(release: Release, given: Input | None, previous: Release | None, settings: Settings) -> Json:
    """What `run` would do, and why. It changes nothing."""
    from atomlink.training.training_jobs import LakeJob

    previous = previous or _predecessor(release, settings)
    lineage, start = _inherit(previous, release, settings) if previous else (None, None)
    kind, home, reasons = (
        model_of(settings.model),
        home_of(release, settings.model.name),
        dict[str, list[str]](),
    )

    def consider(stage: str, after: Sequence[str], why: Callable[[], list[str]]) -> None:
        earlier = [own for own in after if reasons.get(own)]
        reasons[stage] = [f"{earlier[0]} runs first"] if earlier else why()

    def why_train() -> list[str]:
        if kind.reranks:
            planned = train_matcher.plan(release, 1, settings, start)[0]
        else:
            planned = LakeJob.plan(release, settings, home, start).card
        return train_model.why_stale(home, planned)

    stale = partial(data_stages.why_stale, release)
    consider(
        "ingest",
        [],
        lambda: stale(ATOMS, data_stages.ingest_recipe(release, given, settings)) if given else [],
    )
    consider("pairs", ["ingest"], lambda: stale(PAIRS, data_stages.pairs_recipe(release, settings, lineage)))
    if FEATURES in inputs_of(kind).tables:
        consider(
            "features", ["ingest"], lambda: stale(FEATURES, data_stages.features_recipe(release, settings))
        )
    if data_stages.needs_vectors(settings) and start is None:
        consider(
            "vectors", ["features"], lambda: stale(VECTORS, data_stages.vectors_recipe(release, settings))
        )
    consider("train", ["ingest"] if kind.reranks else list(reasons), why_train)
    consider(
        "evaluate",
        list(reasons),
        lambda: ["there is no result yet"] * (not evaluate_model.is_evaluated(home, release, settings)),
    )
    if previous:
        consider(
            "compare",
            ["evaluate"],
            lambda: ["it has not been compared yet"] * (not (release.location / "report.html").is_file()),
        )
    consider(
        "report",
        ["evaluate"],
        lambda: ["there is none yet"] * (not (release.location / "report.html").is_file()),
    )
    steps = [{"stage": stage, "runs": bool(why), "reasons": why} for stage, why in reasons.items()]
    return {"dry_run": True, "release": release.name, "steps": steps}


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None
) -> Json:
    """A release's own model goes on from its predecessor's, as it does under `run`."""
    if not (out or start or model_of(settings.model).reranks) and (
        previous := _predecessor(release, settings)
    ):
        start = _inherit(previous, release, settings)[1]
    return train_model.train(release, out, workers, settings, start)


def compare(
    old: Release, new: Release, model: Location | None, workers: int, settings: Settings
) -> Comparison:
    """The old release's model of the same kind is tested on the very pairs that `model` is."""
    figures = None
    if model:
        card = read_card(model)
        earlier = find_card(home := home_of(old, card.model.name))
        if earlier and earlier.train.fold == card.train.fold:
            figures = evaluate_model.evaluate(home, new, workers, settings, beside=model)["figures"]
    matcher = train_model.matcher_of(old, workers, settings)
    return {
        "diff": succession.diff(old, new, settings),
        "evaluate": figures,
        "insertion": succession.insertion_test(old, new, matcher, settings),
    }


def _predecessor(release: Release, settings: Settings) -> Release | None:
    """The one that the release remembers. If that is gone, a model that started there must be kept."""
    recorded = FoldLineage.recorded(release) if settings.pairs.folds_by == "concept" else None
    if recorded is None:
        return None
    if recorded.release != release:
        return recorded.release
    card = find_card(home := home_of(release, settings.model.name))
    if card and card.started_from:
        raise InputError(
            f"{home} went on from release {recorded.record()['release']}, which is gone. It can still be "
            "used, but not trained again. To train one from nothing, move that folder away."
        )
    return None


def _inherit(
    previous: Release, release: Release, settings: Settings
) -> tuple[FoldLineage | None, Location | None]:
    """The folds that the old model was trained on, and that model."""
    if previous == release:
        raise InputError(
            f"--previous: {release.name} would replace itself. Name the new release with --release."
        )
    if settings.pairs.folds_by != "concept":
        raise InputError("--previous needs pairs.folds_by=concept: only then can a test fold stay unseen.")
    home = home_of(previous, settings.model.name)
    card, model = find_card(home), model_of(settings.model)
    goes_on = card is not None
    if card is None:
        warn(f"Release {previous.name} has no {settings.model.name} model, so training starts from nothing.")
    elif card.train.fold != settings.train.fold:
        raise InputError(
            f"--previous: the old model was tested on fold {card.train.fold}. "
            f"Add --set train.fold={card.train.fold}."
        )
    elif (card.kind.reads, model.reads) == ("words", "subwords"):
        warn(
            f"{home} has no subwords, so training starts from nothing. To go on from it, "
            f"add {' '.join(model.options_to_match(card.kind))}"
        )
        goes_on = False
    elif options := model.options_to_match(card.kind):
        raise InputError(f"--previous: {home} was trained with other settings. Add {' '.join(options)}")
    pinned = card.tables.get(PAIRS.name) if card else None
    pairs = previous.find(PAIRS, pinned.version if pinned else None)
    if pinned and not pairs:
        raise InputError(
            f"--previous: the pairs that {home} was trained on are gone, and its folds with them."
        )
    return FoldLineage.of(previous, pairs, settings.train.fold) if pairs else None, home if goes_on else None


def report(
    release: Release, model: Location | None, out: Location | None, workers: int, settings: Settings
) -> Json:
    """On the model that the settings name, or else on any that the release has."""
    if model is None:
        folders = [
            home_of(release, settings.model.name),
            *(release.location / "models").children(),
        ]
        model = next(filter(find_card, folders), None)
    lineage, compared = FoldLineage.recorded(release), None
    if lineage and lineage.release != release:
        compared = compare(lineage.release, release, model, workers, settings)
    return reporting.report(release, model, out, workers, settings, compared)
