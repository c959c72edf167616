"""From a pair's features to its score: trees that correct the rule "they share a name".

One head judges by names alone, and one with context.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.pair_features import COSINE, IS_SHARED, pair_features
from atomlink.models.trees import Stage, Trees
from atomlink.numeric.arrays import Array

_ARRAYS = ("head.names", "head.context")  # in a stored model


def prior_logit(features: Array) -> Array:
    """A shared name says yes. Without one, only a very near name does."""
    return np.where(features[:, IS_SHARED] > 0, 3, 12 * (features[:, COSINE] - 0.9))


_STAGE = Stage(prior_logit, {}, 120, 5)


@dataclass(frozen=True)
class PairHead:
    trees: tuple[Trees, ...] = (Trees(_STAGE), Trees(_STAGE))  # as `pair_features` lists the heads

    @classmethod
    def is_in(cls, arrays: Mapping[str, Array]) -> bool:
        return _ARRAYS[0] in arrays

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "PairHead":
        return cls(tuple(Trees.load(_STAGE, arrays[name]) for name in _ARRAYS))

    def arrays(self) -> dict[str, Array]:
        return {name: trees.export() for name, trees in zip(_ARRAYS, self.trees, strict=True)}

    def scores(self, encoder: SubwordEncoder, atoms: SubwordFeatures, left: Array, right: Array) -> Array:
        has_context = atoms.has_context(left) | atoms.has_context(right)
        scores = self.of_features(pair_features(encoder, atoms, left, right), has_context)
        return atoms.vetted(scores, left, right)

    def of_features(self, features: list[Array], has_context: Array) -> Array:
        """The mean over both sides' logits, so that their order cannot matter."""
        logits = np.zeros(len(has_context))
        for trees, own, rows in zip(self.trees, features, (~has_context, has_context), strict=False):
            logits[rows] = trees.logits(own[:, rows].reshape(-1, own.shape[2])).reshape(2, -1).mean(0)
        return expit(logits)
