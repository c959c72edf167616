"""Boosted trees, stored as XGBoost's JSON.

They correct a prior logit and do not start from nothing. So a release with a handful of synonyms
still gets a model that joins equal names.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xgboost

from atomlink.errors import InputError
from atomlink.numeric.arrays import Array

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


@dataclass(frozen=True)
class Stage:
    prior_logit: Callable[[Array], Array]
    directions: dict[str, int]  # by feature
    rounds: int
    depth: int


@dataclass(frozen=True)
class Trees:
    stage: Stage
    booster: xgboost.Booster | None = None

    def fit(
        self, features: Array, labels: Array, seed: int, monotone: bool = True, weights: Array | None = None
    ) -> "Trees":
        """These trees, and new ones after them.

        Monotone trees carry over better to another source. Others may have to turn the prior around.
        """
        if not len(labels):
            return self
        rows = xgboost.DMatrix(features, labels, weight=weights, base_margin=self.stage.prior_logit(features))
        parameters = _PARAMETERS | {"max_depth": self.stage.depth, "seed": seed}
        if monotone:
            parameters["monotone_constraints"] = tuple(self.stage.directions.values())
        else:
            parameters["max_delta_step"] = _LONGEST_STEP
        return Trees(self.stage, xgboost.train(parameters, rows, self.stage.rounds, xgb_model=self.booster))

    def logits(self, features: Array) -> Array:
        start = self.stage.prior_logit(features)
        if self.booster is None or not len(features):
            return start
        return start + self.booster.inplace_predict(features, predict_type="margin")

    def export(self) -> Array:
        return np.frombuffer(b"" if self.booster is None else self.booster.save_raw("json"), np.uint8)

    @classmethod
    def load(cls, stage: Stage, stored: Array) -> "Trees":
        try:
            return cls(
                stage, xgboost.Booster(model_file=bytearray(stored.tobytes())) if len(stored) else None
            )
        except xgboost.core.XGBoostError as error:
            raise InputError(f"The model's trees are damaged: {str(error).splitlines()[0]}") from None
