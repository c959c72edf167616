"""Train the matcher on a release alone, by holding out each source in turn and inserting it again.

The encoder and the lexicon learn from the training folds, and the trees and the calibration from the
validation fold. The test fold's answers are never used.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from atomlink.config import Settings
from atomlink.console import progress, say
from atomlink.distributed.ranks import is_first_rank
from atomlink.folds import TEST, VALIDATION, after_test
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.matcher import Matcher
from atomlink.matching.retrieval.candidates import Index
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.training.mining import mine
from atomlink.matching.training.reranker_training import HoldoutTask, Role, train_reranker
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.numeric.hashing import text_hashes

_FEW_MATCHES = 500


def learn(
    atoms: ReleaseView, fold_of_concept: Array, trainer: EncoderTrainer, encoder: SubwordEncoder | None
) -> tuple[Matcher | None, dict[str, Any]]:
    """Without an `encoder`, one is trained. Only the first of horovodrun's ranks gets a matcher."""
    settings, concepts = trainer.settings, atoms.concepts()
    turn = after_test(fold_of_concept, settings.train.fold)
    hash_key = (text_hashes(atoms.cui.dictionary, settings.seed + 1) >> np.uint64(12)).astype(np.int64)
    pool = np.flatnonzero(turn > VALIDATION)
    # Past the limit, concepts with several names come first: they hold the synonyms.
    order = np.lexsort((hash_key[pool], concepts.members.lengths[pool] < 2))
    start, rarities = encoder or trainer.start(atoms.names), IdfWeights.of(atoms.names)
    pairs = mine(concepts, np.sort(pool[order[: settings.matcher.max_concepts]]), start)
    if encoder:
        word_model, summary = trainer.word_model(encoder, pairs, rarities), dict[str, Any]()
    else:
        (word_model,), summary = trainer.learn(
            [(pairs, pairs.for_encoder(settings.seed))], start, rarities, is_complete=True
        )
    if not is_first_rank():
        return None, summary
    role = np.where(turn == VALIDATION, Role.RERANK, Role.BYSTANDER)
    tasks = _holdout_tasks(atoms, concepts, word_model, role, turn == TEST, hash_key, trainer)
    matcher = train_reranker(tasks, word_model, settings.matcher.candidates, settings.seed, calibrates=True)
    correct = matcher.calibration.correct
    return replace(matcher, known=KnownSynonyms.of(replace(atoms, habits=False).concepts())), summary | {
        "calibration_decisions": len(correct),
        "calibration_accuracy": correct.mean() if len(correct) else None,
    }


def _holdout_tasks(
    atoms: ReleaseView,
    concepts: Catalog,
    word_model: WordModel,
    role: Array,
    is_tested: Array,
    hash_key: Array,
    trainer: EncoderTrainer,
) -> Iterator[HoldoutTask]:
    settings, own, sources = trainer.settings, atoms.concept_of_unit, len(atoms.source.dictionary)
    index = Index.of_release(atoms, word_model)
    asked, matches = _sample(atoms.source_of_unit, settings), 0
    with progress("train") as bar:
        for source in range(sources if sources > 1 else 0):
            bar.update(source, sources, f"holding out {atoms.source.dictionary[source]}")
            queries, targets = atoms.units.only(atoms.source_of_unit == source), atoms.concepts(source)
            roles = np.where(asked & (atoms.source_of_unit == source), role[own], Role.ABSENT)
            truth = np.where(targets.members.lengths[own] > 0, own, NONE)
            matches += ((roles == Role.RERANK) & (truth != NONE)).sum()
            yield HoldoutTask(
                word_model, queries, targets, index, roles, truth, hash_key[own], withheld=is_tested
            )
    if matches < _FEW_MATCHES:
        say(
            "train: few concepts join several sources, "
            "so the matcher also learns from each concept's own synonyms"
        )
        yield replace(own_synonyms(concepts, word_model, index, role, hash_key, settings), withheld=is_tested)


def own_synonyms(
    catalog: Catalog, word_model: WordModel, index: Index, role: Array, identity: Array, settings: Settings
) -> HoldoutTask:
    """One name of each concept looks for the others. A concept's only name has none to find."""
    members, rng = catalog.members, np.random.default_rng(settings.seed)
    taking_part = np.flatnonzero((role == Role.RERANK) & (members.lengths > 0))
    taking_part = rng.permutation(taking_part)[: settings.matcher.max_queries]
    is_query = np.zeros(len(catalog.names), bool)
    is_query[members.values[members.offsets[taking_part] + rng.integers(members.lengths[taking_part])]] = True
    targets = catalog.without(is_query)
    roles = np.zeros_like(role)
    roles[taking_part] = role[taking_part]
    truth = np.where(targets.members.lengths > 0, np.arange(catalog.size), NONE)
    return HoldoutTask(
        word_model, catalog.without(~is_query), targets, index, roles, truth, identity, trains_context=False
    )


def _sample(source_of_unit: Array, settings: Settings) -> Array:
    """At most `max_queries` units, shared evenly by the sources. Runs of codes keep neighbours together."""
    runs = np.random.default_rng(settings.seed).random(len(source_of_unit) // 500 + 1)
    turn = ranks_by(source_of_unit, runs[np.arange(len(source_of_unit)) // 500])
    asked = np.zeros(len(turn), bool)
    asked[np.argsort(turn, kind="stable")[: settings.matcher.max_queries]] = True
    return asked
