"""Train the matcher on two ontologies, with no reference.

Their anchors supply the answers. In a rehearsal some anchors lose the names that they share, and must
be found by other names and by their neighbours; others lose their match, and must stay unmatched.
Each half of the classes is rehearsed with what was learned from the other half.
"""

from collections.abc import Iterator

import numpy as np

from atomlink.arrays import Array
from atomlink.matching.anchors import with_names_of
from atomlink.matching.candidates import Index
from atomlink.matching.catalog import NONE, Catalog
from atomlink.matching.encoder_training import Classroom
from atomlink.matching.from_release import own_synonyms
from atomlink.matching.knowledge import Knowledge, Rarities
from atomlink.matching.matcher import Matcher
from atomlink.matching.mining import LabelledNames, mine
from atomlink.matching.names import Names
from atomlink.matching.reranker_training import Episode, Role, train_reranker

_HALVES = 2
_REHEARSED_QUERIES, _MAX_ROUNDS = 12_000, 4
_LOSE_NAMES, _LOSE_MATCH = 0.6, 0.3


def learn(
    queries: Catalog, targets: Catalog, anchor: Array, background: Catalog | None, classroom: Classroom
) -> Matcher:
    settings = classroom.settings
    rng, anchored = np.random.default_rng(settings.seed), np.flatnonzero(anchor != NONE)
    ours, theirs = (rng.integers(1 << 40, size=side.size) for side in (queries, targets))
    theirs[anchor[anchored]] = ours[anchored]
    sides = [(with_names_of(queries, anchored, targets, anchor[anchored]), ours), (targets, theirs)]

    def lesson(held: int) -> tuple[LabelledNames, Array]:
        parts = [mine(side, np.flatnonzero(luck % _HALVES != held)) for side, luck in sides]
        if background:
            # Its copies of the rehearsed classes would give their answers away.
            keys = np.concatenate(
                [side.names.keys[(luck % _HALVES == held)[side.concept_of]] for side, luck in sides]
            )
            free = np.setdiff1d(
                np.arange(background.size), background.concept_of[np.isin(background.names.keys, keys)]
            )
            order = np.lexsort((rng.random(len(free)), background.members.lengths[free] < 2))
            parts.append(mine(background, np.sort(free[order[: settings.matcher.max_concepts]])))
        pairs = LabelledNames.joined(parts)
        return pairs, pairs.for_encoder(settings.seed)

    rarities = Rarities.of(Names.joined([queries.names, targets.names]))
    (*blind, knowledge), _ = classroom.learn([lesson(held) for held in range(_HALVES + 1)], rarities)

    def episodes() -> Iterator[Episode]:
        for held, own in enumerate(blind):
            index = Index.of(targets.names, own.subwords)
            role = np.where((ours % _HALVES == held) & (anchor != NONE), Role.RERANK, Role.BYSTANDER)
            for _ in range(np.clip(_REHEARSED_QUERIES // queries.size, 1, _MAX_ROUNDS)):
                yield _disguised(own, queries, targets, index, anchor, role, ours, rng)
            for side, luck in ((queries, ours), (targets, theirs)):
                role = np.where(
                    (luck % _HALVES == held) & (side.members.lengths > 1), Role.RERANK, Role.ABSENT
                )
                yield own_synonyms(
                    side,
                    own,
                    index if side is targets else Index.of(side.names, own.subwords),
                    role,
                    luck,
                    settings,
                )

    return train_reranker(episodes(), knowledge, settings.matcher.candidates, settings.seed)


def _disguised(
    knowledge: Knowledge,
    queries: Catalog,
    targets: Catalog,
    index: Index,
    anchor: Array,
    role: Array,
    identity: Array,
    rng: np.random.Generator,
) -> Episode:
    truth, is_kept = anchor.copy(), np.ones(targets.size, bool)
    lost: list[set[tuple[int, int]]] = [set(), set()]  # on each side: concepts and keys
    for query in np.flatnonzero(role == Role.RERANK).tolist():
        fate, ends = rng.random(), (query, anchor[query])
        keys = [
            set(side.names.keys[side.members.row(end)].tolist())
            for side, end in zip((queries, targets), ends, strict=True)
        ]
        if fate < _LOSE_MATCH:
            truth[query], is_kept[anchor[query]] = NONE, False
        elif fate < _LOSE_MATCH + _LOSE_NAMES and (
            able := [side for side in (0, 1) if keys[side] - keys[1 - side]]
        ):
            side = rng.choice(able)
            lost[side] |= {(ends[side], key) for key in keys[0] & keys[1]}
    queries, targets = (
        side.without(
            np.array(
                [
                    pair in gone
                    for pair in zip(side.concept_of.tolist(), side.names.keys.tolist(), strict=True)
                ]
            )
        )
        for side, gone in zip((queries, targets), lost, strict=True)
    )
    return Episode(knowledge, queries, targets.only(is_kept), index, role, truth, identity)
