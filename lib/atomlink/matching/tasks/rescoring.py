"""The matcher's candidates, judged by another trained model."""

import numpy as np

from atomlink.formats.tabular.pair_files import Term
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.ranker import Proposals, Ranking
from atomlink.model_store import StoredModel
from atomlink.numeric.arrays import Array
from atomlink.scoring.pair_scorer import NetworkScorer

_NEIGHBOURS = 20


def rescored(model: StoredModel, queries: Catalog, units: Catalog, proposals: Proposals) -> Ranking:
    """A candidate's score is that of its best-matching name. The model's threshold stands for NEW.

    A name's context is its own source concept, one of the `units`, as it was in training.
    """
    (ours, left), (theirs, right) = (
        np.unique(names, return_inverse=True) for names in (proposals.query_name, proposals.concept_name)
    )
    terms = [
        _term(catalog, name, model) for catalog, names in ((queries, ours), (units, theirs)) for name in names
    ]
    scores = NetworkScorer(model).of_terms(terms)(left, right + len(ours)) if terms else np.zeros(0)
    probability = np.interp(scores, [0, model.card.threshold, 1], [0, 0.5, 1])
    best = np.zeros(queries.size)
    np.maximum.at(best, proposals.query, probability)
    return Ranking(proposals, probability, 1 - best)


def _term(catalog: Catalog, name: int, model: StoredModel) -> Term:
    if not model.card.model.context:
        return Term(catalog.text(name))
    concept = catalog.concept_of[name]

    def all_names(concepts: Array) -> tuple[str, ...]:
        return tuple(catalog.names.texts.take(catalog.members.take(concepts).values).to_pylist())

    relatives = [side.row(concept)[:_NEIGHBOURS] for side in (catalog.parents, catalog.children)]
    labels = (tuple(map(catalog.label, side)) for side in relatives)
    return Term(catalog.text(name), (all_names(np.array([concept])), *labels, *map(all_names, relatives), ()))
