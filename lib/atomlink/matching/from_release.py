"""Train the matcher on a release alone, by holding out each source in turn and inserting it again.

The test fold's answers are never used. The next fold calibrates and re-ranks, the one after it
re-ranks, and the last two train the encoder and the lexicon.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from atomlink.arrays import Array, ranks_by
from atomlink.config import FOLDS, Settings
from atomlink.console import progress, say
from atomlink.matching.atoms import Atoms
from atomlink.matching.candidates import Index
from atomlink.matching.catalog import NONE, Catalog
from atomlink.matching.encoder_training import Classroom
from atomlink.matching.knowledge import Knowledge, Rarities
from atomlink.matching.matcher import Matcher
from atomlink.matching.mining import mine
from atomlink.matching.reranker_training import Episode, Role, train_reranker
from atomlink.pairs.hashing import text_hashes
from atomlink.training.launch import is_first_rank

_CALIBRATION, _RERANKER, _ENCODER = 1, 2, (3, 4)  # folds after the test fold
_FEW_MATCHES = 500


def learn(
    atoms: Atoms, fold_of_concept: Array, classroom: Classroom
) -> tuple[Matcher | None, dict[str, Any]]:
    """Only the first of horovodrun's ranks goes on after the encoder, and gets a matcher."""
    settings, concepts = classroom.settings, atoms.concepts()
    turn = (fold_of_concept.astype(int) - settings.train.fold) % FOLDS
    luck = (text_hashes(atoms.cui.dictionary, settings.seed + 1) >> np.uint64(12)).astype(np.int64)
    pool = np.flatnonzero(np.isin(turn, _ENCODER))
    # Past the limit, concepts with several names come first: they hold the synonyms.
    order = np.lexsort((luck[pool], concepts.members.lengths[pool] < 2))
    pairs = mine(concepts, np.sort(pool[order[: settings.matcher.max_concepts]]))
    (knowledge,), summary = classroom.learn(
        [(pairs, pairs.for_encoder(settings.seed))], Rarities.of(atoms.names)
    )
    if not is_first_rank():
        return None, summary
    role = np.select(
        [(turn == _CALIBRATION) & (luck // 8 % 2 == 0), np.isin(turn, (_CALIBRATION, _RERANKER))],
        [Role.CALIBRATE, Role.RERANK],
        Role.BYSTANDER,
    )
    episodes = _episodes(atoms, concepts, knowledge, role, turn == 0, luck, classroom)
    matcher = train_reranker(episodes, knowledge, settings.matcher.candidates, settings.seed)
    correct = matcher.calibration.correct
    return matcher, summary | {
        "calibration_decisions": len(correct),
        "calibration_accuracy": correct.mean() if len(correct) else None,
    }


def _episodes(
    atoms: Atoms,
    concepts: Catalog,
    knowledge: Knowledge,
    role: Array,
    is_tested: Array,
    luck: Array,
    classroom: Classroom,
) -> Iterator[Episode]:
    settings, own, sources = classroom.settings, atoms.concept_of_unit, len(atoms.source.dictionary)
    index = atoms.index(knowledge.subwords)
    asked, matches = _sample(atoms.source_of_unit, settings), 0
    with progress("train") as bar:
        for source in range(sources if sources > 1 else 0):
            bar.update(source, sources, f"holding out {atoms.source.dictionary[source]}")
            queries, targets = atoms.units.only(atoms.source_of_unit == source), atoms.concepts(source)
            roles = np.where(asked & (atoms.source_of_unit == source), role[own], Role.ABSENT)
            truth = np.where(targets.members.lengths[own] > 0, own, NONE)
            matches += ((roles == Role.RERANK) & (truth != NONE)).sum()
            yield Episode(knowledge, queries, targets, index, roles, truth, luck[own], withheld=is_tested)
    if matches < _FEW_MATCHES:
        say(
            "train: few concepts join several sources, "
            "so the matcher also rehearses on each concept's own synonyms"
        )
        yield replace(own_synonyms(concepts, knowledge, index, role, luck, settings), withheld=is_tested)


def own_synonyms(
    catalog: Catalog, knowledge: Knowledge, index: Index, role: Array, identity: Array, settings: Settings
) -> Episode:
    """One name of each concept looks for the others. A concept's only name has none to find."""
    members, rng = catalog.members, np.random.default_rng(settings.seed)
    taking_part = np.flatnonzero((role >= Role.RERANK) & (members.lengths > 0))
    taking_part = rng.permutation(taking_part)[: settings.matcher.max_queries]
    is_query = np.zeros(len(catalog.names), bool)
    is_query[members.values[members.offsets[taking_part] + rng.integers(members.lengths[taking_part])]] = True
    targets = catalog.without(is_query)
    roles = np.zeros_like(role)
    roles[taking_part] = role[taking_part]
    truth = np.where(targets.members.lengths > 0, np.arange(catalog.size), NONE)
    return Episode(
        knowledge, catalog.without(~is_query), targets, index, roles, truth, identity, teaches_context=False
    )


def _sample(source_of_unit: Array, settings: Settings) -> Array:
    """At most `max_queries` units, shared evenly by the sources. Runs of codes keep neighbours together."""
    runs = np.random.default_rng(settings.seed).random(len(source_of_unit) // 500 + 1)
    turn = ranks_by(source_of_unit, runs[np.arange(len(source_of_unit)) // 500])
    asked = np.zeros(len(turn), bool)
    asked[np.argsort(turn, kind="stable")[: settings.matcher.max_queries]] = True
    return asked
