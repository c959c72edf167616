"""Align two ontologies, and measure an alignment against a reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from atomlink.console import warn
from atomlink.formats.mappings.reviews import Verdict
from atomlink.formats.mappings.sssom import Mapping, Reference
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.anchors import anchors, enriched
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.matcher import Matcher, Proposals, Ranking
from atomlink.matching.retrieval.candidates import Index
from atomlink.matching.tasks.decisions import Decision, Explainer
from atomlink.matching.tasks.pair_verdicts import PairVerdicts
from atomlink.matching.training import from_ontologies
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.numeric.arrays import Array
from atomlink.results import Agreement

MATCHED, UNMATCHED, REVIEWED = "matched", "unmatched", "reviewed"
_FEW_ANCHORS = 100


@dataclass(frozen=True)
class Alignment:
    """The smaller ontology's classes look for matches in the larger, whichever file came first."""

    asking: Sequence[SourceConcept]
    offered: Sequence[SourceConcept]
    is_swapped: bool
    queries: Catalog
    targets: Catalog
    ranking: Ranking
    confidence: Array  # for each proposal
    chosen: Array  # rows of the proposals
    verdicts: PairVerdicts
    displaced: dict[int, int]  # the classes that a verdict on another has cost their match, and that match

    def pairs(self) -> list[tuple[SourceConcept, SourceConcept, float, bool]]:
        """A class of the first ontology, one of the second, the confidence, and whether it was reviewed."""
        proposals, found = self.ranking.proposals, []
        for row in self.chosen:
            a, b = self.asking[proposals.query[row]], self.offered[proposals.concept[row]]
            a, b = (b, a) if self.is_swapped else (a, b)
            found.append((a, b, float(self.confidence[row]), self._is_reviewed(row)))
        return sorted(found, key=lambda pair: (pair[0].iri, pair[1].iri))

    def _is_reviewed(self, row: int) -> bool:
        return (
            self.ranking.proposals.query[row],
            self.ranking.proposals.concept[row],
        ) in self.verdicts.accepted

    def decisions(self) -> list[Decision]:
        """In the order of the asking classes."""
        query, concept = (column[self.chosen] for column in self.ranking.proposals[:2])
        statuses = (REVIEWED if self._is_reviewed(row) else MATCHED for row in self.chosen)
        outcomes = list(zip(query, concept, self.confidence[self.chosen].tolist(), statuses, strict=True))
        none, closed = self.ranking.probability_of_none, self.verdicts.closed
        for at in np.setdiff1d(np.arange(len(self.asking)), query):
            outcomes.append(
                (at, NONE, 1.0, REVIEWED) if at in closed else (at, NONE, float(none[at]), UNMATCHED)
            )
        explainer = Explainer(self.queries, self.targets, [own.curie for own in self.offered], self.ranking)
        why = {
            at: f"a verdict on another class has taken {self.offered[own].curie}"
            for at, own in self.displaced.items()
        }
        return [
            explainer.decide(
                self.asking[at], at, found, confidence, "review" if at in why else status, why.get(at, "")
            )
            for at, found, confidence, status in sorted(outcomes)
        ]


def align(
    first: Sequence[SourceConcept],
    second: Sequence[SourceConcept],
    trainer: EncoderTrainer,
    background: Catalog | None,
    earlier: Matcher | None,
    one_to_one: bool,
    reviewed: Sequence[Verdict] = (),
) -> Alignment:
    is_swapped = (len(second), second[0].iri) < (len(first), first[0].iri)
    asking, offered = (second, first) if is_swapped else (first, second)
    verdicts = PairVerdicts.of(reviewed, asking, offered, one_to_one)
    queries, targets = Catalog.of_entries(asking), Catalog.of_entries(offered)
    if trainer.settings.matcher.habits:
        queries, targets = queries.without_habits(targets, "align"), targets.without_habits(queries, "align")
    own = queries, targets
    anchor = anchors(queries, targets)
    if background:
        queries, targets = enriched(queries, background), enriched(targets, background)
        bridged = anchors(queries, targets)
        anchor = np.where((anchor == NONE) & ~np.isin(bridged, anchor), bridged, anchor)
    if earlier and (anchor != NONE).sum() < _FEW_ANCHORS:
        matcher = earlier
        queries, targets = map(matcher.word_model.read, (queries, targets))
    else:
        matcher = from_ontologies.learn(*own, anchor, background, trainer)
    index, limit = Index.of(targets.names, matcher.word_model), trainer.settings.matcher.candidates
    proposals = Proposals.joined(
        list(matcher.propose(queries, np.arange(queries.size), targets, index, limit))
    )
    ranking = matcher.rank(queries, targets, proposals)
    # Each candidate's own probability, as if it had no competitor of the same query.
    confidence = ranking.probability / (ranking.probability + ranking.probability_of_none[proposals.query])
    if not one_to_one:
        confidence = np.maximum(confidence, expit(proposals.logit))
    before = proposals.take(_one_to_one(proposals, confidence)[: len(confidence) * one_to_one])
    # Verdicts come after the ranking, so that they change no other class's confidence.
    ranking, confidence = verdicts.applied(ranking, confidence, queries, targets)
    chosen = _one_to_one(ranking.proposals, confidence) if one_to_one else np.flatnonzero(confidence >= 0.5)
    matched, judged = (
        set(zip(*ranking.proposals.take(chosen)[:2], strict=True)),
        {own[0] for own in verdicts.given},
    )
    displaced = dict(
        pair for pair in zip(*before[:2], strict=True) if pair not in matched and pair[0] not in judged
    )
    if displaced:
        warn(f"The verdicts have taken the match of {len(displaced):,} other class(es), now to review.")
    return Alignment(
        asking,
        offered,
        is_swapped,
        queries,
        targets,
        ranking,
        np.minimum(confidence, 1),
        chosen,
        verdicts,
        displaced,
    )


def _one_to_one(proposals: Proposals, confidence: Array) -> Array:
    """The likeliest first, while both classes are free. What a reviewer accepted is always kept."""
    asked, taken, chosen = set(), set(), []
    for row in np.argsort(-confidence, kind="stable")[: (confidence >= 0.5).sum()]:
        if confidence[row] > 1 or (proposals.query[row] not in asked and proposals.concept[row] not in taken):
            asked.add(proposals.query[row])
            taken.add(proposals.concept[row])
            chosen.append(row)
    return np.sort(np.array(chosen, int))


def reference_pairs(
    reference: Sequence[Mapping], first: Sequence[SourceConcept], second: Sequence[SourceConcept]
) -> tuple[set[tuple[str, str]], int]:
    """The equivalences between the two ontologies, in either direction, as IRIs; and the number of others."""
    known = [
        {entry.curie.casefold(): entry.iri for entry in side}
        | {name: entry.iri for entry in side for name in (entry.iri, entry.curie)}
        for side in (first, second)
    ]

    def iri(end: Reference, side: int) -> str | None:
        return next(filter(None, map(known[side].get, (end.iri, end.curie, end.curie.casefold()))), None)

    pairs, others = set(), 0
    for mapping in reference:
        if mapping.object and not mapping.is_rejected:
            for a, b in ((mapping.subject, mapping.object), (mapping.object, mapping.subject)):
                if (ours := iri(a, 0)) and (theirs := iri(b, 1)):
                    pairs.add((ours, theirs))
                    break
            else:
                others += 1
    return pairs, others


def agreement(found: set[tuple[str, str]], expected: set[tuple[str, str]]) -> Agreement:
    tp = len(found & expected)
    return {
        "tp": tp,
        "fp": len(found) - tp,
        "fn": len(expected) - tp,
        "precision": tp / len(found) if found else 0.0,
        "recall": tp / len(expected),
        "f1": 2 * tp / (len(found) + len(expected)),
    }
