"""Train a model, on a release or on a file's pairs, unless it is up to date."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from atomlink.config import Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.pair_files import PairFile
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.pipeline import stages
from atomlink.pipeline.fairness import concept_folds, digest_of, may_have_seen
from atomlink.pipeline.pins import pin
from atomlink.pipeline.results import Summary
from atomlink.storage import Location
from atomlink.training.checkpoints import Checkpoints
from atomlink.training.jobs import FileJob, TrainJob
from atomlink.training.launch import check_workers, is_first_rank, launch
from atomlink.training.model_folder import (
    LOGS,
    ModelCard,
    TableVersion,
    find_card,
    load_model,
    read_card,
    save_model,
)

if TYPE_CHECKING:
    from atomlink.matching.encoder_training import Classroom
    from atomlink.matching.matcher import Matcher

    _Learn = Callable[[Classroom, Matcher | None], tuple[Matcher | None, Summary]]


def home_of(release: Release, model: str) -> Location:
    return release.location / "models" / model


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None = None
) -> Summary:
    out = out or home_of(release, settings.model.name)
    if settings.model.name == "matcher":
        card, learn = _plan_matcher(release, settings, start)
        work = partial(_train_matcher, learn, card, out, workers, settings, start)
    else:
        job = TrainJob.plan(release, settings, out, start)
        if start and may_have_seen(read_card(start), settings.train.fold, release, job.tables):
            job = replace(job, card=job.card.model_copy(update={"start_saw_test_fold": True}))
        card, work = job.card, partial(launch, job, workers, settings)

    def pinned() -> Summary:
        if is_first_rank():
            pin(release, out, card)
        return work()

    return {"release": release.name} | _unless_trained(card, out, workers, settings, start, pinned)


def train_on_pairs(
    pairs: PairFile, out: Location, workers: int, settings: Settings, start: Location | None = None
) -> Summary:
    if min(pairs.labels.count(label) for label in (0, 1)) < 2:
        raise InputError("--pairs: training needs at least two synonyms and two other pairs.")
    if settings.model.name == "matcher":
        from atomlink.matching import from_pairs

        card = matcher_card(settings, {"pairs": pairs.fingerprint}, start)
        work = partial(_train_matcher, partial(from_pairs.learn, pairs), card, out, workers, settings, start)
    else:
        job = FileJob.plan(pairs, settings, out, start, stages.vectors_file(settings))
        card, work = job.card, partial(launch, job, workers, settings)
    return _unless_trained(card, out, workers, settings, start, work)


def matcher_of(release: Release, workers: int, settings: Settings) -> Location:
    """The release's matcher, trained first if there is none or if its atoms have changed."""
    home = home_of(release, "matcher")
    pinned = card.tables.get(ATOMS.name) if (card := find_card(home)) else None
    if card is None or (pinned and pinned.fingerprint != release.snapshot(ATOMS).fingerprint):
        say(f"Release {release.name} has no matcher for its current atoms, so one is trained first.")
        train(release, home, workers, settings.changed("model", name="matcher"))
    return home


def matcher_card(
    settings: Settings, inputs: dict[str, str], start: Location | None, **known: object
) -> ModelCard:
    inputs = inputs | {"matcher": settings.matcher.model_dump_json()}
    earlier = read_card(start) if start else None
    return ModelCard.plan(settings.changed("model", name="matcher"), inputs, earlier, **known)


def _unless_trained(
    planned: ModelCard,
    out: Location,
    workers: int,
    settings: Settings,
    start: Location | None,
    work: Callable[[], Summary],
) -> Summary:
    started = time.monotonic()
    check_workers(workers, settings)
    out.check_is_no_file("--out")
    if start == out:
        raise InputError(
            f"--from: training would replace {out}, the model that it starts from. Give another --out."
        )
    card = find_card(out)
    is_current = card is not None and card.fingerprint == planned.fingerprint
    if card and is_current:
        summary = card.summary
    else:
        with out.locked("train") if is_first_rank() else nullcontext():
            summary = work()
    place = {"model": planned.model.name, "path": str(out)}
    return stages.summary_of("train", is_current, started) | place | summary


def _plan_matcher(release: Release, settings: Settings, start: Location | None) -> tuple[ModelCard, "_Learn"]:
    from atomlink.matching import from_release
    from atomlink.matching.atoms import Atoms

    atoms = Atoms.of(release, settings.workers)
    stored, folds = atoms.snapshot, concept_folds(release, atoms.snapshot, settings.seed)
    card = matcher_card(
        settings,
        {ATOMS.name: stored.fingerprint},
        start,
        release=release.name,
        tables={ATOMS.name: TableVersion(version=stored.version, fingerprint=stored.fingerprint)},
        folds=digest_of(folds),
    )
    return card, lambda classroom, _: from_release.learn(atoms, folds, classroom)


def _train_matcher(
    learn: "_Learn", card: ModelCard, out: Location, workers: int, settings: Settings, start: Location | None
) -> Summary:
    from atomlink.matching.encoder_training import Classroom
    from atomlink.matching.matcher import Matcher

    earlier, drafts = Matcher.load(load_model(start)) if start else None, Checkpoints(out, card.fingerprint)
    classroom = Classroom(card, drafts.folder, settings, workers, earlier.knowledge if earlier else None)
    matcher, summary = learn(classroom, earlier)
    if matcher:
        threshold = summary.pop("threshold", 0.5)
        save_model(out, matcher.stored(card.model_copy(update={"summary": summary, "threshold": threshold})))
        for final_encoder in drafts.folder.children()[-1:]:
            for log in LOGS:
                (out / log).write((final_encoder / log).read())
        drafts.clear()
    return summary
