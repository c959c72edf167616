"""Train the matcher on two ontologies, with no reference.

Their anchors supply the answers. In a holdout task some anchors lose the names that they share, and must
be found by other names and by their neighbours; others lose their match, and must stay unmatched.
Each half of the classes is matched with what was learned from the other half.
"""

from collections.abc import Iterator

import numpy as np

from atomlink.matching.anchors import with_names_of
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.index.index import Index
from atomlink.matching.matcher import Matcher
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.training.from_release import own_synonyms
from atomlink.matching.training.mining import LabelledNames, mine
from atomlink.matching.training.reranker_training import HoldoutTask, Role, train_reranker
from atomlink.numeric.arrays import Array
from atomlink.text.names import Names

_HALVES = 2
_HELD_OUT_QUERIES, _MAX_ROUNDS = 12_000, 4
_LOSE_NAMES, _LOSE_MATCH = 0.6, 0.3


def learn(
    queries: Catalog, targets: Catalog, anchor: Array, background: Catalog | None, trainer: EncoderTrainer
) -> Matcher:
    settings = trainer.settings
    rng, anchored = np.random.default_rng(settings.seed), np.flatnonzero(anchor != NONE)
    ours, theirs = (rng.integers(1 << 40, size=side.size) for side in (queries, targets))
    theirs[anchor[anchored]] = ours[anchored]
    sides = [(with_names_of(queries, anchored, targets, anchor[anchored]), ours), (targets, theirs)]
    names = Names.joined([queries.names, targets.names])
    start = trainer.start(names)

    def training_set(held: int) -> tuple[LabelledNames, Array]:
        parts = [mine(side, np.flatnonzero(hash_key % _HALVES != held), start) for side, hash_key in sides]
        if background:
            # Its copies of the held-out classes would give their answers away.
            keys = np.concatenate(
                [side.names.keys[(hash_key % _HALVES == held)[side.concept_of]] for side, hash_key in sides]
            )
            free = np.setdiff1d(
                np.arange(background.size), background.concept_of[np.isin(background.names.keys, keys)]
            )
            order = np.lexsort((rng.random(len(free)), background.members.lengths[free] < 2))
            parts.append(mine(background, np.sort(free[order[: settings.matcher.max_concepts]]), start))
        pairs = LabelledNames.joined(parts)
        return pairs, pairs.for_encoder(settings.seed)

    (*out_of_fold, word_model), _ = trainer.learn(
        [training_set(held) for held in range(_HALVES + 1)], start, IdfWeights.of(names)
    )

    def tasks() -> Iterator[HoldoutTask]:
        for held, own in enumerate(out_of_fold):
            index = Index.of(targets, own.encoder)
            role = np.where((ours % _HALVES == held) & (anchor != NONE), Role.RERANK, Role.BYSTANDER)
            for _ in range(np.clip(_HELD_OUT_QUERIES // queries.size, 1, _MAX_ROUNDS)):
                yield _with_hidden_anchors(own, queries, targets, index, anchor, role, ours, rng)
            for side, hash_key in ((queries, ours), (targets, theirs)):
                role = np.where(
                    (hash_key % _HALVES == held) & (side.members.lengths > 1), Role.RERANK, Role.ABSENT
                )
                own_index = index if side is targets else Index.of(side, own.encoder)
                yield own_synonyms(side, own, own_index, role, hash_key, settings)

    return train_reranker(tasks(), word_model, settings)


def _with_hidden_anchors(
    word_model: WordModel,
    queries: Catalog,
    targets: Catalog,
    index: Index,
    anchor: Array,
    role: Array,
    identity: Array,
    rng: np.random.Generator,
) -> HoldoutTask:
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

    def without(side: Catalog, gone: set[tuple[int, int]]) -> Catalog:
        names = zip(side.concept_of.tolist(), side.names.keys.tolist(), strict=True)
        return side.without(np.array([name in gone for name in names]))

    queries, targets = without(queries, lost[0]), without(targets, lost[1])
    return HoldoutTask(word_model, queries, targets.only(is_kept), index, role, truth, identity)
