"""Train the matcher on a file of labelled pairs.

A file is too small to share out, so each part of it is described by an encoder and a lexicon that
learned from the other parts. The trees learn from those descriptions, and the final encoder from all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from atomlink.distributed.ranks import is_first_rank
from atomlink.evaluation.metrics import Tally
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features.concept_features import compare
from atomlink.matching.features.word_model import IdfWeights
from atomlink.matching.matcher import NAMES, Matcher
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.training.mining import LabelledNames
from atomlink.models.trees import Trees
from atomlink.numeric.arrays import Array

_PARTS = 4


def learn(
    file: PairFile, trainer: EncoderTrainer, earlier: Matcher | None
) -> tuple[Matcher | None, dict[str, Any]]:
    """The summary holds the threshold. Only the first of horovodrun's ranks gets a matcher."""
    terms, left, right = file.numbered()
    catalog, labels, seed = Catalog.of_terms(terms), np.array(file.labels), trainer.settings.seed
    named = np.flatnonzero((catalog.members.lengths[left] > 0) & (catalog.members.lengths[right] > 0))
    left, right, labels = left[named], right[named], labels[named]
    pairs = LabelledNames(
        catalog.names, catalog.label_rows[left], catalog.label_rows[right], labels, np.arange(len(labels))
    )
    part = np.random.default_rng(seed).permutation(len(labels)) % _PARTS
    training_sets = [pairs.take(part != held) for held in range(_PARTS + 1)]
    rarities = earlier.word_model.rarities if earlier else IdfWeights.of(catalog.names)
    (*out_of_fold, word_model), summary = trainer.learn(
        [(own, np.column_stack(own[1:4])) for own in training_sets], trainer.start(catalog.names), rarities
    )
    if not is_first_rank():
        return None, summary
    both_ways = [
        (
            np.append(left[part == held], right[part == held]),
            np.append(right[part == held], left[part == held]),
        )
        for held in range(_PARTS)
    ]
    features = [
        compare(own, catalog, catalog, *ends).features
        for own, ends in zip(out_of_fold, both_ways, strict=True)
    ]
    answers = [np.tile(labels[part == held], 2) for held in range(_PARTS)]

    start = earlier.name_trees if earlier and not earlier.word_model.is_of_format_1 else Trees(NAMES)

    def fit(parts: Sequence[int]) -> Trees:
        rows, known = (np.concatenate([column[at] for at in parts]) for column in (features, answers))
        # Files are made in many ways, and in some the negatives are the more similar pairs.
        return start.fit(rows, known, seed, monotone=False)

    tally = Tally()
    for held in ([0, 1], [2, 3]):
        trees = fit([at for at in range(_PARTS) if at not in held])
        for at in held:
            tally += Tally.of(_scores(trees, features[at]), labels[part == at])
    validation = tally.metrics(tally.best_threshold())
    matcher = Matcher(word_model, fit(range(_PARTS)))
    return matcher, summary | {"validation_f1": validation["f1"], "threshold": validation["threshold"]}


def _scores(trees: Trees, both_ways: Array) -> Array:
    return expit(trees.logits(both_ways).reshape(2, -1).mean(0))
