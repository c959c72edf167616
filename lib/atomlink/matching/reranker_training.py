"""Train the trees and the calibration on episodes: rehearsals of a match whose answers are known."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from atomlink.arrays import Array
from atomlink.console import warn
from atomlink.matching.calibration import Calibration, shares
from atomlink.matching.candidates import Index
from atomlink.matching.catalog import NONE, Catalog
from atomlink.matching.comparison import compare
from atomlink.matching.context import Shortlist, context_features
from atomlink.matching.knowledge import Knowledge
from atomlink.matching.matcher import Matcher, Proposals, Ranking
from atomlink.matching.trees import CONTEXT, NAMES, Trees

_FEW_MATCHES = 30
_CROSS_FITS = 3


class Role(IntEnum):
    ABSENT = 0
    BYSTANDER = 1  # takes part as a neighbour and a competitor, but its answer is not used
    RERANK = 2
    CALIBRATE = 3


@dataclass(frozen=True)
class Episode:
    knowledge: Knowledge  # learned without the concepts that re-rank or calibrate here
    queries: Catalog
    targets: Catalog
    index: Index
    # For each query:
    role: Array
    truth: Array  # its concept, or NONE
    identity: Array  # the same for its synonyms in other episodes
    teaches_context: bool = True
    withheld: Array | None = None  # the concepts that trees may not learn from, even as wrong candidates


@dataclass(frozen=True)
class _Rehearsal:
    """What is kept of an episode, whose catalogs may be large."""

    shortlist: Shortlist
    features: Array
    # For each candidate:
    label: Array
    role: Array
    part: Array
    # For each query that calibrates:
    calibrating: Array
    truth: Array
    teaches_context: bool


def train_reranker(episodes: Iterable[Episode], knowledge: Knowledge, candidates: int, seed: int) -> Matcher:
    rehearsals = [rehearsal for episode in episodes if (rehearsal := _rehearse(episode, candidates))]
    teach = [rehearsal.role == Role.RERANK for rehearsal in rehearsals]

    def taught(columns: Iterable[Array]) -> Array:
        return np.concatenate([column[rows] for column, rows in zip(columns, teach, strict=True)])

    if not rehearsals:
        return Matcher(knowledge, Trees(NAMES), Trees(CONTEXT), Calibration.unfitted())
    features, labels, part = (
        taught(getattr(r, name) for r in rehearsals) for name in ("features", "label", "part")
    )
    if labels.sum() < _FEW_MATCHES:
        warn(
            f"The matcher had only {labels.sum()} matches to learn from. "
            "It will find little beyond equal names, "
            "and its confidences are rough."
        )
        return Matcher(knowledge, Trees(NAMES), Trees(CONTEXT), Calibration.unfitted())
    name_trees = Trees(NAMES).fit(features, labels, seed)
    logits = [name_trees.logits(rehearsal.features) for rehearsal in rehearsals]
    # The second stage must see logits as it will in use: from trees that did not know the answer.
    for held in range(_CROSS_FITS):
        blind = Trees(NAMES).fit(features[part != held], labels[part != held], seed)
        for rehearsal, own, rows in zip(rehearsals, logits, teach, strict=True):
            rows = rows & (rehearsal.part == held)
            own[rows] = blind.logits(rehearsal.features[rows])
    contexts = [context_features(r.shortlist, own) for r, own in zip(rehearsals, logits, strict=True)]
    teach = [rows & rehearsal.teaches_context for rehearsal, rows in zip(rehearsals, teach, strict=True)]
    context_trees, labels = Trees(CONTEXT), taught(r.label for r in rehearsals)
    if labels.sum() >= _FEW_MATCHES:
        # Many vocabularies come as flat lists, where no agreement of parents must not count against a match.
        flat = (context_features(r.shortlist.flat(), own) for r, own in zip(rehearsals, logits, strict=True))
        context_trees = context_trees.fit(
            np.vstack([taught(contexts), taught(flat)]), np.tile(labels, 2), seed
        )
    outcomes = [
        _outcomes(r, context_trees.logits(context)) for r, context in zip(rehearsals, contexts, strict=True)
    ]
    calibration = Calibration.fit(*map(np.concatenate, zip(*outcomes, strict=True)))
    return Matcher(knowledge, name_trees, context_trees, calibration)


def _rehearse(episode: Episode, limit: int) -> _Rehearsal | None:
    queries, targets = episode.queries, episode.targets
    chunks = [
        (query, concept, compare(episode.knowledge, queries, targets, query, concept).features)
        for query, concept in episode.index.candidates(queries, np.flatnonzero(episode.role), targets, limit)
    ]
    if not chunks:
        return None
    query, concept, features = map(np.concatenate, zip(*chunks, strict=True))
    calibrating = np.flatnonzero(episode.role == Role.CALIBRATE)
    return _Rehearsal(
        Shortlist.of(queries, targets, query, concept),
        features,
        episode.truth[query] == concept,
        episode.role[query] * (episode.withheld is None or ~episode.withheld[concept]),
        episode.identity[query] % _CROSS_FITS,
        calibrating,
        episode.truth[calibrating],
        episode.teaches_context,
    )


def _outcomes(rehearsal: _Rehearsal, logits: Array) -> tuple[Array, Array, Array]:
    query, concept, rows = rehearsal.shortlist.query, rehearsal.shortlist.concept, rehearsal.calibrating
    count = max(query.max(), rows.max(initial=0)) + 1
    decided, chance = Ranking(
        Proposals(query, concept, logits, query, concept), *shares(query, logits, count)
    ).decisions()
    return chance[rows], decided[rows] != NONE, decided[rows] == rehearsal.truth
