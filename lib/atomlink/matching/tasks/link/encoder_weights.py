"""What an encoder's cosines are worth beside the words, judged on the catalog's own synonyms."""

import numpy as np

from atomlink.matching.adjustment import Adjustment, Lists
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features.general import COSINES
from atomlink.matching.index.index import Index
from atomlink.matching.ranker import Ranker, beside_cosines
from atomlink.matching.tasks.link.readings import readings
from atomlink.numeric.arrays import Array

_MOST_TERMS, _CANDIDATES = 2000, 20
_ANSWERLESS = 0.1  # the share of the terms whose whole concept is hidden
# Where a catalog has few synonyms or none, the encoder still has a say in the order of close candidates.
_PRIOR = Adjustment(
    np.array([3.0 * (name == "best_cosine_behind") for name in ("logit", *COSINES, "constant")]),
    np.zeros(0, np.uint64),
    np.zeros(0),
)


def weigh_encoder(catalog: Catalog, index: Index, ranker: Ranker, is_unseen: Array, seed: int) -> Adjustment:
    """One name of some concepts looks for the others. The encoder should not have learned from those."""
    rng = np.random.default_rng(seed)
    concepts = rng.permutation(np.flatnonzero(is_unseen & (catalog.members.lengths > 1)))[:_MOST_TERMS]
    if not len(concepts):
        return _PRIOR
    names = catalog.members.values[
        catalog.members.offsets[concepts] + rng.integers(catalog.members.lengths[concepts])
    ]
    is_hidden = np.isin(catalog.concept_of, concepts[rng.random(len(concepts)) < _ANSWERLESS])
    is_hidden[catalog.twins(names).values] = True
    targets, index = catalog.without(is_hidden), index.among(~is_hidden)
    queries = index.read(readings(catalog.names.texts.take(names).to_pylist(), {}), np.arange(len(names)))
    found = index.candidates(queries, targets, _CANDIDATES)
    proposals, features, _ = ranker.judge(queries, targets, index, found, None)
    is_right = found.concept == concepts[found.query]
    cosines = beside_cosines(proposals.general, features)
    fitted = Adjustment.fit(
        Lists.of(found.query, is_right, proposals.general + _PRIOR.corrections(cosines), cosines)
    )
    return fitted._replace(weights=fitted.weights + _PRIOR.weights)
