"""Train a model, on a release or on a file's pairs, unless it is up to date."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from atomlink.commands import data_stages
from atomlink.commands.pins import pin
from atomlink.config import Settings
from atomlink.console import say
from atomlink.distributed.launch import check_workers, launch
from atomlink.distributed.ranks import is_first_rank
from atomlink.errors import InputError
from atomlink.folds import concept_folds, digest_of
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.lake.lineage import is_current
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import LOGS, ModelCard, find_card, read_card
from atomlink.models.registry import MATCHER, model_of
from atomlink.results import Json, stage_result
from atomlink.storage import Location
from atomlink.training.checkpoints import Checkpoints
from atomlink.training.training_jobs import FileJob, LakeJob

if TYPE_CHECKING:
    from atomlink.matching.matcher import Matcher
    from atomlink.matching.training.encoder_training import EncoderTrainer

    _Learn = Callable[[EncoderTrainer, Matcher | None], tuple[Matcher | None, Json]]


def home_of(release: Release, model: str) -> Location:
    return release.location / "models" / model


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None = None
) -> Json:
    out = out or home_of(release, settings.model.name)
    if model_of(settings.model).reranks:
        card, learn = _plan_matcher(release, settings, start)
        work = partial(_train_matcher, learn, card, out, workers, settings, start)
    else:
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
    if min(pairs.labels.count(label) for label in (0, 1)) < 2:
        raise InputError("--pairs: training needs at least two synonyms and two other pairs.")
    if model_of(settings.model).reranks:
        from atomlink.matching.training import from_pairs

        card = matcher_card(settings, {"pairs": pairs.fingerprint}, start)
        work = partial(_train_matcher, partial(from_pairs.learn, pairs), card, out, workers, settings, start)
    else:
        job = FileJob.plan(pairs, settings, out, start, data_stages.vectors_file(settings))
        card, work = job.card, partial(launch, job, workers, settings)
    return _unless_trained(card, out, workers, settings, start, work)


def matcher_of(release: Release, workers: int, settings: Settings) -> Location:
    """The release's matcher, trained first if there is none or if its atoms have changed."""
    home = home_of(release, MATCHER)
    pinned = card.tables.get(ATOMS.name) if (card := find_card(home)) else None
    if card is None or (pinned and not is_current(pinned, release.snapshot(ATOMS))):
        say(f"Release {release.name} has no matcher for its current atoms, so one is trained first.")
        train(release, home, workers, settings.changed("model", name=MATCHER))
    return home


def matcher_card(
    settings: Settings, inputs: dict[str, str], start: Location | None, **known: object
) -> ModelCard:
    inputs = inputs | {"matcher": settings.matcher.model_dump_json()}
    earlier = read_card(start) if start else None
    return ModelCard.plan(settings.changed("model", name=MATCHER), inputs, earlier, **known)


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
    out.check_is_no_file("--out")
    if start == out:
        raise InputError(
            f"--from: training would replace {out}, the model that it starts from. Give another --out."
        )
    skipped = is_current(card := find_card(out), planned)
    if card and skipped:
        summary = card.summary
    else:
        with out.locked("train") if is_first_rank() else nullcontext():
            summary = work()
    return {
        **stage_result("train", skipped, started),
        "model": planned.model.name,
        "path": str(out),
        **summary,
    }


def _plan_matcher(release: Release, settings: Settings, start: Location | None) -> tuple[ModelCard, "_Learn"]:
    from atomlink.matching.data.release_view import ReleaseView
    from atomlink.matching.training import from_release

    atoms = ReleaseView.of(release, settings.workers)
    stored, folds = atoms.snapshot, concept_folds(release, atoms.snapshot, settings.seed)
    card = matcher_card(
        settings,
        {ATOMS.name: stored.fingerprint},
        start,
        release=release.name,
        tables={ATOMS.name: stored.pin},
        folds=digest_of(folds),
    )
    return card, lambda trainer, _: from_release.learn(atoms, folds, trainer)


def _train_matcher(
    learn: "_Learn", card: ModelCard, out: Location, workers: int, settings: Settings, start: Location | None
) -> Json:
    from atomlink.matching.matcher_store import load_matcher, save_matcher
    from atomlink.matching.training.encoder_training import EncoderTrainer

    earlier, drafts = load_matcher(start) if start else None, Checkpoints(out, card.fingerprint)
    trainer = EncoderTrainer(card, drafts.folder, settings, workers, earlier.word_model if earlier else None)
    matcher, summary = learn(trainer, earlier)
    if matcher:
        threshold = summary.pop("threshold", 0.5)
        save_matcher(out, matcher, card.model_copy(update={"summary": summary, "threshold": threshold}))
        for final_encoder in drafts.folder.children()[-1:]:
            for log in LOGS:
                (out / log).write((final_encoder / log).read())
        drafts.clear()
    return summary
