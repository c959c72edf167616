"""Boosted trees that share out a term's probability among its candidates and "none of them".

XGBoost grows them. They are kept as plain arrays, as loading XGBoost would double the time of a lookup.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel

_DEPTH = 5
_SPLITS = 2**_DEPTH - 1
_PARAMETERS = {
    "base_score": 0,
    "max_depth": _DEPTH,
    "eta": 0.12,
    "colsample_bytree": 0.4,
    "max_bin": 64,
    "lambda": 10,
    "min_child_weight": 2,
    "max_delta_step": 2,
}


class Lists(NamedTuple):
    """Candidates whose answers are known, in the order of their terms."""

    term: Array
    features: Array
    prior: Array  # the logit that the trees correct
    is_right: Array
    weight: Array

    @classmethod
    def joined(cls, parts: "Sequence[Lists]") -> "Lists":
        starts = np.cumsum([0, *(part.term.max(initial=0) + 1 for part in parts)])
        moved = [part._replace(term=part.term + start) for part, start in zip(parts, starts, strict=False)]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


class RankingTrees(NamedTuple):
    """Each is complete: node n has the children 2n + 1 and 2n + 2."""

    columns: Array
    thresholds: Array
    leaves: Array

    @classmethod
    def fit(cls, lists: Lists, directions: Sequence[int], rounds: int, seed: int) -> "RankingTrees":
        import xgboost

        def gradients(logits: Array, _: object) -> tuple[Array, Array]:
            share = probabilities(lists.term, logits)
            return (share - lists.is_right) * lists.weight, (share * (1 - share) + 1e-6) * lists.weight

        rows = xgboost.DMatrix(lists.features, base_margin=lists.prior)
        parameters = _PARAMETERS | {"seed": seed, "monotone_constraints": tuple(directions)}
        return cls.of(xgboost.train(parameters, rows, rounds, obj=gradients))

    @classmethod
    def of(cls, booster: Any) -> "RankingTrees":
        grown = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        trees = cls(
            np.zeros((len(grown), _SPLITS), np.uint32),
            np.zeros((len(grown), _SPLITS), np.float32),
            np.zeros((len(grown), _SPLITS + 1), np.float32),
        )
        for number, tree in enumerate(grown):
            nodes = [0]
            for place in range(_SPLITS):
                node = nodes[place]
                trees.columns[number, place] = tree["split_indices"][node]
                trees.thresholds[number, place] = tree["split_conditions"][node]
                children = tree["left_children"][node], tree["right_children"][node]
                nodes += [node if child < 0 else child for child in children]  # An early leaf repeats.
            trees.leaves[number] = [tree["split_conditions"][node] for node in nodes[_SPLITS:]]
        return trees

    def corrections(self, features: Array) -> Array:
        return _sum_of_leaves(np.ascontiguousarray(features, np.float32), *self)


def probabilities(term: Array, logits: Array) -> Array:
    """Of each candidate. "None of them" has the logit 0."""
    odds = np.exp(np.clip(logits.astype(np.float64), -40, 40))
    return odds / (1 + np.bincount(term, odds))[term]


@kernel
def _sum_of_leaves(features: Array, columns: Array, thresholds: Array, leaves: Array) -> Array:
    sums, one = np.zeros(len(features), np.float32), np.uint64(1)
    for row in range(len(features)):
        for tree in range(len(leaves)):
            node = np.uint64(0)
            for _ in range(_DEPTH):
                node += node + one + np.uint64(features[row, columns[tree, node]] >= thresholds[tree, node])
            sums[row] += leaves[tree, node - np.uint64(_SPLITS)]
    return sums
