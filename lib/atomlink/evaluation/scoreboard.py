"""Tallies for the model and each baseline on each slice, and the figures that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from atomlink.evaluation.baselines import THRESHOLDS
from atomlink.evaluation.metrics import Tally, rates
from atomlink.evaluation.rules import RULES
from atomlink.evaluation.slices import ALL
from atomlink.evaluation.synonym_tfidf import SYNONYM_TFIDF
from atomlink.numeric.arrays import Array

MODEL = "model"
_WITH_CONTEXT: dict[str, float | None] = {**dict.fromkeys(RULES, 0.5), SYNONYM_TFIDF: None}


class Scoreboard:
    def __init__(self) -> None:
        self.tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)

    @classmethod
    def merged(cls, boards: Iterable["Scoreboard"]) -> "Scoreboard":
        total = cls()
        for board in boards:
            for key, tally in board.tallies.items():
                total.tallies[key] += tally
        return total

    def add(self, scores: Mapping[str, Array], labels: Array, slices: Mapping[str, Array]) -> None:
        for name, rows in slices.items():
            for scorer, values in scores.items():
                self.tallies[name, scorer] += Tally.of(values[rows], labels[rows])

    def baseline_thresholds(self) -> dict[str, float]:
        return {
            name: self.tallies[ALL, name].best_threshold() if fixed is None else fixed
            for name, fixed in (THRESHOLDS | _WITH_CONTEXT).items()
        }


def figures(parts: Sequence[tuple[Scoreboard, Mapping[str, float]]]) -> dict[str, Any]:
    """The figures over all parts of the test pairs, each part judged at its own thresholds."""
    whole = Scoreboard.merged(board for board, _ in parts)

    def of(name: str, scorer: str) -> dict[str, Any]:
        confusion = np.sum(
            [board.tallies[name, scorer].confusion(cuts[scorer]) for board, cuts in parts], axis=0
        )
        return rates(confusion) | {
            "average_precision": whole.tallies[name, scorer].average_precision(),
            "threshold": sum(cuts[scorer] for _, cuts in parts) / len(parts),
        }

    with_context = [scorer for scorer in _WITH_CONTEXT if whole.tallies[ALL, scorer].counts.any()]
    by_slice = {
        name: {
            "pairs": pairs,
            **of(name, MODEL),
            "baselines": {scorer: of(name, scorer) for scorer in THRESHOLDS},
            "context_baselines": {scorer: of(name, scorer) for scorer in with_context},
        }
        for name, scorer in list(whole.tallies)
        if scorer == MODEL and (pairs := int(whole.tallies[name, MODEL].counts.sum()))
    }
    return by_slice.pop(ALL) | {"slices": by_slice}


def curves(board: Scoreboard) -> dict[str, Any]:
    """What plots need, for the model and each baseline over all pairs."""
    return {
        scorer: {"precision_recall": tally.precision_recall(), "calibration": tally.calibration()}
        for (name, scorer), tally in board.tallies.items()
        if name == ALL and tally.counts.any()
    }
