"""Align two ontologies, and measure an alignment against a reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from atomlink.formats.mappings.sssom import Mapping, Reference
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import Verdict
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.anchors import anchors, enriched
from atomlink.matching.answers import Basis
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.decisions import decide
from atomlink.matching.index.index import Index
from atomlink.matching.matcher import Matcher
from atomlink.matching.ranker import Proposals, Ranker, Ranking
from atomlink.matching.tasks.explanations import Decision, Explainer
from atomlink.matching.tasks.matched_answers import matched_answers
from atomlink.matching.tasks.pair_verdicts import PairVerdicts
from atomlink.matching.training import from_ontologies
from atomlink.matching.training.encoder_training import EncoderTrainer
from atomlink.matching.verdicts.review import Review
from atomlink.numeric.arrays import Array
from atomlink.results import Agreement
from atomlink.text.usage import Usage

_FEW_ANCHORS = 100
_LIKELY = 0.5  # An alignment's confidences are not calibrated, so it asks for no more of a match.


class Match(NamedTuple):
    first: SourceConcept
    second: SourceConcept
    confidence: float
    status: str
    reason: str
    verdict: Verdict | None


@dataclass(frozen=True)
class Alignment:
    """The smaller ontology's classes look for matches in the larger, whichever file came first."""

    asking: Sequence[SourceConcept]
    offered: Sequence[SourceConcept]
    is_swapped: bool
    queries: Catalog
    targets: Catalog
    ranking: Ranking
    verdicts: PairVerdicts
    decided: (
        pa.Table
    )  # `DECISIONS` with `concept` and `confidence`, for each match and each class without one

    def matches(self) -> list[Match]:
        """Those to review too, but no near miss: nothing speaks for that but the look of its names."""
        found = []
        for row in self.decided.to_pylist():
            if row["concept"] != NONE and not row["is_near_miss"]:
                ends = self.asking[row["row"]], self.offered[row["concept"]]
                first, second = ends[::-1] if self.is_swapped else ends
                found.append(
                    Match(
                        first,
                        second,
                        row["confidence"],
                        row["status"],
                        row["wording"],
                        self.verdicts.accepted.get((row["row"], row["concept"])),
                    )
                )
        return sorted(found, key=lambda match: (match.first.iri, match.second.iri))

    def decisions(self) -> list[Decision]:
        """In the order of the asking classes."""
        explainer = Explainer(self.queries, self.targets, [own.curie for own in self.offered], self.ranking)
        columns = ("row", "concept", "confidence", "status", "wording")
        rows = zip(*(self.decided[name].to_pylist() for name in columns), strict=True)
        decisions, rejections = [], self.verdicts.rejections
        for row in sorted(rows):
            rejected = {self.offered[concept].curie for concept in rejections.get(row[0], ())}
            decision = explainer.explained(self.asking[row[0]], *row)
            decisions.append(
                replace(
                    decision, candidates=[own for own in decision.candidates if own.concept not in rejected]
                )
            )
        return decisions


def asking_and_offered(
    first: Sequence[SourceConcept], second: Sequence[SourceConcept]
) -> tuple[Sequence[SourceConcept], Sequence[SourceConcept]]:
    return (second, first) if (len(second), second[0].iri) < (len(first), first[0].iri) else (first, second)


def align(
    first: Sequence[SourceConcept],
    second: Sequence[SourceConcept],
    trainer: EncoderTrainer,
    background: Catalog | None,
    earlier: Matcher | None,
    one_to_one: bool,
    review: Review,
) -> Alignment:
    """The `review` is of the classes that `asking_and_offered` puts first."""
    (asking, offered), verdicts = asking_and_offered(first, second), PairVerdicts.of(review)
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
    ranker = Ranker.of(trainer.settings, matcher)
    index, limit = Index.of(targets, matcher.word_model.encoder), trainer.settings.matcher.candidates
    proposals = Proposals.joined(
        list(ranker.propose(queries, np.arange(queries.size), targets, index, limit))
    )
    ranking = ranker.rank(queries, targets, proposals, or_by_words=True)
    # Each candidate's own probability, as if it had no competitor of the same query.
    confidence = ranking.probability / (ranking.probability + ranking.probability_of_none[proposals.query])
    if not one_to_one:
        confidence = np.maximum(confidence, expit(proposals.logit))
    before = _pairs(proposals, _chosen(proposals, confidence, one_to_one))
    # Verdicts come after the ranking, so that they change no other class's confidence.
    ranking, confidence = verdicts.applied(ranking, confidence, queries, targets)
    chosen = _chosen(ranking.proposals, confidence, one_to_one)
    after, matched = _pairs(ranking.proposals, chosen), set(ranking.proposals.query[chosen].tolist())
    # No verdict gives a class another match, or takes one from it, without a person's look.
    objections = {
        query: f"a verdict on another class has freed {offered[now].curie}" for query, now in after - before
    }
    objections |= {
        query: f"a verdict on another class has taken {offered[was].curie}" for query, was in before - after
    }
    for query, rejected in sorted(review.rejected):
        if one_to_one or rejected == NONE or query not in matched:
            objections[query] = (
                f"a reviewer rejected {offered[rejected].curie if rejected != NONE else 'no match'}"
            )
        else:
            objections.pop(query, None)
    objections = {
        query: own for query, own in objections.items() if query not in review.deciding
    } | review.objections
    sides = [*own, background] if background else own
    usage = Usage.joined([Usage.learn(side.names.texts, side.concept_of) for side in sides])
    decided = _decided(*own, ranking, chosen, np.minimum(confidence, 1), verdicts, objections, usage)
    return Alignment(asking, offered, asking is not first, queries, targets, ranking, verdicts, decided)


def _decided(
    queries: Catalog,
    targets: Catalog,
    ranking: Ranking,
    chosen: Array,
    confidence: Array,
    verdicts: PairVerdicts,
    objections: dict[int, str],
    usage: Usage,
) -> pa.Table:
    """`chosen` are rows of the proposals, each of which has a `confidence`."""
    matched = ranking.proposals.take(chosen)
    alone = np.setdiff1d(np.arange(queries.size), matched.query)
    query, concept = np.append(matched.query, alone), np.append(matched.concept, np.full(len(alone), NONE))
    is_reviewed = np.array(
        [pair in verdicts.accepted or pair[0] in verdicts.closed for pair in zip(query, concept, strict=True)]
    )
    confidence = np.where(is_reviewed, 1, np.append(confidence[chosen], ranking.probability_of_none[alone]))
    answers = matched_answers(
        queries,
        targets,
        ranking,
        query,
        concept,
        basis=np.where(concept == NONE, Basis.NONE, Basis.NAME),
        confidence=confidence,
        verdict=np.where(is_reviewed, Status.REVIEWED, ""),
        objection=[objections.get(row, "") for row in query.tolist()],
    )
    decided = decide(answers, _LIKELY, usage)
    return decided.append_column("concept", [concept]).append_column("confidence", [confidence])


def _pairs(proposals: Proposals, rows: Array) -> set[tuple[int, int]]:
    return set(zip(proposals.query[rows].tolist(), proposals.concept[rows].tolist(), strict=True))


def _chosen(proposals: Proposals, confidence: Array, one_to_one: bool) -> Array:
    return _one_to_one(proposals, confidence) if one_to_one else np.flatnonzero(confidence >= _LIKELY)


def _one_to_one(proposals: Proposals, confidence: Array) -> Array:
    """The likeliest first, while both classes are free. What a reviewer accepted is always kept."""
    asked, taken, chosen = set(), set(), []
    for row in np.argsort(-confidence, kind="stable")[: (confidence >= _LIKELY).sum()]:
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
