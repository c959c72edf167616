"""Decisions as people read them: with their candidates, and a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from atomlink.formats.mappings.reviews import NEW
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.features.context_features import COLUMN
from atomlink.matching.matcher import Ranking
from atomlink.numeric.arrays import Array, Ragged
from atomlink.text.stems import words_only_in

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

    def decide(
        self, entry: SourceConcept, query: int, concept: int, confidence: float, status: str, why: str = ""
    ) -> Decision:
        """`why` replaces the matcher's own reason."""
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
        if concept != NONE:
            why = why or "; ".join(self._evidence(rows[proposals.concept[rows] == concept][0]))
            return Decision(
                entry, str(self.ids[concept]), self._label(concept), confidence, status, why, candidates
            )
        if not why and candidates:
            best = candidates[0]
            nearest = f"{best.concept} ({best.probability:.2f})"
            why = f"no candidate is likely; the nearest is {nearest}: {best.evidence}"
        return Decision(entry, "", "", confidence, status, why or "no concept has a similar name", candidates)

    def _label(self, concept: int) -> str:
        return self._text(self.targets.label_rows[concept])

    def _text(self, name: int) -> str:
        return RESTRICTED if self.hidden is not None and self.hidden[name] else self.targets.text(name)

    def _evidence(self, row: int) -> Iterator[str]:
        proposals, context = self.ranking.proposals, self.ranking.context
        ours, theirs = self.queries.text(proposals.query_name[row]), self._text(proposals.concept_name[row])
        if (
            self.queries.names.keys[proposals.query_name[row]]
            == self.targets.names.keys[proposals.concept_name[row]]
        ):
            yield (
                f"same name “{ours}”"
                if ours.casefold() == theirs.casefold()
                else f"same words in “{ours}” and “{theirs}”"
            )
        else:
            yield f"compared “{ours}” with “{theirs}”"
            if theirs != RESTRICTED:
                only = (" ".join(words_only_in(*names)) for names in ((ours, theirs), (theirs, ours)))
                yield "they differ in " + " / ".join(words or "nothing" for words in only)
        if context is not None:
            if context[row, COLUMN.parents_agree] > 0.5:
                yield "their parents match"
            if context[row, COLUMN.children_agree] > 0.5:
                yield "some of their children match"
            if context[row, COLUMN.rival] > 0.5:
                yield "another code has a strong claim on it"
