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
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.catalog.sources import Sources
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.index.index import Index
from atomlink.matching.index.staged import release_index
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.matcher import Matcher
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.training.mining import mine
from atomlink.matching.training.reranker_training import HoldoutTask, Role, train_reranker
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.numeric.hashing import text_hashes

_FEW_MATCHES = 500
_MOST_NAMES_TIMES_SOURCES = 10_000_000  # Past this, sources are held out of the sample's neighbourhood alone.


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
    sources, asked = atoms.sources, _sample(atoms.sources.source_of_unit, settings)
    index, is_tested = release_index(atoms, word_model.encoder), turn == TEST
    if len(atoms.names) * len(atoms.source.dictionary) > _MOST_NAMES_TIMES_SOURCES:
        sources, units, kept = sources.take(_neighbourhood(sources, concepts, asked, index, settings))
        asked, role, is_tested, hash_key = asked[units], role[kept], is_tested[kept], hash_key[kept]
        index = Index.of(sources.units, word_model.encoder)
    tasks = _holdout_tasks(sources, asked, index, word_model, role, is_tested, hash_key, settings)
    matcher = train_reranker(tasks, word_model, settings, calibrates=True)
    correct = matcher.calibration.correct
    return replace(
        matcher, known=KnownSynonyms.of(replace(concepts, names=replace(atoms, habits=False).names))
    ), summary | {
        "calibration_decisions": len(correct),
        "calibration_accuracy": correct.mean() if len(correct) else None,
    }


def _neighbourhood(
    sources: Sources, concepts: Catalog, asked: Array, index: Index, settings: Settings
) -> Array:
    """The names of the concepts that the asked units could meet, and of their parents."""
    is_near = np.zeros(concepts.size, bool)
    is_near[sources.concept[asked[sources.units.concept_of]]] = True
    for part in index.parts(sources.units, np.flatnonzero(asked)):
        is_near[index.candidates(part, concepts, 2 * settings.matcher.candidates).concept] = True
    is_near[concepts.parents.take(np.flatnonzero(is_near)).values] = True
    return np.flatnonzero(is_near[sources.concept])


def _holdout_tasks(
    atoms: Sources,
    asked: Array,
    index: Index,
    word_model: WordModel,
    role: Array,
    is_tested: Array,
    hash_key: Array,
    settings: Settings,
) -> Iterator[HoldoutTask]:
    own, sources, matches = atoms.concept_of_unit, np.unique(atoms.source).tolist(), 0
    # A unit that spans several concepts has no one right answer.
    role_of_unit = np.where(atoms.is_split, Role.BYSTANDER, role[own])
    with progress("train") as bar:
        for turn, source in enumerate(sources if len(sources) > 1 else []):
            bar.update(turn, len(sources), f"holding out source {turn + 1} of {len(sources)}")
            queries, targets = atoms.units.only(atoms.source_of_unit == source), atoms.concepts(source)
            roles = np.where(asked & (atoms.source_of_unit == source), role_of_unit, Role.ABSENT)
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
        task = own_synonyms(atoms.concepts(), word_model, index, role, hash_key, settings)
        yield replace(task, withheld=is_tested)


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
