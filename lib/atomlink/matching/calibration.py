"""From candidates' logits to decisions whose confidence means what it says."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from atomlink.numeric.arrays import Array

_PRIOR = 3.0  # Holds the curves near the identity when there are few examples.


class Calibration(NamedTuple):
    curves: Array  # slope and offset, of a logit of the probability: for no match, and for a match
    # The calibration concepts' own decisions.
    confidence: Array
    correct: Array

    @classmethod
    def fit(cls, probability: Array, is_match: Array, correct: Array) -> "Calibration":
        curves = np.array(
            [_fit_curve(_logit(probability[is_match == kind]), correct[is_match == kind]) for kind in (0, 1)]
        )
        return cls(curves, cls(curves, probability, correct).confidence_of(probability, is_match), correct)

    @classmethod
    def unfitted(cls) -> "Calibration":
        return cls(np.array([[1.0, 0.0]] * 2), np.zeros(0), np.zeros(0, bool))

    def confidence_of(self, probability: Array, is_match: Array | bool) -> Array:
        slope, offset = self.curves[np.asarray(is_match, int)].T
        return expit(slope * _logit(probability) + offset)

    def threshold(self, confidence: Array, precision: float) -> float:
        """The lowest at which `precision` is expected of these decisions, if it ever held in calibration."""
        has_held = self.observed_threshold(precision) < np.inf
        return _lowest_with(confidence, confidence, precision) if has_held else np.inf

    def observed_threshold(self, precision: float) -> float:
        return _lowest_with(self.confidence, self.correct, precision) if len(self.correct) else 0.0


def shares(query: Array, logits: Array, queries: int) -> tuple[Array, Array]:
    """The probability that each candidate is its query's one match, and that each query has none."""
    odds = np.exp(np.clip(logits.astype(np.float64), -30, 30))
    total = 1 + np.bincount(query, odds, queries)
    return odds / total[query], 1 / total


def _lowest_with(confidence: Array, correct: Array, precision: float) -> float:
    order = np.argsort(-confidence, kind="stable")
    holds = np.cumsum(correct[order]) >= precision * np.arange(1, len(order) + 1)
    return float(confidence[order[holds]].min(initial=np.inf))


def _logit(probability: Array) -> Array:
    return logit(np.clip(probability, 1e-5, 1 - 1e-5))


def _fit_curve(logits: Array, correct: Array) -> Array:
    def loss(curve: Array) -> float:
        margins = (curve[0] * logits + curve[1]) * np.where(correct, 1, -1)
        return float(-log_expit(margins).sum() + _PRIOR * ((curve[0] - 1) ** 2 + curve[1] ** 2 / 4))

    return minimize(loss, [1.0, 0.0], bounds=[(0.1, 5), (None, None)]).x
