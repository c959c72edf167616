"""Decisions as people read them: with their candidates, and a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from atomlink.arrays import Array, Ragged
from atomlink.formats.ontology import Entry
from atomlink.matching.catalog import NONE, Catalog
from atomlink.matching.context import CHILDREN_AGREE, PARENTS_AGREE, RIVAL
from atomlink.matching.matcher import Ranking
from atomlink.matching.words import stems
from atomlink.text import RESTRICTED, default_tokens

_CANDIDATES_SHOWN = 5


@dataclass(frozen=True)
class Candidate:
    concept: str
    name: str
    chance: float
    evidence: str


@dataclass(frozen=True)
class Decision:
    entry: Entry
    concept: str  # empty for no match
    concept_name: str
    confidence: float
    status: str
    reason: str
    candidates: list[Candidate] = field(default_factory=list)
    new_concept: str = ""


class Explainer:
    """`hidden` marks the targets' names that must not be quoted."""

    def __init__(
        self,
        queries: Catalog,
        targets: Catalog,
        ids: Sequence[str],
        ranking: Ranking,
        hidden: Array | None = None,
    ) -> None:
        self._queries, self._targets, self._ids, self._ranking, self._hidden = (
            queries,
            targets,
            ids,
            ranking,
            hidden,
        )
        order = np.argsort(-ranking.chance, kind="stable")
        self._rows = Ragged.grouping(ranking.proposals.query[order], order, queries.size)

    def decide(
        self, entry: Entry, query: int, concept: int, confidence: float, status: str, why: str = ""
    ) -> Decision:
        """`why` replaces the matcher's own reason."""
        proposals, rows = self._ranking.proposals, self._rows.row(query)
        candidates = [
            Candidate(
                str(self._ids[proposals.concept[row]]),
                self._label(proposals.concept[row]),
                float(self._ranking.chance[row]),
                "; ".join(self._evidence(row)),
            )
            for row in rows[:_CANDIDATES_SHOWN]
        ]
        if concept != NONE:
            why = why or "; ".join(self._evidence(rows[proposals.concept[rows] == concept][0]))
            return Decision(
                entry, str(self._ids[concept]), self._label(concept), confidence, status, why, candidates
            )
        if not why and candidates:
            best = candidates[0]
            why = (
                f"no candidate is likely; the nearest is {best.concept} ({best.chance:.2f}): {best.evidence}"
            )
        return Decision(entry, "", "", confidence, status, why or "no concept has a similar name", candidates)

    def _label(self, concept: int) -> str:
        return self._text(self._targets.label_rows[concept])

    def _text(self, name: int) -> str:
        return RESTRICTED if self._hidden is not None and self._hidden[name] else self._targets.text(name)

    def _evidence(self, row: int) -> Iterator[str]:
        proposals, context = self._ranking.proposals, self._ranking.context
        ours, theirs = self._queries.text(proposals.query_name[row]), self._text(proposals.concept_name[row])
        if (
            self._queries.names.keys[proposals.query_name[row]]
            == self._targets.names.keys[proposals.concept_name[row]]
        ):
            yield (
                f"same name “{ours}”"
                if ours.casefold() == theirs.casefold()
                else f"same words in “{ours}” and “{theirs}”"
            )
        else:
            yield f"compared “{ours}” with “{theirs}”"
            if theirs != RESTRICTED:
                yield f"they differ in {_only(ours, theirs)} / {_only(theirs, ours)}"
        if context is not None:
            if context[row, PARENTS_AGREE] > 0.5:
                yield "their parents match"
            if context[row, CHILDREN_AGREE] > 0.5:
                yield "some of their children match"
            if context[row, RIVAL] > 0.5:
                yield "another code has a strong claim on it"


def _only(name: str, other: str) -> str:
    wanted = set(stems(name)) - set(stems(other))
    words = [word for word in dict.fromkeys(default_tokens(name)) if wanted.intersection(stems(word))]
    return " ".join(words or sorted(wanted)) or "nothing"
