"""The string measures and two trivial rules on each test set: at the paper's threshold, and at tuned ones."""

from collections.abc import Collection, Mapping

import numpy as np

from atomlink.evaluation.baselines import trivial_scores
from atomlink.evaluation.metrics import Tally, rates
from atomlink.evaluation.string_measures import MEASURES
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.numeric.arrays import Array
from atomlink.results import Json

PAPER_THRESHOLD = 0.1
_TUNING_PAIRS = 20_000
_THRESHOLDS = np.arange(-100, 101) / 100


def string_baselines(
    generic: PairFile, sets: Mapping[str, PairFile], halves: Mapping[str, Mapping[str, Array]]
) -> Json:
    """By set, way of choosing the threshold, and measure. `halves` has the sets' folds by protocol."""
    tuning = generic.take(range(min(len(generic.labels), _TUNING_PAIRS)))
    results: Json = {name: {} for name in sets}
    scores = {name: _scores(pairs) for name, pairs in sets.items()}
    for measure, for_tuning in _scores(tuning).items():
        scored = {name: (scores[name][measure], np.array(pairs.labels)) for name, pairs in sets.items()}
        tallies = {name: Tally.of(*own) for name, own in scored.items()}
        thresholds = {"paper": PAPER_THRESHOLD} if measure in MEASURES else {}
        thresholds["generic"] = Tally.of(for_tuning, np.array(tuning.labels)).best_threshold()
        thresholds["tests"] = _best_on_average(tallies.values())
        for name, tally in tallies.items():
            for way, threshold in thresholds.items():
                results[name].setdefault(way, {})[measure] = tally.metrics(threshold)
        for protocol, by_set in halves.items():
            for name, half in by_set.items():
                one, other = (Tally.of(*(own[half == side] for own in scored[name])) for side in (0, 1))
                results[name].setdefault(protocol, {})[measure] = rates(
                    one.confusion(other.best_threshold()) + other.confusion(one.best_threshold())
                )
    return results


def _best_on_average(tallies: Collection[Tally]) -> float:
    """One threshold for all test sets, chosen on their answers, as she chooses hers."""
    return float(max(_THRESHOLDS, key=lambda at: sum(rates(own.confusion(at))["f1"] for own in tallies)))


def _scores(pairs: PairFile) -> dict[str, Array]:
    texts = [(a.text.lower(), b.text.lower()) for a, b in zip(pairs.left, pairs.right, strict=True)]
    measured = {name: np.array([measure(*pair) for pair in texts]) for name, measure in MEASURES.items()}
    return trivial_scores(measured["jaccard"]) | measured
