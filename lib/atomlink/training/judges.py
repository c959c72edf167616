"""A stored model, ready to score pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from atomlink.arrays import Array
from atomlink.formats.pair_files import Term
from atomlink.models.inputs import Features
from atomlink.training.model_folder import StoredModel
from atomlink.training.staging import NodeCache
from atomlink.training.tables import Tables
from atomlink.training.terms import encode_terms

Score = Callable[[Array, Array], Array]


class Judge(Protocol):
    def of_terms(self, terms: Sequence[Term]) -> Score:
        """Scores for pairs of places in `terms`."""

    def of_atoms(self, tables: Tables, cache: NodeCache) -> Score:
        """Scores for pairs of atom ids."""


@dataclass(frozen=True)
class NetworkJudge:
    model: StoredModel

    def of_terms(self, terms: Sequence[Term]) -> Score:
        encoded = encode_terms(terms, self.model.card)
        return self._scoring(encoded.features, encoded.words)

    def of_atoms(self, tables: Tables, cache: NodeCache) -> Score:
        return self._scoring(cache.features(tables.features, self.model.card.model), tables.words())

    def _scoring(self, features: Features, words: list[str]) -> Score:
        from atomlink.models.build import build_encoder
        from atomlink.training.scorer import Scorer

        encoder = build_encoder(self.model.card.model, self.model.vectors.shape[1])
        encoder.load(self.model.weights)
        scorer, vectors = Scorer(encoder, features), self.model.vectors_for(words)
        return lambda left, right: scorer.scores(left, right, vectors)
