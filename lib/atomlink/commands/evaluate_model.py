"""Evaluate a stored model, and score pairs with it."""

from contextlib import suppress
from typing import Any

import numpy as np

from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import is_first_rank, is_rank
from atomlink.errors import InputError
from atomlink.folds import may_have_seen
from atomlink.formats.tabular.pair_files import PairFile, read_pairs
from atomlink.lake.lineage import recall, remember
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.matching.matcher_scorer import scorer_of
from atomlink.model_store import ModelCard, read_card
from atomlink.numeric.arrays import Array
from atomlink.results import Evaluation, Json
from atomlink.scoring.evaluation_jobs import FileEvaluation, LakeEvaluation
from atomlink.storage import Location

RESULT_LAYOUT = 4  # Raising it makes stored evaluations and reports stale.


def evaluate(
    model: Location,
    release: Release,
    workers: int,
    settings: Settings,
    ratio: int = 0,
    beside: Location | None = None,
) -> Evaluation:
    """Figures, curves and examples.

    If it can, on the pairs that go with the model's training, or with that of the model it stands `beside`.
    """
    card, lead = read_card(model), read_card(beside or model)
    tables = PinnedTables.trained_on(release, lead) or PinnedTables.current(release, card.kind)
    if tables.vocabulary and tables.tokenizer != card.tokenizer:
        raise InputError(
            f"The model reads {card.tokenizer} tokens, but {release.name} has {tables.tokenizer} ones. "
            f"Ingest it with --set ingest.tokenizer={card.tokenizer}."
        )
    is_doubtful = may_have_seen(card, card.train.fold, release, tables.atoms, tables.pairs)
    if is_doubtful and tables.folds:  # Under folds by pair that goes without saying.
        warn(
            f"The model, or one that it went on from, was trained on other folds than those in "
            f"{release.location}, so it may have seen some of the test concepts."
        )
    ratio = min(ratio or lead.train.ratio or tables.ratio, tables.ratio)
    file, recipe = _stored_as(card, tables, ratio, release, settings)
    # horovodrun's ranks must all work or all rest, so they never consult the file.
    if is_rank() or (result := recall(file, recipe, Evaluation)) is None:
        result = launch(
            LakeEvaluation(model, scorer_of, tables, ratio, settings.evaluate.max_pairs), workers, settings
        )
        if is_first_rank():
            with suppress(OSError):  # Reading a lake needs no right to write it.
                remember(file, recipe, result)
    tested = {
        "model": card.model.name,
        "release": release.name,
        "fold": card.train.fold,
        "folds_by": tables.pairs.manifest.recipe.settings["folds_by"],
        "may_have_seen_test_concepts": is_doubtful,
    }
    return {**result, "figures": tested | result["figures"], "atoms_version": tables.atoms.version}


def is_evaluated(model: Location, release: Release, settings: Settings) -> bool:
    if not (tables := PinnedTables.trained_on(release, card := read_card(model))):
        return False
    return (
        recall(*_stored_as(card, tables, card.train.ratio or tables.ratio, release, settings), dict)
        is not None
    )


def _stored_as(
    card: ModelCard, tables: PinnedTables, ratio: int, release: Release, settings: Settings
) -> tuple[Location, Recipe]:
    inputs = {
        "model": card.arrays,
        "pairs": tables.pairs.fingerprint,
        "features": tables.features.fingerprint,
    }
    chosen = {"ratio": ratio, "layout": RESULT_LAYOUT} | settings.evaluate.model_dump()
    file = release.location / "results" / f"evaluate-{card.fingerprint}-{ratio}.json"
    return file, Recipe(stage="evaluate", inputs=inputs, settings=chosen)


def evaluate_on_file(model: Location, file: Location, workers: int, settings: Settings) -> Json:
    card = read_card(model)
    pairs = _read_for(card, file, labelled=True)
    if not pairs.labels:
        raise InputError(f"{file} has a header but no pairs.")
    figures = launch(FileEvaluation(model, scorer_of, pairs), workers, settings)
    return {"model": card.model.name, "file": str(file)} | figures


def score(model: Location, file: Location, verdict: bool) -> list[tuple[Any, ...]]:
    card = read_card(model)
    pairs = _read_for(card, file, labelled=False)
    say(f"This model takes a pair for synonyms from a score of {card.threshold:.6f}.")
    rows = zip(pairs.left, pairs.right, scores_of(model, pairs, looks_up=True).tolist(), strict=True)
    return [(a.text, b.text, value, *[value >= card.threshold] * verdict) for a, b, value in rows]


def scores_of(model: Location, pairs: PairFile, looks_up: bool = False) -> Array:
    terms, left, right = pairs.numbered()
    return scorer_of(model, looks_up).of_terms(terms)(left, right) if terms else np.zeros(0)


def _read_for(card: ModelCard, file: Location, labelled: bool) -> PairFile:
    read = read_pairs(file, labelled)
    if card.model.context and card.kind.reads == "words" and not read.has_context:
        warn(
            f"This model uses context, and {file.name} has no columns such as left_synonyms. "
            "It will judge by names alone, which the default model does better."
        )
    return read
