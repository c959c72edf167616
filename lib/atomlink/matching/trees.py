"""The matcher's two stages of trees."""

from atomlink.matching.features import concept_features, context_features
from atomlink.models.trees import Stage

NAMES = Stage(concept_features.prior_logit, concept_features.FEATURES, 130, 5)
CONTEXT = Stage(context_features.prior_logit, context_features.FEATURES, 60, 4)
