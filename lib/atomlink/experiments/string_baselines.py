"""The string measures on each test set: at the paper's threshold, and at tuned ones."""

from collections.abc import Mapping

import numpy as np

from atomlink.evaluation.metrics import Tally, rates
from atomlink.evaluation.string_measures import MEASURES
from atomlink.formats.tabular.pair_files import PairFile
from atomlink.numeric.arrays import Array
from atomlink.results import Json

PAPER_THRESHOLD = 0.1
_TUNING_PAIRS = 20_000


def string_baselines(
    generic: PairFile, sets: Mapping[str, PairFile], halves: Mapping[str, Mapping[str, Array]]
) -> Json:
    """By set, by the way of choosing the threshold, and by measure. `halves` has each set's folds."""
    tuning = generic.take(range(min(len(generic.labels), _TUNING_PAIRS)))
    results: Json = {name: {way: {} for way in ("paper", "generic", *halves[name])} for name in sets}
    for measure in MEASURES:
        tuned = Tally.of(_scores(measure, tuning), np.array(tuning.labels)).best_threshold()
        for name, pairs in sets.items():
            scores, labels = _scores(measure, pairs), np.array(pairs.labels)
            for way, threshold in (("paper", PAPER_THRESHOLD), ("generic", tuned)):
                results[name][way][measure] = Tally.of(scores, labels).metrics(threshold)
            for protocol, half in halves[name].items():
                one, other = (Tally.of(scores[half == side], labels[half == side]) for side in (0, 1))
                results[name][protocol][measure] = rates(
                    one.confusion(other.best_threshold()) + other.confusion(one.best_threshold())
                )
    return results


def _scores(measure: str, pairs: PairFile) -> Array:
    return np.array(
        [
            MEASURES[measure](a.text.lower(), b.text.lower())
            for a, b in zip(pairs.left, pairs.right, strict=True)
        ]
    )
