"""Decisions as people read them: with their candidates, and a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.decisions import without_names
from atomlink.matching.ranker import Ranking
from atomlink.numeric.arrays import Array, Ragged
from atomlink.text.comparison import differences
from atomlink.text.differences import unexplained

_CANDIDATES_SHOWN = 5


@dataclass(frozen=True)
class Candidate:
    concept: str
    name: str
    probability: float
    evidence: str


@dataclass(frozen=True)
class Decision:
    entry: SourceConcept
    concept: str  # empty for no match
    concept_name: str
    confidence: float
    status: str
    reason: str
    candidates: list[Candidate] = field(default_factory=list)
    new_concept: str = ""

    @property
    def answer(self) -> str:
        """Empty for a code that is ignored, or whose NEW was rejected."""
        return self.concept or NEW * bool(self.new_concept)


@dataclass(frozen=True)
class Explainer:
    queries: Catalog
    targets: Catalog
    ids: Sequence[str]
    ranking: Ranking
    hidden: Array | None = None  # marks the targets' names that must not be quoted

    @cached_property
    def _rows(self) -> Ragged:
        order = np.argsort(-self.ranking.probability, kind="stable")
        return Ragged.grouping(self.ranking.proposals.query[order], order, self.queries.size)

    @cached_property
    def _with_hidden_names(self) -> set[int]:
        if self.hidden is None:
            return set()
        return set(
            np.intersect1d(self.targets.concept_of[self.hidden], self.ranking.proposals.concept).tolist()
        )

    def explained(
        self, entry: SourceConcept, query: int, concept: int, confidence: float, status: str, reason: str
    ) -> Decision:
        """With its candidates, and with what the hierarchy adds to its reason."""
        proposals, rows = self.ranking.proposals, self._rows.row(query)
        candidates = [
            Candidate(
                str(self.ids[proposals.concept[row]]),
                self._label(proposals.concept[row]),
                float(self.ranking.probability[row]),
                "; ".join(self._evidence(row)),
            )
            for row in rows[:_CANDIDATES_SHOWN]
        ]
        chosen = rows[:1] if concept == NONE else rows[proposals.concept[rows] == concept][:1]
        for row in chosen:
            if proposals.concept[row] in self._with_hidden_names:
                reason = without_names(reason)
            if concept != NONE and status != Status.REVIEWED:
                reason = "; ".join([reason, *self._context(row)])
        if concept == NONE:
            return Decision(entry, "", "", confidence, status, reason, candidates)
        return Decision(
            entry, str(self.ids[concept]), self._label(concept), confidence, status, reason, candidates
        )

    def _label(self, concept: int) -> str:
        return self._text(self.targets.label_rows[concept])

    def _text(self, name: int) -> str:
        return RESTRICTED if self.hidden is not None and self.hidden[name] else self.targets.text(name)

    def _evidence(self, row: int) -> Iterator[str]:
        proposals = self.ranking.proposals
        ours, theirs = self.queries.text(proposals.query_name[row]), self._text(proposals.concept_name[row])
        if ours.casefold() == theirs.casefold():
            yield f"same name “{ours}”"
        else:
            yield f"compared “{ours}” with “{theirs}”"
            if theirs != RESTRICTED:
                yield from map(str, unexplained(differences(ours, theirs, None)))
        yield from self._context(row)

    def _context(self, row: int) -> Iterator[str]:
        context = self.ranking.context
        if context is not None:
            if context["parents_agree"][row] > 0.5:
                yield "their parents match"
            if context["children_agree"][row] > 0.5:
                yield "some of their children match"
            if context["rival"][row] > 0.5:
                yield "another code has a strong claim on it"
