"""Classification metrics from a tally of scores, whose size does not grow with the pairs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from atomlink.numeric.arrays import Array

# Scores have six decimals, here and in every output. So a tally is exact, with at most a million rows.
DECIMALS = 6


def rounded(scores: Array) -> Array:
    return np.round(scores.astype(np.float64), DECIMALS)


@dataclass(frozen=True)
class Tally:
    """The number of positives and of negatives at each distinct score, ascending."""

    scores: Array = field(default_factory=lambda: np.zeros(0))
    counts: Array = field(default_factory=lambda: np.zeros((2, 0), np.int64))  # by label

    @classmethod
    def of(cls, scores: Array, labels: Array) -> "Tally":
        distinct, place = np.unique(rounded(scores), return_inverse=True)
        return cls(
            distinct,
            np.stack([np.bincount(place[labels == label], minlength=len(distinct)) for label in (0, 1)]),
        )

    def __add__(self, other: "Tally") -> "Tally":
        scores = np.union1d(self.scores, other.scores)
        counts = np.zeros((2, len(scores)), np.int64)
        for tally in (self, other):
            counts[:, scores.searchsorted(tally.scores)] += tally.counts
        return Tally(scores, counts)

    def confusion(self, threshold: float) -> Array:
        """tp, fp, fn and tn, when a score of `threshold` or more means synonyms."""
        cut = self.scores.searchsorted(threshold)
        (tn, fn), (fp, tp) = self.counts[:, :cut].sum(1), self.counts[:, cut:].sum(1)
        return np.array([tp, fp, fn, tn])

    def best_threshold(self) -> float:
        """The threshold with the best F1, midway to the next lower score."""
        if not self.counts[1].any():
            return 0.5
        fp, tp = np.cumsum(self.counts[:, ::-1], axis=1)[:, ::-1]
        best = int(np.argmax(tp / (tp + fp + tp[0])))
        return float(self.scores[best - 1 : best + 1].mean()) if best else min(0.0, float(self.scores[0]))

    def average_precision(self) -> float | None:
        if not self.counts[1].any():
            return None
        labels = np.repeat([0, 1], len(self.scores))
        return float(
            average_precision_score(labels, np.tile(self.scores, 2), sample_weight=self.counts.ravel())
        )

    def precision_recall(self, points: int = 100) -> list[list[float]]:
        """Recall and precision, at thresholds that raise recall in about even steps."""
        fp, tp = np.cumsum(self.counts[:, ::-1], axis=1)
        cuts = np.unique(tp.searchsorted(np.linspace(1, tp[-1], points)))
        return np.column_stack([tp / tp[-1], tp / np.maximum(tp + fp, 1)])[cuts].round(4).tolist()

    def calibration(self, bins: int = 10) -> list[list[float]]:
        """The mean score and the share of synonyms, in each band of scores that has pairs."""
        band, pairs = np.clip((self.scores * bins).astype(int), 0, bins - 1), self.counts.sum(0)
        totals, *sums = (np.bincount(band, of) for of in (pairs, pairs * self.scores, self.counts[1]))
        return (np.array(sums)[:, totals > 0] / totals[totals > 0]).T.round(4).tolist()

    def metrics(self, threshold: float) -> dict[str, Any]:
        return rates(self.confusion(threshold)) | {
            "average_precision": self.average_precision(),
            "threshold": threshold,
        }


def rates(confusion: Array) -> dict[str, Any]:
    """The counts, and every row of Yip's Table 8. A rate of nothing is 0."""
    tp, fp, fn, tn = confusion.tolist()

    def share(part: int, rest: int) -> float:
        return part / (part + rest) if part else 0.0

    return {
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "accuracy": share(tp + tn, fp + fn),
        "precision": share(tp, fp),
        "recall": share(tp, fn),
        "f1": share(2 * tp, fp + fn),
        "specificity": share(tn, fp),
        "sensitivity": share(tp, fn),
        "false_positive_rate": share(fp, tn),
    }
