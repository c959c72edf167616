"""Boosted trees. XGBoost grows them, and they are stored as its JSON, but using them needs no XGBoost.

They correct a prior logit and do not start from nothing. So a release with a handful of synonyms
still gets a model that joins equal names.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from atomlink.errors import InputError
from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel

_PARAMETERS = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "eta": 0.12,
    "subsample": 0.8,
    "colsample_bytree": 0.4,
    "max_bin": 64,
    "lambda": 5,
    "min_child_weight": 2,
}
# Where the prior is sure and wrong, the loss is nearly straight, and a whole Newton step would overshoot.
_LONGEST_STEP = 2
_ROWS_AT_ONCE = 64  # They go down each tree side by side, so that the processor never waits for one.


@dataclass(frozen=True)
class Stage:
    prior_logit: Callable[[Array], Array]
    directions: Mapping[str, int]  # by feature
    rounds: int
    depth: int
    parameters: Mapping[str, float] = field(default_factory=dict)  # of XGBoost, beside the usual ones


class _Nodes(NamedTuple):
    """Each tree is complete: node n has the children 2n + 1 and 2n + 2."""

    columns: Array
    thresholds: Array
    missing_goes_right: Array
    leaves: Array


@dataclass(frozen=True)
class Trees:
    """Features are a matrix, or else records of float32, of which the trees read the fields they name."""

    stage: Stage
    grown: bytes = b""
    names: tuple[str, ...] = ()

    def fit(
        self,
        features: Array,
        labels: Array,
        seed: int,
        monotone: bool = True,
        weights: Array | None = None,
        lists: Array | None = None,
    ) -> "Trees":
        """These trees, and new ones after them.

        Monotone trees carry over better to another source. Others may have to turn the prior around.
        Rows with one number in `lists` are rivals, of which one at most is right.
        """
        import xgboost

        if not len(labels):
            return self
        names = self.names or tuple(self.stage.directions if features.dtype.names else ())
        matrix = np.column_stack([features[name] for name in names]) if names else features
        rows = xgboost.DMatrix(matrix, labels, weight=weights, base_margin=self.stage.prior_logit(features))
        parameters: dict[str, Any] = {**_PARAMETERS, **self.stage.parameters, "max_depth": self.stage.depth}
        if monotone:
            parameters["monotone_constraints"] = tuple(self.stage.directions[name] for name in names)
        if not monotone or lists is not None:
            parameters["max_delta_step"] = _LONGEST_STEP

        def gradients(logits: Array, _: object) -> tuple[Array, Array]:
            share, weight = shares(np.asarray(lists), logits)[0], 1 if weights is None else weights
            return (share - labels) * weight, (share * (1 - share) + 1e-6) * weight

        earlier = xgboost.Booster(model_file=bytearray(self.grown)) if self.grown else None
        if earlier:
            earlier.feature_names = None
        booster = xgboost.train(
            parameters | {"seed": seed},
            rows,
            self.stage.rounds,
            obj=None if lists is None else gradients,
            xgb_model=earlier,
        )
        booster.feature_names = list(names) or None
        return Trees(self.stage, bytes(booster.save_raw("json")), names)

    def logits(self, features: Array) -> Array:
        start = self.stage.prior_logit(features)
        if not self.grown or not len(features):
            return start
        nodes, matrix = self._nodes, features
        if given := features.dtype.names:
            columns = np.array([given.index(name) for name in self.names], np.uint32)
            nodes = nodes._replace(columns=columns[nodes.columns])
            matrix = np.ascontiguousarray(features).view(np.float32).reshape(len(features), -1)
        if nodes.columns.max(initial=0) >= matrix.shape[1]:  # The kernel does not check its indices.
            raise InputError("The model's trees are damaged: they read a feature that does not exist.")
        return start + _sum_of_leaves(np.ascontiguousarray(matrix, np.float32), *nodes, self.stage.depth)

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.grown).hexdigest()

    def export(self) -> Array:
        return np.frombuffer(self.grown, np.uint8)

    @classmethod
    def load(cls, stage: Stage, stored: Array, unnamed: tuple[str, ...] = ()) -> "Trees":
        """`unnamed` are the features of trees that were stored without their names."""
        if not (grown := stored.tobytes()):
            return cls(stage)
        try:
            trees = cls(stage, grown, tuple(json.loads(grown)["learner"]["feature_names"]) or unnamed)
            if trees.names and trees._nodes.columns.max(initial=0) >= len(trees.names):
                raise ValueError("they read a feature that has no name")
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise InputError(f"The model's trees are damaged: {error}.") from None
        if unknown := set(trees.names) - set(stage.directions):
            raise InputError(
                f"The model's trees read {min(unknown)}, which is unknown here. Upgrade atomlink."
            )
        return trees

    @cached_property
    def _nodes(self) -> _Nodes:
        splits, rows = 2**self.stage.depth - 1, []
        for tree in json.loads(self.grown)["learner"]["gradient_booster"]["model"]["trees"]:
            nodes = [0]
            for place in range(splits):
                children = tree["left_children"][nodes[place]], tree["right_children"][nodes[place]]
                nodes += [
                    nodes[place] if child < 0 else child for child in children
                ]  # An early leaf repeats.
            parts = tree["split_indices"], tree["split_conditions"], tree["default_left"]
            rows.append([[part[node] for node in nodes] for part in parts])
        columns, values, goes_left = np.array(rows).transpose(1, 0, 2)
        return _Nodes(
            columns[:, :splits].astype(np.uint32),
            values[:, :splits].astype(np.float32),
            goes_left[:, :splits] == 0,
            values[:, splits:].astype(np.float32),
        )


def shares(lists: Array, logits: Array, count: int = 0) -> tuple[Array, Array]:
    """The probability that each row is the right one of its list, and that each list has none."""
    odds = np.exp(np.clip(logits.astype(np.float64), -40, 40))
    total = 1 + np.bincount(lists, odds, count)
    return odds / total[lists], 1 / total


@kernel
def _sum_of_leaves(
    features: Array, columns: Array, thresholds: Array, missing_goes_right: Array, leaves: Array, depth: int
) -> Array:
    sums, nodes, one = np.zeros(len(features), np.float32), np.zeros(_ROWS_AT_ONCE, np.uint64), np.uint64(1)
    first_leaf = np.uint64(columns.shape[1])
    for start in range(0, len(features), _ROWS_AT_ONCE):
        block, block_sums = features[start : start + _ROWS_AT_ONCE], sums[start : start + _ROWS_AT_ONCE]
        for tree in range(len(leaves)):
            for _ in range(depth):
                for row in range(len(block)):
                    node = nodes[row]
                    value = block[row, columns[tree, node]]
                    is_missing = value != value
                    goes_right = (value >= thresholds[tree, node]) | (
                        is_missing & missing_goes_right[tree, node]
                    )
                    nodes[row] = node + node + one + np.uint64(goes_right)
            for row in range(len(block)):
                block_sums[row] += leaves[tree, nodes[row] - first_leaf]
                nodes[row] = 0
    return sums
