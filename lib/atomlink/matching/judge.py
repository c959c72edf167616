"""Any stored model as a scorer of pairs, the matcher included."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atomlink.arrays import Array
from atomlink.evaluation.metrics import rounded
from atomlink.formats.pair_files import Term
from atomlink.training.judges import Judge, NetworkJudge, Score
from atomlink.training.model_folder import StoredModel
from atomlink.training.staging import NodeCache
from atomlink.training.tables import Tables


def judge_of(model: StoredModel) -> Judge:
    return _MatcherJudge(model) if model.card.model.name == "matcher" else NetworkJudge(model)


@dataclass(frozen=True)
class _MatcherJudge:
    model: StoredModel

    def of_terms(self, terms: Sequence[Term]) -> Score:
        from atomlink.matching.from_pairs import catalog_of
        from atomlink.matching.matcher import Matcher

        matcher, catalog = Matcher.load(self.model), catalog_of(terms)
        return lambda left, right: rounded(matcher.scores(catalog, left, right))

    def of_atoms(self, tables: Tables, cache: NodeCache) -> Score:
        """An atom stands for its source concept, with all that one's names."""
        from atomlink.matching.atoms import Atoms
        from atomlink.matching.matcher import Matcher

        matcher, units = Matcher.load(self.model), Atoms(tables.atoms, tables.edges, cache).units

        def score(left: Array, right: Array) -> Array:
            ends = np.sort(units.concept_of[np.stack([left, right])], axis=0).astype(np.int64)
            distinct, place = np.unique(ends[0] * units.size + ends[1], return_inverse=True)
            a, b = np.divmod(distinct, units.size)
            return rounded(np.where(a == b, 1, matcher.scores(units, a, b)))[place]

        return score
