"""A few weights on top of the ranker's logit, fitted in seconds to one site's examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from atomlink.models.trees import shares
from atomlink.numeric.arrays import Array, Ragged, look_up

_STEPS = 60
_OF_FEATURES = 0.1  # how far the prior lets a feature move the logit, for each standard deviation of it
_LEAST_DEVIATION = 0.25


class Lists(NamedTuple):
    """Candidates whose answers are known."""

    query: Array
    is_right: Array
    logit: Array
    features: Array
    wordings: Ragged  # hashes of the words, and pairs of words, in which each differs from its query
    wording_weights: Array  # for each of those

    @classmethod
    def joined(cls, parts: "Sequence[Lists]") -> "Lists":
        columns = zip(*parts, strict=True)
        return cls._make(
            (Ragged.concatenate if isinstance(own[0], Ragged) else np.concatenate)(own) for own in columns
        )

    def take(self, rows: Array) -> "Lists":
        places = Ragged(np.arange(len(self.wording_weights)), self.wordings.offsets).take(rows)
        return Lists(
            self.query[rows],
            self.is_right[rows],
            self.logit[rows],
            self.features[rows],
            Ragged(self.wordings.values[places.values], places.offsets),
            self.wording_weights[places.values],
        )


class Adjustment(NamedTuple):
    weights: Array  # of each feature, and last of a constant
    wordings: Array  # ascending
    wording_weights: Array

    @classmethod
    def fit(cls, lists: Lists) -> "Adjustment":
        """A softmax over each query's candidates and "none". A prior holds every weight near zero."""
        from scipy.optimize import minimize

        if not len(lists.query):
            return cls(np.zeros(lists.features.shape[1] + 1), np.zeros(0, np.uint64), np.zeros(0))
        # What no right answer has shown would only be learned as noise.
        known = np.unique(lists.wordings.take(np.flatnonzero(lists.is_right)).values)
        features, wordings = lists.features, _counts(known, lists.wordings, lists.wording_weights)
        centres, scales = features.mean(0), _OF_FEATURES / np.maximum(features.std(0), _LEAST_DEVIATION)
        dense = np.column_stack([(features - centres) * scales, np.ones(len(features), np.float32)])
        size, by_wording = dense.shape[1], wordings.T.tocsr()

        def loss(given: Array) -> tuple[float, Array]:
            weights = given.astype(np.float32)
            logits = lists.logit + dense @ weights[:size] + wordings @ weights[size:]
            probability, of_none = shares(lists.query, logits)
            errors = (probability - lists.is_right).astype(np.float32)
            surprise = -np.log(of_none).sum() - logits[lists.is_right].sum(dtype=float)
            return surprise + given @ given / 2, np.append(errors @ dense, by_wording @ errors) + given

        start = np.zeros(size + len(known))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
        weights = found[: size - 1] * scales
        return cls(np.append(weights, found[size - 1] - weights @ centres), known, found[size:])

    def logits(self, lists: Lists) -> Array:
        of_wordings = _counts(self.wordings, lists.wordings, lists.wording_weights) @ self.wording_weights
        return (
            lists.logit
            + lists.features @ self.weights[:-1].astype(np.float32)
            + self.weights[-1]
            + of_wordings
        )


def _counts(known: Array, wordings: Ragged, weights: Array) -> sparse.csr_array:
    places = look_up(known, wordings.values)
    kept = np.flatnonzero(places >= 0)
    cells = weights[kept].astype(np.float32), places[kept], kept.searchsorted(wordings.offsets)
    return sparse.csr_array(cells, (len(wordings.lengths), len(known)))
