"""The one ranker. It shares out each query's probability among its candidates and "none of them".

Its general trees ship with atomlink. Free text needs no more. A vocabulary's codes have several names and
relatives, which a matcher weighs too.
"""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from atomlink.config import Settings
from atomlink.formats.files import read_bytes
from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.features import general
from atomlink.matching.features.context_features import Shortlist, context_features
from atomlink.matching.features.general import Comparison
from atomlink.matching.index.index import Candidates, Index, Likeness, Queries
from atomlink.matching.matcher import Matcher
from atomlink.matching.vetting import vetted
from atomlink.models.trees import Stage, Trees, shares
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.storage import Location
from atomlink.text.meaning import Relation, relations
from atomlink.text.usage import Usage

WEIGHTS = "general_trees.json.gz"
CERTAIN = 12.0  # The logit of a match that a rule or a reviewer has settled.
_EVEN_MERIT, _STEEPNESS = 0.7, 8  # The trees start from the merit, of which this much is an even chance.
GENERAL = Stage(
    lambda features: _STEEPNESS * (features["merit"] - _EVEN_MERIT),
    general.FEATURES,
    rounds=100,
    depth=3,
    parameters={"eta": 0.2, "subsample": 1, "colsample_bytree": 0.5, "lambda": 10},
)
_WRITTEN_ALIKE, _NEAR_LEAD = 3.0, 5  # A matcher's lowest logit for such names, among so many candidates.
_NEARLY_COVERED = 0.8
# Weights that are fitted to a catalog's own synonyms mislead, as those are unlike its users' terms.
_OF_COSINES = 4
_CLEAR_BY_WORDS, _CLEAR_LEAD = 2, 1  # logits that make an even chance, where no relatives agree


class Proposals(NamedTuple):
    """Candidates in the order of their queries, judged by names alone."""

    query: Array
    concept: Array
    logit: Array
    general: Array  # the logit of the general trees
    query_name: Array  # the two names that match best
    concept_name: Array

    @classmethod
    def certain(cls, query: Array, concept: Array, queries: Catalog, targets: Catalog) -> "Proposals":
        logits = np.full(len(query), CERTAIN, np.float32)
        return cls(query, concept, logits, logits, queries.label_rows[query], targets.label_rows[concept])

    @classmethod
    def joined(cls, parts: "list[Proposals]") -> "Proposals":
        rows, logits = np.zeros(0, int), np.zeros(0, np.float32)
        return cls(
            *map(np.concatenate, zip(cls(rows, rows, logits, logits, rows, rows), *parts, strict=True))
        )

    def take(self, rows: Array) -> "Proposals":
        return Proposals(*(column[rows] for column in self))


class Judged(NamedTuple):
    """The proposals for some free text, and what they rest on."""

    proposals: Proposals
    features: Array
    relation: Array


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

    def choices(self) -> tuple[Array, Array]:
        """For each query, its concept or NONE, and the probability of that."""
        best = self.best()
        probability = np.append(self.probability, 0)[best]
        concept = np.where(
            probability > self.probability_of_none, np.append(self.proposals.concept, NONE)[best], NONE
        )
        return concept, np.maximum(probability, self.probability_of_none)


@dataclass(frozen=True)
class Ranker:
    general: Trees
    calibration: Calibration = field(default_factory=Calibration.unfitted)
    matcher: Matcher | None = None

    @classmethod
    def of(cls, settings: Settings, matcher: Matcher | None = None) -> "Ranker":
        trees = general_trees(settings.matcher.weights)
        return cls(trees, matcher.calibration, matcher) if matcher else cls(trees)

    def judge(
        self, queries: Queries, targets: Catalog, index: Index, candidates: Candidates, usage: Usage | None
    ) -> Judged:
        """For free text: each query is a term, whose first name is how it was written."""
        compared = Comparison.of(queries, targets, index, candidates)
        features = compared.features(index.vectors.stored if index.vectors else None)
        logits = general_logits = self.general.logits(features)
        if queries.vectors:
            logits = logits + _OF_COSINES * features["best_cosine_behind"]
        may_be_alike = (candidates.likeness > Likeness.INITIALS) | (features["initials_covered"] > 2)
        may_be_alike |= np.minimum(features["term_covered"], features["name_covered"]) > _NEARLY_COVERED
        terms = queries.catalog.names.texts.take(queries.catalog.label_rows[candidates.query])
        names = compared.concept_name.copy()
        names[may_be_alike] = targets.written_most_like(terms.filter(may_be_alike), names[may_be_alike])
        logits, relation = vetted(
            candidates.query, logits, may_be_alike, terms, targets.names.texts.take(names), usage
        )
        ours = queries.origins[compared.query_name]
        proposals = Proposals(candidates.query, candidates.concept, logits, general_logits, ours, names)
        return Judged(proposals, features, relation)

    def shortlists(
        self, queries: Catalog, rows: Array, targets: Catalog, index: Index, limit: int
    ) -> Iterator[tuple[Candidates, Array]]:
        """For a vocabulary's codes, a part at a time: their candidates, and those's general logits."""
        index = index.among(targets.concept_of != NONE)
        for part in index.parts(queries, rows):
            if len((candidates := index.candidates(part, targets, limit)).query):
                yield (
                    candidates,
                    self.general.logits(Comparison.of(part, targets, index, candidates).features()),
                )

    def propose(
        self, queries: Catalog, rows: Array, targets: Catalog, index: Index, limit: int
    ) -> Iterator[Proposals]:
        assert self.matcher
        for (query, concept, *_), general_logits in self.shortlists(queries, rows, targets, index, limit):
            logits, *names = self.matcher.logits(queries, targets, query, concept)
            found = Proposals(query, concept, logits, general_logits, *names)
            yield _raised_if_written_alike(found, queries, targets)

    def rank(
        self,
        queries: Catalog,
        targets: Catalog,
        proposals: Proposals,
        claimed: Array | None = None,
        or_by_words: bool = False,
    ) -> Ranking:
        """A matcher weighs each proposal against its rivals and its relatives' proposals.

        One that had few synonyms to learn from knows only equal names. With `or_by_words`, the general
        trees may speak for a pair too, if each of the two is the other's clear favourite.
        """
        logits, context = proposals.logit, None
        if self.matcher and len(logits):
            shortlist = Shortlist.of(queries, targets, proposals.query, proposals.concept)
            context = context_features(shortlist, logits, proposals.general, claimed)
            logits = self.matcher.context_trees.logits(context)
            logits = np.maximum(logits, _by_words(context)) if or_by_words else logits
            held = self.matcher.vetted(logits, queries, targets, proposals.query_name, proposals.concept_name)
            logits = np.where(proposals.logit == CERTAIN, logits, held)
        return Ranking(proposals, *shares(proposals.query, logits, queries.size), context)


@cache
def general_trees(file: str = "") -> Trees:
    """Those of a file, or else the shipped ones."""
    if file:
        stored = read_bytes(Location.of(file))
    else:
        stored = gzip.decompress(resources.files("atomlink.matching").joinpath(WEIGHTS).read_bytes())
    return Trees.load(GENERAL, np.frombuffer(stored, np.uint8))


def _by_words(context: Array) -> Array:
    lead = np.minimum(
        context["general_lead_over_other_candidates"], context["general_lead_over_other_queries"]
    )
    relatives = 2 * context["parents_agree"] + np.minimum(context["children_agree"], 1)
    return np.minimum(context["general_logit"] - _CLEAR_BY_WORDS, lead - _CLEAR_LEAD) + relatives


def _raised_if_written_alike(found: Proposals, queries: Catalog, targets: Catalog) -> Proposals:
    """For queries that meet no equal key, as keys do not know a dose in other units, for example."""
    has_equal_key = queries.names.keys[found.query_name] == targets.names.keys[found.concept_name]
    is_due = ~np.isin(found.query, found.query[has_equal_key]) & (found.logit < _WRITTEN_ALIKE)
    rows = np.flatnonzero(is_due & (ranks_by(found.query, found.logit) < _NEAR_LEAD))
    ours = queries.names.texts.take(found.query_name[rows])
    theirs = targets.names.texts.take(found.concept_name[rows])
    logits = found.logit.copy()
    logits[rows[relations(ours, theirs) == Relation.WRITTEN_ALIKE]] = _WRITTEN_ALIKE
    return found._replace(logit=logits)
