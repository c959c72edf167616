"""The model's most confident answers, right and wrong, in the manner of Yip's Table 9."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from atomlink.evaluation.baselines import LabelledPairs
from atomlink.numeric.arrays import Array

_KEPT = 40
# The label, and whether the model said synonyms.
_OUTCOMES = {"tp": (1, True), "tn": (0, False), "fp": (0, True), "fn": (1, False)}


class Examples:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._rows: dict[str, list[tuple[float, int, int, float]]] = {outcome: [] for outcome in _OUTCOMES}

    def add(self, pairs: LabelledPairs, scores: Array) -> None:
        for outcome, (label, said) in _OUTCOMES.items():
            # Right answers teach most where the words point the other way.
            surprise = (1 - pairs.jaccard if said else pairs.jaccard) * (label == said)
            interest = (scores if said else 1 - scores) + surprise
            rows = np.flatnonzero((pairs.label == label) & ((scores >= self._threshold) == said))
            rows = rows[np.lexsort((pairs.right[rows], pairs.left[rows], -interest[rows]))[:_KEPT]]
            columns = (column[rows].tolist() for column in (-interest, pairs.left, pairs.right, scores))
            self._rows[outcome] = sorted([*self._rows[outcome], *zip(*columns, strict=True)])[:_KEPT]

    @staticmethod
    def merged(parts: Sequence["Examples"]) -> dict[str, list[dict[str, Any]]]:
        def best(outcome: str) -> list[dict[str, Any]]:
            rows = sorted(row for part in parts for row in part._rows[outcome])[:_KEPT]
            return [{"left_id": left, "right_id": right, "score": score} for _, left, right, score in rows]

        return {outcome: best(outcome) for outcome in _OUTCOMES}
