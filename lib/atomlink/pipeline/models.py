"""Train, evaluate and score."""

import hashlib
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from atomlink.arrays import Array
from atomlink.config import Settings
from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.pair_files import PairFile, read_pairs
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES, FOLD_ASSIGNMENTS, PAIRS
from atomlink.machine import cache_folder
from atomlink.matching.judge import judge_of
from atomlink.pipeline import stages
from atomlink.pipeline.pins import pin
from atomlink.pipeline.results import Summary, recall, remembered
from atomlink.storage import Location
from atomlink.training.assessment import FileTest, LakeTest
from atomlink.training.jobs import FileJob, TrainJob
from atomlink.training.launch import check_workers, is_first_rank, is_rank, launch
from atomlink.training.model_folder import (
    ModelCard,
    TableVersion,
    find_card,
    load_model,
    read_card,
    save_model,
)
from atomlink.training.staging import NodeCache
from atomlink.training.tables import Tables

if TYPE_CHECKING:
    from atomlink.matching.atoms import Atoms
    from atomlink.matching.encoder_training import Classroom
    from atomlink.matching.matcher import Matcher

    _Learn = Callable[[Classroom, Matcher | None], tuple[Matcher | None, Summary]]


def home_of(release: Release, model: str) -> Location:
    return release.location / "models" / model


def open_atoms(release: Release, settings: Settings) -> "Atoms":
    from atomlink.matching.atoms import Atoms

    snapshot = release.snapshot(ATOMS)
    return Atoms(
        snapshot, release.companion(snapshot, EDGES), NodeCache(cache_folder(settings.workers.cache_dir))
    )


def concept_folds(release: Release, atoms: "Atoms", seed: int) -> Array:
    """Each CUI's fold: the inherited one if there is one, as in the pairs table."""
    from atomlink.pairs.hashing import hashed_folds

    pairs = release.find(PAIRS)
    if pairs is None or "heritage" not in pairs.manifest.counts:
        return hashed_folds(atoms.cui.dictionary, seed).astype(np.int8)
    stored = release.companion(release.derived(PAIRS, atoms.snapshot), FOLD_ASSIGNMENTS).read(["cui", "fold"])
    return stored["fold"].take(pc.index_in(atoms.cui.dictionary, stored["cui"])).to_numpy()


def train(
    release: Release, out: Location | None, workers: int, settings: Settings, start: Location | None = None
) -> Summary:
    out = out or home_of(release, settings.model.name)
    if settings.model.name == "matcher":
        from atomlink.matching import from_release

        atoms = open_atoms(release, settings)
        folds, version = concept_folds(release, atoms, settings.seed), atoms.snapshot.version
        tables = {ATOMS.name: TableVersion(version=version, fingerprint=atoms.snapshot.fingerprint)}
        known = {"release": release.name, "tables": tables, "folds": digest_of(folds)}
        card = matcher_card(settings, {"atoms": atoms.snapshot.fingerprint}, start, **known)
        work = partial(
            _train_matcher,
            lambda room, _: from_release.learn(atoms, folds, room),
            card,
            out,
            workers,
            settings,
            start,
        )
    else:
        job = TrainJob.plan(release, settings, out, start)
        if start and _may_have_seen(read_card(start), job, release, settings):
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


def matcher_card(
    settings: Settings, inputs: dict[str, str], start: Location | None, **known: object
) -> ModelCard:
    inputs = inputs | {"matcher": settings.matcher.model_dump_json()}
    return ModelCard.plan(
        settings.changed("model", name="matcher"), inputs, read_card(start) if start else None, **known
    )


def evaluate(model: Location, release: Release, workers: int, settings: Settings, ratio: int = 0) -> Summary:
    """Figures, curves and examples. If it can, on the table versions that the model was trained on."""
    card = read_card(model)
    tables = Tables.trained_on(release, card)
    if tables is None:
        tables = Tables.current(release, card.model)
        if card.model.reads_words and tables.tokenizer != card.tokenizer:
            raise InputError(
                f"The model reads {card.tokenizer} tokens, but {release.name} has {tables.tokenizer} ones. "
                f"Ingest it with --set ingest.tokenizer={card.tokenizer}."
            )
        if not _is_fair(card, release, tables, settings):
            warn(
                f"The model was trained on other tables than those in {release.location}, "
                "so it may have seen some of the test concepts."
            )
    if card.start_saw_test_fold or (
        card.folds and card.started_from and "heritage" not in tables.pairs.manifest.counts
    ):
        warn("The model went on from another, which may have seen some of the test concepts.")
    ratio = min(ratio or card.train.ratio or tables.ratio, tables.ratio)
    tested = {
        "model": card.model.name,
        "release": release.name,
        "fold": card.train.fold,
        "folds_by": tables.pairs.manifest.recipe.settings["folds_by"],
    }
    inputs = {
        "model": card.arrays,
        "pairs": tables.pairs.fingerprint,
        "features": tables.features.fingerprint,
    }
    recipe = Recipe(stage="evaluate", inputs=inputs, settings={"ratio": ratio})
    file = release.location / "results" / f"evaluate-{card.fingerprint}-{ratio}.json"
    # horovodrun's ranks must all work or all rest, so they never consult the file.
    result = (not is_rank() and recall(file, recipe)) or launch(
        LakeTest(model, judge_of, tables, ratio), workers, settings
    )
    if is_first_rank():
        with suppress(OSError):  # Reading a lake needs no right to write it.
            remembered(file, recipe, lambda: result)
    return result | {"figures": tested | result["figures"], "atoms_version": tables.atoms.version}


def evaluate_on_file(model: Location, file: Location, workers: int, settings: Settings) -> Summary:
    card = read_card(model)
    pairs = _read_for(card, file, labelled=True)
    if not pairs.labels:
        raise InputError(f"{file} has a header but no pairs.")
    return {"model": card.model.name, "file": str(file)} | launch(
        FileTest(model, judge_of, pairs), workers, settings
    )


def score(model: Location, file: Location) -> list[tuple[str, str, float]]:
    pairs = _read_for(read_card(model), file, labelled=False)
    scores = scores_of(model, pairs).tolist()
    return [
        (left.text, right.text, value)
        for left, right, value in zip(pairs.left, pairs.right, scores, strict=True)
    ]


def scores_of(model: Location, pairs: PairFile) -> Array:
    stored, (terms, left, right) = load_model(model), pairs.numbered()
    return judge_of(stored).of_terms(terms)(left, right) if terms else np.zeros(0)


def _read_for(card: ModelCard, file: Location, labelled: bool) -> PairFile:
    read = read_pairs(file, labelled)
    if card.model.context and not read.has_context:
        warn(
            f"This model uses context, and {file.name} has no columns such as left_synonyms. "
            "It will judge by names alone, which an lstm model does better."
        )
    return read


def _is_fair(card: ModelCard, release: Release, tables: Tables, settings: Settings) -> bool:
    """Whether the test fold is known to be new to a model that was not trained on these pairs."""
    if card.folds:
        made = tables.pairs.manifest.recipe.settings
        same_atoms = card.tables[ATOMS.name].fingerprint == tables.atoms.fingerprint
        return (
            same_atoms
            and made["folds_by"] == "concept"
            and card.folds == digest_of(concept_folds(release, open_atoms(release, settings), made["seed"]))
        )
    heritage, pairs = tables.pairs.manifest.counts.get("heritage"), card.tables.get(PAIRS.name)
    return bool(
        heritage
        and pairs
        and pairs.fingerprint in heritage["line"]
        and card.train.fold == heritage["test_fold"]
    )


def _may_have_seen(start: ModelCard, job: TrainJob, release: Release, settings: Settings) -> bool:
    """Whether a job's test fold could be known to the model that it starts from."""
    pairs = start.tables.get(PAIRS.name)
    is_in_line = (pairs and pairs.fingerprint == job.tables.pairs.fingerprint) or _is_fair(
        start, release, job.tables, settings
    )
    return start.start_saw_test_fold or start.train.fold != job.card.train.fold or not is_in_line


def digest_of(folds: Array) -> str:
    return hashlib.sha256(folds.astype(np.int8).tobytes()).hexdigest()[:16]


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
    if out.is_file():
        raise InputError(f"--out: {out} is a file, not a folder.")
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
    return (
        stages.summary_of("train", is_current, started)
        | {"model": planned.model.name, "path": str(out)}
        | summary
    )


def _train_matcher(
    learn: "_Learn", card: ModelCard, out: Location, workers: int, settings: Settings, start: Location | None
) -> Summary:
    from atomlink.matching.encoder_training import Classroom
    from atomlink.matching.matcher import Matcher

    earlier, drafts = (
        Matcher.load(load_model(start)) if start else None,
        out / "checkpoints" / card.fingerprint,
    )
    matcher, summary = learn(
        Classroom(card, drafts, settings, workers, earlier.knowledge if earlier else None), earlier
    )
    if matcher:
        threshold = summary.pop("threshold", 0.5)
        save_model(out, matcher.stored(card.model_copy(update={"summary": summary, "threshold": threshold})))
        for encoder in drafts.children()[-1:]:
            for log in ("metrics.jsonl", "tensorboard/events.out.tfevents.atomlink"):
                (out / log).write((encoder / log).read())
        drafts.delete()
        if not drafts.parent.children():
            drafts.parent.delete()
    return summary
