"""Train the trees and the calibration on holdout tasks: matches whose answers are known."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from atomlink.config import Settings
from atomlink.console import warn
from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.features.concept_features import compare
from atomlink.matching.features.context_features import Shortlist, context_features
from atomlink.matching.features.word_model import WordModel
from atomlink.matching.index.index import Index
from atomlink.matching.matcher import CONTEXT, NAMES, Matcher
from atomlink.matching.ranker import Proposals, Ranker, Ranking
from atomlink.models.trees import Trees, shares
from atomlink.numeric.arrays import Array

_FEW_MATCHES = 30
_CROSS_FITS = 3


class Role(IntEnum):
    ABSENT = 0
    BYSTANDER = 1  # takes part as a neighbour and a competitor, but its answer is not used
    RERANK = 2


@dataclass(frozen=True)
class HoldoutTask:
    word_model: WordModel  # learned without the concepts that re-rank here
    queries: Catalog
    targets: Catalog
    index: Index
    # For each query:
    role: Array
    truth: Array  # its concept, or NONE
    identity: Array  # the same for its synonyms in other tasks
    trains_context: bool = True
    withheld: Array | None = None  # the concepts that trees may not learn from, even as wrong candidates


@dataclass(frozen=True)
class _TaskCandidates:
    """What is kept of a task, whose catalogs may be large."""

    shortlist: Shortlist
    features: Array
    # For each candidate:
    general: Array
    label: Array
    role: Array
    part: Array  # of the cross-fitting
    # For each query whose answer is used:
    judged: Array
    truth: Array
    trains_context: bool


def train_reranker(
    tasks: Iterable[HoldoutTask], word_model: WordModel, settings: Settings, calibrates: bool = False
) -> Matcher:
    ranker, seed = Ranker.of(settings), settings.seed
    retrieved = [found for task in tasks if (found := _retrieve(task, ranker, settings.matcher.candidates))]
    is_trained_on = [found.role == Role.RERANK for found in retrieved]

    def training_rows(columns: Iterable[Array]) -> Array:
        return np.concatenate([column[rows] for column, rows in zip(columns, is_trained_on, strict=True)])

    if not retrieved:
        return Matcher(word_model)
    features, labels, part = (
        training_rows(getattr(r, name) for r in retrieved) for name in ("features", "label", "part")
    )
    if labels.sum() < _FEW_MATCHES:
        warn(
            f"The matcher had only {labels.sum()} matches to learn from. "
            "It will find little beyond equal names, "
            "and its confidences are rough."
        )
        return Matcher(word_model)
    name_trees = Trees(NAMES).fit(features, labels, seed)
    logits = [name_trees.logits(found.features) for found in retrieved]
    # The second stage must see logits as it will in use: from trees that did not know the answer.
    for held in range(_CROSS_FITS):
        out_of_fold = Trees(NAMES).fit(features[part != held], labels[part != held], seed)
        for found, own, rows in zip(retrieved, logits, is_trained_on, strict=True):
            rows = rows & (found.part == held)
            own[rows] = out_of_fold.logits(found.features[rows])
    contexts = [
        context_features(r.shortlist, own, r.general) for r, own in zip(retrieved, logits, strict=True)
    ]
    is_trained_on = [
        rows & found.trains_context for found, rows in zip(retrieved, is_trained_on, strict=True)
    ]
    labels, part = (training_rows(getattr(r, name) for r in retrieved) for name in ("label", "part"))
    # Many vocabularies come as flat lists, where no agreement of parents must not count against a match.
    flat = (
        context_features(r.shortlist.flat(), own, r.general) for r, own in zip(retrieved, logits, strict=True)
    )
    features = np.stack([training_rows(contexts), training_rows(flat)])

    def fit_context(rows: Array) -> Trees:
        if labels.sum() < _FEW_MATCHES:
            return Trees(CONTEXT)
        return Trees(CONTEXT).fit(np.concatenate(features[:, rows]), np.tile(labels[rows], 2), seed)

    calibration = Calibration.unfitted()
    if calibrates:
        others = [fit_context(part != held) for held in range(_CROSS_FITS)]
        outcomes = [
            _outcomes(r, np.choose(r.part, [trees.logits(context) for trees in others]))
            for r, context in zip(retrieved, contexts, strict=True)
        ]
        calibration = Calibration.fit(*map(np.concatenate, zip(*outcomes, strict=True)))
    return Matcher(word_model, name_trees, fit_context(np.ones(len(labels), bool)), calibration)


def _retrieve(task: HoldoutTask, ranker: Ranker, limit: int) -> _TaskCandidates | None:
    queries, targets = task.queries, task.targets
    chunks = [
        (query, concept, general, compare(task.word_model, queries, targets, query, concept).features)
        for (query, concept, *_), general in ranker.shortlists(
            queries, np.flatnonzero(task.role), targets, task.index, limit
        )
    ]
    if not chunks:
        return None
    query, concept, general, features = map(np.concatenate, zip(*chunks, strict=True))
    judged = np.flatnonzero(task.role == Role.RERANK)
    return _TaskCandidates(
        Shortlist.of(queries, targets, query, concept),
        features,
        general,
        task.truth[query] == concept,
        task.role[query] * (task.withheld is None or ~task.withheld[concept]),
        task.identity[query] % _CROSS_FITS,
        judged,
        task.truth[judged],
        task.trains_context,
    )


def _outcomes(found: _TaskCandidates, logits: Array) -> tuple[Array, Array, Array]:
    query, concept, rows = found.shortlist.query, found.shortlist.concept, found.judged
    count = max(query.max(), rows.max(initial=0)) + 1
    decided, probability = Ranking(
        Proposals(query, concept, logits, logits, query, concept), *shares(query, logits, count)
    ).choices()
    return probability[rows], decided[rows] != NONE, decided[rows] == found.truth
