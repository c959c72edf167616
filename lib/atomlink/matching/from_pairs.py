"""Train the matcher on a file of labelled pairs.

A file is too small to share out, so each part of it is described by an encoder and a lexicon that
learned from the other parts. The trees learn from those descriptions, and the final encoder from all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from atomlink.arrays import Array
from atomlink.evaluation.metrics import Tally
from atomlink.formats.pair_files import CONTEXT_COLUMNS, PairFile, Term
from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog import Catalog
from atomlink.matching.comparison import compare
from atomlink.matching.encoder_training import Classroom
from atomlink.matching.knowledge import Rarities
from atomlink.matching.matcher import Matcher
from atomlink.matching.mining import LabelledNames
from atomlink.matching.trees import CONTEXT, NAMES, Trees
from atomlink.training.launch import is_first_rank

_PARTS = 4


def catalog_of(terms: Sequence[Term]) -> Catalog:
    return Catalog.of_names([(term.text, *term.context[CONTEXT_COLUMNS.index("synonyms")]) for term in terms])


def learn(
    file: PairFile, classroom: Classroom, earlier: Matcher | None
) -> tuple[Matcher | None, dict[str, Any]]:
    """The summary holds the threshold. Only the first of horovodrun's ranks gets a matcher."""
    terms, left, right = file.numbered()
    catalog, labels, seed = catalog_of(terms), np.array(file.labels), classroom.settings.seed
    named = np.flatnonzero((catalog.members.lengths[left] > 0) & (catalog.members.lengths[right] > 0))
    left, right, labels = left[named], right[named], labels[named]
    pairs = LabelledNames(
        catalog.names, catalog.label_rows[left], catalog.label_rows[right], labels, np.arange(len(labels))
    )
    part = np.random.default_rng(seed).permutation(len(labels)) % _PARTS
    lessons = [pairs.take(part != held) for held in range(_PARTS + 1)]
    rarities = earlier.knowledge.rarities if earlier else Rarities.of(catalog.names)
    (*blind, knowledge), summary = classroom.learn(
        [(own, np.column_stack(own[1:4])) for own in lessons], rarities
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
        compare(own, catalog, catalog, *ends).features for own, ends in zip(blind, both_ways, strict=True)
    ]
    answers = [np.tile(labels[part == held], 2) for held in range(_PARTS)]

    def fit(parts: Sequence[int]) -> Trees:
        rows, known = (np.concatenate([column[at] for at in parts]) for column in (features, answers))
        # Files are made in many ways, and in some the negatives are the more similar pairs.
        return (earlier.name_trees if earlier else Trees(NAMES)).fit(rows, known, seed, monotone=False)

    tally = Tally()
    for held in ([0, 1], [2, 3]):
        trees = fit([at for at in range(_PARTS) if at not in held])
        for at in held:
            tally += Tally.of(_scores(trees, features[at]), labels[part == at])
    validation = tally.metrics(tally.best_threshold())
    matcher = Matcher(knowledge, fit(range(_PARTS)), Trees(CONTEXT), Calibration.unfitted())
    return matcher, summary | {"validation_f1": validation["f1"], "threshold": validation["threshold"]}


def _scores(trees: Trees, both_ways: Array) -> Array:
    return expit(trees.logits(both_ways).reshape(2, -1).mean(0))
