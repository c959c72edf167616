"""Any stored model as a scorer of pairs, the matcher included."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.evaluation.metrics import rounded
from atomlink.formats.tabular.pair_files import Term
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.matcher import Matcher
from atomlink.matching.matcher_store import load_matcher
from atomlink.model_store import load_model, read_card
from atomlink.numeric.arrays import Array
from atomlink.scoring.pair_scorer import Encode, NetworkScorer, PairScorer, Score, encoding
from atomlink.storage import Location


def scorer_of(folder: Location, looks_up: bool = False) -> PairScorer:
    """`looks_up` lets a matcher answer from its release's synonyms, which no evaluation may."""
    return (
        _MatcherScorer(load_matcher(folder), looks_up)
        if read_card(folder).kind.reranks
        else NetworkScorer(load_model(folder))
    )


@dataclass(frozen=True)
class _MatcherScorer:
    matcher: Matcher
    looks_up: bool

    def of_terms(self, terms: Sequence[Term]) -> Score:
        catalog = self.matcher.word_model.read(Catalog.of_terms(terms))
        keys, known = (
            catalog.names.keys[catalog.label_rows],
            self.matcher.known if self.looks_up else KnownSynonyms(),
        )
        return lambda left, right: rounded(
            np.maximum(self.matcher.scores(catalog, left, right), known.join(keys[left], keys[right]))
        )

    def of_atoms(self, tables: PinnedTables, cache: NodeCache) -> Score:
        """An atom stands for its source concept, with all that one's names."""
        units = self.matcher.word_model.view(ReleaseView(tables.atoms, tables.edges, cache)).units

        def score(left: Array, right: Array) -> Array:
            ends = np.sort(units.concept_of[np.stack([left, right])], axis=0).astype(np.int64)
            distinct, place = np.unique(ends[0] * units.size + ends[1], return_inverse=True)
            a, b = np.divmod(distinct, units.size)
            return rounded(np.where(a == b, 1, self.matcher.scores(units, a, b)))[place]

        return score

    def name_vectors(self, tables: PinnedTables, cache: NodeCache) -> Encode:
        words = self.matcher.word_model
        return encoding(words.encoder, words.view(ReleaseView(tables.atoms, tables.edges, cache)).names)
