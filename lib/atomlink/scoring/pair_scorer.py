"""A stored model, ready to score pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from atomlink.datasets.model_inputs import inputs_of
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.parallel import on_threads
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.datasets.staged_names import atom_names
from atomlink.evaluation.metrics import rounded
from atomlink.formats.tabular.pair_files import Term
from atomlink.migrations.format_2_heads import Format2Heads
from atomlink.model_store import StoredModel
from atomlink.models.batches import Features
from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.name_batches import NamePacker
from atomlink.models.subword.pair_head import PairHead
from atomlink.numeric.arrays import Array
from atomlink.text.names import NameEncoder, Names

Score = Callable[[Array, Array], Array]
Encode = Callable[[Array], Array]


def encoding(encoder: NameEncoder, names: Names) -> Encode:
    return lambda atoms: encoder.name_vectors(names.take(atoms))


class PairScorer(Protocol):
    def of_terms(self, terms: Sequence[Term]) -> Score:
        """Scores for pairs of places in `terms`."""

    def of_atoms(self, tables: PinnedTables, cache: NodeCache) -> Score:
        """Scores for pairs of atom ids."""

    def name_vectors(self, tables: PinnedTables, cache: NodeCache) -> Encode | None:
        """For atom ids, if the model's names can be searched by their cosines."""


@dataclass(frozen=True)
class NetworkScorer:
    model: StoredModel

    def of_terms(self, terms: Sequence[Term]) -> Score:
        return self._scoring(*inputs_of(self.model.card.kind).of_terms(terms, self.model.card))

    def of_atoms(self, tables: PinnedTables, cache: NodeCache) -> Score:
        card = self.model.card
        return self._scoring(inputs_of(card.kind).of_atoms(tables, card, cache), tables.words())

    def name_vectors(self, tables: PinnedTables, cache: NodeCache) -> Encode | None:
        card = self.model.card
        if card.kind.reads == "encodings":
            return inputs_of(card.kind).of_atoms(tables, card, cache).pack
        if card.kind.reads == "subwords":
            encoder = self.model.encoder()
            names = atom_names(tables.atoms, cache, card.stemming)
            return partial(encoder.encode, NamePacker.of(names, encoder.shape, encoder.name_words))
        return None

    def _by_head(self, atoms: SubwordFeatures) -> Score:
        encoder, weights = self.model.encoder(), self.model.weights
        head = PairHead.of(weights) if self.model.card.format_version > 2 else Format2Heads(weights)

        def score(left: Array, right: Array) -> Array:
            scores, parts = np.zeros(len(left)), atoms.in_parts(left)
            found = on_threads(lambda rows: head.scores(encoder, atoms, left[rows], right[rows]), parts)
            for rows, own in zip(parts, found, strict=True):
                scores[rows] = own
            return rounded(scores)

        return score

    def _scoring(self, features: Features, words: list[str]) -> Score:
        if isinstance(features, SubwordFeatures):
            return self._by_head(features)
        from atomlink.models.encoder import build_encoder
        from atomlink.scoring.batch_scorer import BatchScorer

        encoder = build_encoder(self.model.card.kind.network, self.model.vectors.shape[1])
        encoder.load(self.model.weights)
        scorer = BatchScorer(encoder, features)
        vectors = inputs_of(self.model.card.kind).vectors(self.model, words)
        return lambda left, right: scorer.scores(left, right, vectors)
