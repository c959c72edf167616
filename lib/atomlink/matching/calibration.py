"""From candidates' logits to decisions whose confidence means what it says."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from atomlink.numeric.arrays import Array

_PRIOR = 3.0  # Holds the curves near the identity when there are few examples.


class Calibration(NamedTuple):
    curves: Array  # slope and offset, of a logit of the probability: one for each of two kinds of answer
    # The calibration concepts' own decisions.
    confidence: Array
    correct: Array

    @classmethod
    def fit(cls, probability: Array, kind: Array, correct: Array) -> "Calibration":
        curves = np.array(
            [_fit_curve(_logit(probability[kind == own]), correct[kind == own]) for own in (0, 1)]
        )
        return cls(curves, cls(curves, probability, correct).confidence_of(probability, kind), correct)

    @classmethod
    def unfitted(cls) -> "Calibration":
        return cls(np.array([[1.0, 0.0]] * 2), np.zeros(0), np.zeros(0, bool))

    def confidence_of(self, probability: Array, kind: Array | bool) -> Array:
        slope, offset = self.curves[np.asarray(kind, int)].T
        return expit(slope * _logit(probability) + offset)

    def has_reached(self, precision: float) -> bool:
        """Whether the surest of the calibration concepts' decisions were ever right that often."""
        correct = self.correct[np.argsort(-self.confidence, kind="stable")]
        return bool((np.cumsum(correct) >= precision * np.arange(1, len(correct) + 1)).any())


def _logit(probability: Array) -> Array:
    return logit(np.clip(probability, 1e-5, 1 - 1e-5))


def _fit_curve(logits: Array, correct: Array) -> Array:
    from scipy.optimize import minimize  # It takes a third of a second to load.

    def loss(curve: Array) -> float:
        margins = (curve[0] * logits + curve[1]) * np.where(correct, 1, -1)
        return float(-log_expit(margins).sum() + _PRIOR * ((curve[0] - 1) ** 2 + curve[1] ** 2 / 4))

    return minimize(loss, [1.0, 0.0], bounds=[(0.1, 5), (None, None)]).x
