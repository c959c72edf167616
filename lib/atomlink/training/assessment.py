"""Run a stored model on test pairs, beside the baselines. Ranks share the pairs between them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from atomlink.arrays import Array
from atomlink.config import WorkerSettings
from atomlink.console import progress
from atomlink.errors import InputError
from atomlink.evaluation.baselines import Baselines, LabelledPairs
from atomlink.evaluation.scoreboard import MODEL, Scoreboard, figures
from atomlink.evaluation.slices import ALL, Origins, slices
from atomlink.formats.pair_files import PairFile
from atomlink.lake.release import read_words
from atomlink.machine import cache_folder
from atomlink.models.inputs import Features
from atomlink.models.siamese import build_encoder
from atomlink.storage import Location
from atomlink.text import TOKENIZERS, jaccard
from atomlink.training.jobs import Tables
from atomlink.training.model_folder import StoredModel, load_model
from atomlink.training.ranks import Ranks
from atomlink.training.scorer import Scorer
from atomlink.training.staging import NodeCache
from atomlink.training.stream import Folds, Split
from atomlink.training.terms import encode_terms
from atomlink.training.watchdog import beat

_TUNING_PAIRS = 2_000_000  # Ample for choosing one threshold.
_Score = Callable[[Array, Array], Array]


def score_file(model: StoredModel, pairs: PairFile) -> Array:
    encoded = encode_terms(pairs, model.card)
    return _scoring(model, encoded.features, encoded.words)(encoded.left, encoded.right)


def on_lake(folder: Location, tables: Tables, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
    """The test fold. Baselines are tuned where the model's threshold was, or else on training pairs."""
    model = load_model(folder)
    folds, ratio = Folds.of(model.card.train), min(model.card.train.ratio, tables.ratio)
    test = Split(tables.pairs, folds.test, ratio)
    if not (test.positives and test.negatives):
        raise InputError(
            f"The test fold of {tables.pairs.location} lacks positives or negatives. Is the release tiny?"
        )
    tuning = Split(tables.pairs, folds.validation or folds.train, ratio)
    cache = NodeCache(cache_folder(workers.cache_dir))
    features, (names, origins) = cache.features(tables.features, model.card.model), cache.names(tables.atoms)
    baselines, words = Baselines(names), read_words(tables.vocabulary)
    with progress("evaluate", ranks.rank == 0) as bar:
        tuned = Scoreboard()
        for pairs in tuning.share(ranks.rank, ranks.size, _TUNING_PAIRS):
            tuned.add(baselines.scores(pairs), pairs.label, {ALL: np.ones(len(pairs.label), bool)})
            beat()
        thresholds = Scoreboard.merged(ranks.gather(tuned)).baseline_thresholds() | {
            MODEL: model.card.threshold
        }
        score, board, done = _scoring(model, features, words), Scoreboard(), 0
        for pairs in test.share(ranks.rank, ranks.size):
            _judge(board, pairs, score, baselines, origins)
            done += len(pairs.label)
            bar.update(done * ranks.size, len(test))
        return figures([(Scoreboard.merged(ranks.gather(board)), thresholds)])


def on_file(folder: Location, pairs: PairFile, ranks: Ranks) -> dict[str, Any]:
    """Every row. A baseline judges each half of them at the threshold tuned on the other half."""
    model = load_model(folder)
    encoded = encode_terms(pairs, model.card)
    tokens = [TOKENIZERS[model.card.tokenizer](term.text) for term in encoded.terms]
    baselines = Baselines(pa.array([term.text for term in encoded.terms]))
    labels = np.array(pairs.labels)
    shuffled = np.random.default_rng(model.card.seed).permutation(len(labels))
    by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
    halves = []
    score = _scoring(model, encoded.features, encoded.words)
    for half in (by_label[::2], by_label[1::2]):
        board = Scoreboard()
        if len(rows := half[ranks.rank :: ranks.size]):
            left, right = encoded.left[rows], encoded.right[rows]
            overlap = np.array([jaccard(tokens[a], tokens[b]) for a, b in zip(left, right, strict=True)])
            _judge(board, LabelledPairs(left, right, labels[rows], overlap), score, baselines, None)
        halves.append(Scoreboard.merged(ranks.gather(board)))
    thresholds = [half.baseline_thresholds() | {MODEL: model.card.threshold} for half in reversed(halves)]
    return figures(list(zip(halves, thresholds, strict=True)))


def _scoring(model: StoredModel, features: Features, words: list[str]) -> _Score:
    encoder = build_encoder(model.card.model, model.vectors.shape[1])
    encoder.load(model.weights)
    scorer, vectors = Scorer(encoder, features), model.vectors_for(words)
    return lambda left, right: scorer.scores(left, right, vectors)


def _judge(
    board: Scoreboard, pairs: LabelledPairs, score: _Score, baselines: Baselines, origins: Origins | None
) -> None:
    scores = {MODEL: score(pairs.left, pairs.right)} | baselines.scores(pairs)
    board.add(scores, pairs.label, slices(pairs, scores["equal_strings"], origins))
