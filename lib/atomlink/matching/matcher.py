"""The matcher: what it knows of words, its two stages of trees, and its calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atomlink.distributed.watchdog import heartbeat
from atomlink.matching.calibration import Calibration, shares
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.features.concept_features import compare
from atomlink.matching.features.context_features import Shortlist, context_features
from atomlink.matching.features.word_model import WordModel
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.retrieval.candidates import Index
from atomlink.models.trees import Trees
from atomlink.numeric.arrays import Array, ranks_by, slices_of_weight
from atomlink.text.meaning import Relation, relations

CERTAIN = 12.0  # The logit of a match that a rule or a reviewer has settled.
_OPPOSITE = -1.5  # The highest logit of names that cannot mean the same.
_WRITTEN_ALIKE = 3.0  # The lowest of those that general rules make the same.
_NEAR_LEAD = 5  # candidates
_NAMES_AT_ONCE = 100_000


class Proposals(NamedTuple):
    """Candidates in the order of their queries, judged by names alone."""

    query: Array
    concept: Array
    logit: Array
    query_name: Array  # the two names that match best
    concept_name: Array

    @classmethod
    def joined(cls, parts: "list[Proposals]") -> "Proposals":
        none = np.zeros(0, int)
        return cls(
            *map(
                np.concatenate, zip(cls(none, none, np.zeros(0, np.float32), none, none), *parts, strict=True)
            )
        )

    def take(self, rows: Array) -> "Proposals":
        return Proposals(*(column[rows] for column in self))


@dataclass(frozen=True)
class Ranking:
    proposals: Proposals
    probability: Array  # for each proposal
    probability_of_none: Array  # for each query
    context: Array | None = None

    def best(self) -> Array:
        """For each query, the row of its likeliest candidate, or NONE."""
        rows = np.flatnonzero(ranks_by(self.proposals.query, self.probability) == 0)
        best = np.full(len(self.probability_of_none), NONE)
        best[self.proposals.query[rows]] = rows
        return best

    def decisions(self) -> tuple[Array, Array]:
        """For each query, its concept or NONE, and the probability of that."""
        best = self.best()
        probability = np.append(self.probability, 0)[best]
        concept = np.where(
            probability > self.probability_of_none, np.append(self.proposals.concept, NONE)[best], NONE
        )
        return concept, np.maximum(probability, self.probability_of_none)


@dataclass(frozen=True)
class Matcher:
    word_model: WordModel
    name_trees: Trees
    context_trees: Trees
    calibration: Calibration
    known: KnownSynonyms = field(default_factory=KnownSynonyms)

    def propose(
        self, queries: Catalog, rows: Array, targets: Catalog, index: Index, limit: int
    ) -> Iterator[Proposals]:
        for query, concept in index.candidates(queries, rows, targets, limit):
            features, *names = compare(self.word_model, queries, targets, query, concept)
            logits = self._vetted(self.name_trees.logits(features), queries, targets, *names)
            yield self._raised_if_written_alike(Proposals(query, concept, logits, *names), queries, targets)

    def rank(
        self, queries: Catalog, targets: Catalog, proposals: Proposals, claimed: Array | None = None
    ) -> Ranking:
        logits, context = proposals.logit, None
        if len(logits):
            shortlist = Shortlist.of(queries, targets, proposals.query, proposals.concept)
            context = context_features(shortlist, logits, claimed)
            logits = self.context_trees.logits(context)
            vetted = self._vetted(logits, queries, targets, proposals.query_name, proposals.concept_name)
            logits = np.where(proposals.logit == CERTAIN, logits, vetted)
        return Ranking(proposals, *shares(proposals.query, logits, queries.size), context)

    def scores(self, catalog: Catalog, left: Array, right: Array) -> Array:
        """For pairs of one catalog's concepts, by their names, and the same in either order."""
        logits, sizes = np.full(len(left), -np.inf), catalog.members.lengths
        named = np.flatnonzero((sizes[left] > 0) & (sizes[right] > 0))
        for part in slices_of_weight(sizes[left[named]] + sizes[right[named]], _NAMES_AT_ONCE):
            a, b = left[named[part]], right[named[part]]
            features, *names = compare(self.word_model, catalog, catalog, np.append(a, b), np.append(b, a))
            both_ways = self._vetted(self.name_trees.logits(features), catalog, catalog, *names)
            logits[named[part]] = both_ways.reshape(2, -1).mean(0)
            heartbeat()
        return expit(logits)

    def _vetted(self, logits: Array, one: Catalog, other: Catalog, left: Array, right: Array) -> Array:
        """Given the names that match best."""
        rows, logits = np.flatnonzero((logits > _OPPOSITE) & self.word_model.is_current), logits.copy()
        found = relations(one.names.texts.take(left[rows]), other.names.texts.take(right[rows]))
        logits[rows[found == Relation.OPPOSITE]] = _OPPOSITE
        return logits

    def _raised_if_written_alike(self, found: Proposals, queries: Catalog, targets: Catalog) -> Proposals:
        """For queries that meet no equal key, as keys do not know a dose in other units, for example."""
        has_equal_key = queries.names.keys[found.query_name] == targets.names.keys[found.concept_name]
        is_due = ~np.isin(found.query, found.query[has_equal_key]) & (found.logit < _WRITTEN_ALIKE)
        is_due &= (ranks_by(found.query, found.logit) < _NEAR_LEAD) & self.word_model.is_current
        rows = np.flatnonzero(is_due)
        texts = (
            queries.names.texts.take(found.query_name[rows]),
            targets.names.texts.take(found.concept_name[rows]),
        )
        logits = found.logit.copy()
        logits[rows[relations(*texts) == Relation.WRITTEN_ALIKE]] = _WRITTEN_ALIKE
        return found._replace(logit=logits)
