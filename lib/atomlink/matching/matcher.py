"""The ranker's weights for vocabularies, learned from one release, two ontologies or some pairs."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from atomlink.distributed.watchdog import heartbeat
from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features import concept_features, context_features
from atomlink.matching.features.word_model import WordModel
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.vetting import without_opposites
from atomlink.models.trees import Stage, Trees
from atomlink.numeric.arrays import Array, slices_of_weight

NAMES = Stage(concept_features.prior_logit, concept_features.FEATURES, 130, 5)
CONTEXT = Stage(context_features.prior_logit, context_features.FEATURES, 60, 4)
_NAMES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Matcher:
    word_model: WordModel
    name_trees: Trees = field(default_factory=lambda: Trees(NAMES))
    context_trees: Trees = field(default_factory=lambda: Trees(CONTEXT))
    calibration: Calibration = field(default_factory=Calibration.unfitted)
    known: KnownSynonyms = field(default_factory=KnownSynonyms)

    def logits(self, one: Catalog, other: Catalog, left: Array, right: Array) -> tuple[Array, Array, Array]:
        """For pairs of concepts, by their names. And the two names of each pair that match best."""
        features, ours, theirs = concept_features.compare(self.word_model, one, other, left, right)
        return self.vetted(self.name_trees.logits(features), one, other, ours, theirs), ours, theirs

    def scores(self, catalog: Catalog, left: Array, right: Array) -> Array:
        """For pairs of one catalog's concepts, and the same in either order."""
        logits, sizes = np.full(len(left), -np.inf), catalog.members.lengths
        named = np.flatnonzero((sizes[left] > 0) & (sizes[right] > 0))
        for part in slices_of_weight(sizes[left[named]] + sizes[right[named]], _NAMES_AT_ONCE):
            a, b = left[named[part]], right[named[part]]
            both_ways = self.logits(catalog, catalog, np.append(a, b), np.append(b, a))[0]
            logits[named[part]] = both_ways.reshape(2, -1).mean(0)
            heartbeat()
        return expit(logits)

    def vetted(self, logits: Array, one: Catalog, other: Catalog, left: Array, right: Array) -> Array:
        if self.word_model.is_of_format_1:
            return logits
        return without_opposites(logits, one.names.texts, other.names.texts, left, right)
