"""Editors' verdicts on an alignment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atomlink.errors import InputError
from atomlink.formats.mappings.reviews import IGNORE, NEW, Verdict
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.data.catalog import Catalog
from atomlink.matching.matcher import CERTAIN, Proposals, Ranking
from atomlink.numeric.arrays import Array

_ABOVE_ALL = 2


class PairVerdicts(NamedTuple):
    """Of an asking class and an offered one."""

    accepted: set[tuple[int, int]]
    rejected: set[tuple[int, int]]
    closed: set[int]  # the asking classes that are to have no match
    given: list[tuple[int, str, str, str, str]]  # as the review page keeps them

    @classmethod
    def of(
        cls,
        verdicts: Sequence[Verdict],
        asking: Sequence[SourceConcept],
        offered: Sequence[SourceConcept],
        one_to_one: bool,
    ) -> "PairVerdicts":
        """A later verdict wins. A pair may be named in either order."""
        ours, theirs = ({own.curie: at for at, own in enumerate(side)} for side in (asking, offered))
        last: dict[int, dict[str, Verdict]] = {}
        for verdict in verdicts:
            ends = (verdict.code, verdict.concept), (verdict.concept, verdict.code)
            fitting = [(a, b) for a, b in ends if a in ours and (b in theirs or b in (NEW, IGNORE))]
            if not fitting:
                raise InputError(
                    f"{verdict.place}: {verdict.code} and {verdict.concept} are not a class of each ontology."
                )
            own, other = last.setdefault(ours[fitting[0][0]], {}), fitting[0][1]
            for earlier in [key for key, was in own.items() if was.is_accepted and verdict.is_accepted]:
                if one_to_one or not {earlier, other} <= theirs.keys():
                    del own[earlier]
            own[other] = verdict
        found = cls(set(), set(), set(), [])
        for query, other, verdict in ((query, *item) for query, own in last.items() for item in own.items()):
            if other in theirs:
                (found.accepted if verdict.is_accepted else found.rejected).add((query, theirs[other]))
            elif verdict.is_accepted:
                found.closed.add(query)
            word = "ignore" if other == IGNORE else "accept" if verdict.is_accepted else "reject"
            found.given.append((query, other * (other != IGNORE), word, "", verdict.comment))
        return found

    def applied(
        self, ranking: Ranking, confidence: Array, queries: Catalog, targets: Catalog
    ) -> tuple[Ranking, Array]:
        """With a proposal for every accepted pair, and for those a confidence above all others."""
        proposals = ranking.proposals
        pairs = list(zip(proposals.query.tolist(), proposals.concept.tolist(), strict=True))
        is_barred = [pair in self.rejected or pair[0] in self.closed for pair in pairs]
        confidence = np.where(
            [pair in self.accepted for pair in pairs], _ABOVE_ALL, np.where(is_barred, 0, confidence)
        )
        query, concept = np.array(sorted(self.accepted - set(pairs)), int).reshape(-1, 2).T
        ones = np.ones(len(query))
        added = Proposals(
            query, concept, CERTAIN * ones, queries.label_rows[query], targets.label_rows[concept]
        )
        context = None if ranking.context is None else np.pad(ranking.context, [(0, len(query)), (0, 0)])
        probability = np.append(ranking.probability, ones)
        ranking = Ranking(
            Proposals.joined([proposals, added]), probability, ranking.probability_of_none, context
        )
        return ranking, np.append(confidence, _ABOVE_ALL * ones)
