"""Editors' verdicts on an alignment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atomlink.errors import InputError
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.ranker import Proposals, Ranking
from atomlink.matching.verdicts.concepts import plain_target, retired_target
from atomlink.matching.verdicts.review import Bound, Review, Target
from atomlink.matching.verdicts.rows import Rows
from atomlink.numeric.arrays import Array

_ABOVE_ALL = 2


def bound_pairs(
    verdicts: Sequence[Verdict],
    asking: Sequence[SourceConcept],
    offered: Sequence[SourceConcept],
    unlisted: list[Verdict] | None = None,
) -> list[Bound]:
    """A pair may be named in either order."""
    ours, theirs = {entry.curie for entry in asking}, {entry.curie: at for at, entry in enumerate(offered)}

    def target_of(verdict: Verdict) -> Target:
        if target := plain_target(verdict):
            return target
        if verdict.concept in theirs:
            return Target(theirs[verdict.concept])
        if verdict.row:  # atomlink offered that class, so an earlier edition had it.
            return retired_target(verdict.concept)
        raise InputError(
            f"{verdict.place}: {verdict.code} and {verdict.concept} are not a class of each ontology."
        )

    turned = (
        own._replace(code=own.concept, concept=own.code)
        if own.concept in ours and own.code in theirs and not (own.code in ours and own.concept in theirs)
        else own
        for own in verdicts
    )
    return Rows.of_entries(asking).bound(turned, target_of, unlisted)


@dataclass(frozen=True)
class PairVerdicts:
    """Of an asking class and an offered one."""

    accepted: dict[tuple[int, int], Verdict]
    rejections: dict[int, list[int]]
    closed: set[int]  # the asking classes that are to have no match

    @classmethod
    def of(cls, review: Review) -> "PairVerdicts":
        bounds = [bound for deciding in review.deciding.values() for bound in deciding]
        accepted = {(own.row, own.target.concept): own.verdict for own in bounds if own.target.concept >= 0}
        return cls(accepted, review.rejections, {own.row for own in bounds if own.target.concept < 0})

    def applied(
        self, ranking: Ranking, confidence: Array, queries: Catalog, targets: Catalog
    ) -> tuple[Ranking, Array]:
        """With a proposal for every accepted pair, and for those a confidence above all others."""
        proposals = ranking.proposals
        pairs = list(zip(proposals.query.tolist(), proposals.concept.tolist(), strict=True))
        is_barred = [pair[1] in self.rejections.get(pair[0], ()) or pair[0] in self.closed for pair in pairs]
        confidence = np.where(
            [pair in self.accepted for pair in pairs], _ABOVE_ALL, np.where(is_barred, 0, confidence)
        )
        query, concept = np.array(sorted(self.accepted.keys() - set(pairs)), int).reshape(-1, 2).T
        ones = np.ones(len(query))
        added = Proposals.certain(query, concept, queries, targets)
        context = (
            None
            if ranking.context is None
            else np.append(ranking.context, np.zeros(len(query), ranking.context.dtype))
        )
        probability = np.append(np.where(is_barred, 0, ranking.probability), ones)
        ranking = Ranking(
            Proposals.joined([proposals, added]), probability, ranking.probability_of_none, context
        )
        return ranking, np.append(confidence, _ABOVE_ALL * ones)
