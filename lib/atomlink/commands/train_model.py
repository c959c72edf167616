"""Train a model, on a release or on a file's pairs, unless it is up to date."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from atomlink.commands import data_stages, train_matcher
from atomlink.commands.pins import pin
from atomlink.commands.release_settings import announce, model_changes
from atomlink.config import Settings
from atomlink.console import say
from atomlink.datasets.pretrained import check_installed
from atomlink.distributed.launch import check_workers, launch
from atomlink.distributed.ranks import is_first_rank
from atomlink.errors import InputError
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.lake.lineage import is_current, is_made_from
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, FEATURES, VECTORS
from atomlink.model_store import FORMAT_VERSION, ModelCard, find_card, home_of, is_whole
from atomlink.models.registry import ENCODER, MATCHER, model_of
from atomlink.report.terminal.summaries import describe_stage
from atomlink.results import Json, stage_result
from atomlink.storage import Location


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None = None
) -> Json:
    from atomlink.training.training_jobs import LakeJob  # It loads scikit-learn, which linking does without.

    out = out or home_of(release, settings.model.name)
    if model_of(settings.model).reranks:
        card, learn = train_matcher.plan(release, workers, settings, start)
        work = partial(train_matcher.train, learn, card, out, workers, settings, start)
    else:
        if data_stages.needs_vectors(settings) and not start and _lacks_vectors(release):
            say(describe_stage(data_stages.vectors(release, settings)))
        job = LakeJob.plan(release, settings, out, start)
        card, work = job.card, partial(launch, job, workers, settings)

    def pinned() -> Json:
        if is_first_rank():
            pin(release, out, card)
        return work()

    return {"release": release.name} | _unless_trained(card, out, workers, settings, start, pinned)


def train_on_pairs(
    pairs: PairFile, out: Location, workers: int, settings: Settings, start: Location | None = None
) -> Json:
    from atomlink.training.training_jobs import FileJob

    if min(pairs.labels.count(label) for label in (0, 1)) < 2:
        raise InputError("--pairs: training needs at least two synonyms and two other pairs.")
    if model_of(settings.model).reranks:
        from atomlink.matching.training import from_pairs

        card = train_matcher.matcher_card(settings, {"pairs": pairs.fingerprint}, start)
        work = partial(
            train_matcher.train, partial(from_pairs.learn, pairs), card, out, workers, settings, start
        )
    else:
        job = FileJob.plan(pairs, settings, out, start, data_stages.vectors_file(settings))
        card, work = job.card, partial(launch, job, workers, settings)
    return _unless_trained(card, out, workers, settings, start, work)


def matcher_of(release: Release, workers: int, settings: Settings) -> Location:
    """The release's matcher, trained first if there is none, or if its atoms or its encoder have changed."""
    card = find_card(home := home_of(release, MATCHER))
    pinned = card.tables.get(ATOMS.name) if card else None
    if (
        card is None
        or not is_whole(home, card)
        or (pinned and not is_current(pinned, release.snapshot(ATOMS)))
    ):
        say(f"Release {release.name} has no matcher for its current atoms, so one is trained first.")
    elif pinned and not card.started_from and card.format_version < FORMAT_VERSION:
        say(f"Release {release.name} has a matcher of an earlier atomlink, which is trained again first.")
    elif pinned and not card.started_from and _has_other_encoder(release, card, settings):
        say(f"Release {release.name} has a newer encoder than its matcher, which is trained again first.")
    else:
        return home
    train(release, home, workers, settings.changed("model", name=MATCHER))
    return home


def _lacks_vectors(release: Release) -> bool:
    """`run` makes none for the default model. Those from a file are never replaced unasked."""
    stored = release.find(VECTORS)
    return not stored or not (
        "file" in stored.manifest.recipe.inputs or is_made_from(stored, release.snapshot(FEATURES))
    )


def _has_other_encoder(release: Release, matcher: ModelCard, settings: Settings) -> bool:
    latest = find_card(home_of(release, ENCODER))
    return bool(
        latest and latest.fingerprint != matcher.encoder and train_matcher.encoder_of(release, settings)
    )


def why_stale(folder: Location, planned: ModelCard) -> list[str]:
    """Empty for a model that is up to date."""
    if not (card := find_card(folder)):
        return ["there is none yet"]
    if not is_current(card, planned):
        return model_changes(card, planned)
    return [] if is_whole(folder, card) else [f"its {card.arrays} is missing or damaged"]


def _unless_trained(
    planned: ModelCard,
    out: Location,
    workers: int,
    settings: Settings,
    start: Location | None,
    work: Callable[[], Json],
) -> Json:
    started = time.monotonic()
    check_workers(workers, settings)
    if not start:
        check_installed(settings.model)
    out.check_is_no_file("--out")
    if start == out:
        raise InputError(
            f"--from: training would replace {out}, the model that it starts from. Give another --out."
        )
    card, skipped = find_card(out), not (changes := why_stale(out, planned))
    if card and skipped:
        summary = card.summary
    else:
        if card and is_first_rank():
            announce(f"The model in {out}", changes)
            say(f"Until `atomlink clean`, `atomlink restore {out}` puts the earlier one back.")
        with out.locked("train") if is_first_rank() else nullcontext():
            summary = work()
    return {
        **stage_result("train", skipped, started),
        "model": planned.model.name,
        "path": str(out),
        **summary,
    }
