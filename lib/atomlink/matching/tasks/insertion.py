"""Insert a vocabulary into a release: for each source concept, a CUI or NEW."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import Settings
from atomlink.console import progress
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.terms import NO_SOURCE
from atomlink.matching.answers import Basis
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.catalog.semantic_groups import semantic_groups
from atomlink.matching.decisions import decide
from atomlink.matching.index.index import Index
from atomlink.matching.index.staged import release_index
from atomlink.matching.matcher import Matcher
from atomlink.matching.ranker import CERTAIN, Proposals, Ranker, Ranking
from atomlink.matching.tasks.explanations import Decision, Explainer
from atomlink.matching.tasks.matched_answers import matched_answers
from atomlink.matching.tasks.new_concepts import new_concepts, stated_groups
from atomlink.matching.tasks.rescoring import rescored
from atomlink.matching.verdicts.review import IGNORED, Review
from atomlink.model_store import StoredModel
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.free_text import as_typed


class Earlier(NamedTuple):
    """What an insertion into the release before had settled, by this release's numbers."""

    accepted: dict[int, int]  # by the matcher
    offered: dict[int, set[int]]  # the candidates that a reviewer saw, and chose NEW over
    changes: dict[int, str]  # why an earlier decision no longer stands


class _Outcome(NamedTuple):
    ranking: Ranking
    concept: Array
    confidence: Array


@dataclass(frozen=True)
class Insertion:
    entries: Sequence[SourceConcept]
    atoms: ReleaseView
    queries: Catalog
    targets: Catalog
    ranking: Ranking
    # For each entry:
    concept: Array
    confidence: Array
    status: list[str]
    reason: list[str]
    new_concept: dict[int, str]
    offered: Ranking  # before any verdict

    def decisions(self, hidden: Array | None = None) -> list[Decision]:
        explainer = Explainer(self.queries, self.targets, self.atoms.cui.dictionary, self.ranking, hidden)
        before, found = replace(explainer, ranking=self.offered), []
        for at, entry in enumerate(self.entries):
            outcome = self.concept[at], float(self.confidence[at]), self.status[at], self.reason[at]
            # A reviewer who comes back to a row sees the same candidates again.
            own = before if self.status[at] in (Status.REVIEWED, Status.IGNORED) else explainer
            found.append(
                replace(own.explained(entry, at, *outcome), new_concept=self.new_concept.get(at, ""))
            )
        return found


def insert(
    entries: Sequence[SourceConcept],
    atoms: ReleaseView,
    matcher: Matcher,
    settings: Settings,
    precision: float,
    review: Review,
    scorer: StoredModel | None = None,
    earlier: Earlier | None = None,
) -> Insertion:
    everyone, count = [*entries, *_outside_parents(entries)], len(entries)
    atoms = matcher.word_model.view(atoms)
    queries, targets = matcher.word_model.read(Catalog.of_entries(everyone)), atoms.concepts()
    if atoms.habits:
        queries = queries.without_habits(targets, "insert", atoms.found_habits)
    known = _already_there(everyone, atoms)
    # The first rule: atoms of one code are synonyms, unless the release itself has put them apart.
    by_rule = {query: concepts[0] for query, concepts in sorted(known.items()) if len(concepts) == 1}
    # A known code whose concept was rejected needs candidates after all.
    by_rule = {query: own for query, own in by_rule.items() if (query, own) not in review.rejected}
    ranker, index = Ranker.of(settings, matcher), release_index(atoms, matcher.word_model.encoder)
    found = _propose(everyone, queries, targets, atoms, ranker, index, settings, by_rule)

    def outcome(settled: dict[int, int], rejected: set[tuple[int, int]]) -> _Outcome:
        proposals = _with_verdicts(found, queries, targets, settled, rejected)
        if scorer:
            ranking = rescored(scorer, queries, atoms.units, proposals)
        else:
            ranking = ranker.rank(queries, targets, proposals, _claimed(everyone, atoms, proposals, known))
        concept, confidence = (column[:count] for column in ranking.choices())
        if not scorer:
            confidence = ranker.calibration.confidence_of(confidence, concept != NONE)
        for query in (query for query in settled if query < count):
            concept[query], confidence[query] = max(settled[query], NONE), 1
        return _Outcome(ranking, concept, confidence)

    # Another model's scores are not probabilities, so no precision can be promised for them.
    is_calibrated = not scorer and ranker.calibration.has_reached(precision)

    def decided(result: _Outcome, **columns: object) -> pa.Table:
        rows = np.arange(count)
        basis = np.select(
            [result.concept == NONE, np.isin(rows, list(by_rule))], [Basis.NEW, Basis.KNOWN_CODE], Basis.NAME
        )
        answers = matched_answers(
            queries,
            targets,
            result.ranking,
            rows,
            result.concept,
            basis=basis,
            confidence=result.confidence,
            is_calibrated=np.full(count, is_calibrated),
            **columns,
        )
        return decide(answers, precision, usage)

    usage = atoms.usage()
    unreviewed, cuis, earlier = outcome(by_rule, set()), atoms.cui.dictionary, earlier or Earlier({}, {}, {})
    why = earlier.changes | review.objections
    by_people = {query: own for query, own in review.accepted.items() if query not in earlier.changes}
    for query, offered in earlier.offered.items():
        if (now := int(unreviewed.concept[query])) not in (NONE, *offered) and by_people.get(query) == NONE:
            why[query] = f"it was NEW, but this release offers {cuis[now]}"
            del by_people[query]
    settled, has_verdicts = by_rule | by_people, by_people or review.rejected
    ranking, concept, confidence = final = outcome(settled, review.rejected) if has_verdicts else unreviewed
    # Verdicts on other rows, or a new release, never change an accepted decision without saying so.
    before = decided(unreviewed)["status"].to_pylist() if has_verdicts else []
    accepted = {
        query: int(unreviewed.concept[query])
        for query, status in enumerate(before)
        if status == Status.ACCEPTED
    }
    accepted |= earlier.accepted
    for query, was in accepted.items():
        if concept[query] != was:
            cause = (
                "in the earlier release" if query in earlier.accepted else "before the verdicts on other rows"
            )
            why[query] = f"it was accepted as {'NEW' if was == NONE else cuis[was]} {cause}"
    for query, taken, rival in _taken(ranking.proposals, concept):
        why[query] = f"{cuis[taken]} is taken by {entries[rival].code}, “{entries[rival].names[0]}”"
    for query, rejected in sorted(review.rejected):  # The runner-up is never accepted unseen.
        why[query] = f"a reviewer rejected {'NEW' if rejected == NONE else cuis[rejected]}"
    why |= review.objections
    is_undecided = {query for query, own in review.rejected if own == concept[query] == NONE} - settled.keys()
    why |= dict.fromkeys(is_undecided, "a reviewer rejected NEW, and has chosen no concept yet")
    verdicts = {
        query: Status.IGNORED if own == IGNORED else Status.REVIEWED for query, own in by_people.items()
    }
    decisions = decided(
        final,
        was_accepted=[accepted.get(query) == concept[query] for query in range(count)],
        verdict=[verdicts.get(query, "") for query in range(count)],
        objection=[(review.objections if query in by_rule else why).get(query, "") for query in range(count)],
    )
    status, reason = decisions["status"].to_pylist(), decisions["wording"].to_pylist()
    is_new = [
        query
        for query in np.flatnonzero(concept == NONE)
        if status[query] != Status.IGNORED and query not in is_undecided
    ]
    new = new_concepts(
        entries, queries, np.array(is_new, int), stated_groups(review), ranker, settings.matcher.candidates
    )
    return Insertion(
        entries,
        atoms,
        queries,
        targets,
        ranking,
        concept,
        confidence,
        status,
        reason,
        new,
        unreviewed.ranking,
    )


def _taken(proposals: Proposals, concept: Array) -> Iterator[tuple[int, int, int]]:
    """NEW rows that would match a concept by their names, that concept, and the row that has it."""
    owner = {own: query for query, own in enumerate(concept.tolist()) if own != NONE}
    is_new = np.append(concept == NONE, False)[np.minimum(proposals.query, len(concept))]
    best = proposals.take(is_new & (proposals.logit > 0) & (ranks_by(proposals.query, proposals.logit) == 0))
    for query, wanted in zip(best.query.tolist(), best.concept.tolist(), strict=True):
        if wanted in owner:
            yield query, wanted, owner[wanted]


def _outside_parents(entries: Sequence[SourceConcept]) -> list[SourceConcept]:
    """Parents that the file only names. If the release has them, they are evidence too."""
    given = {(entry.source, entry.code) for entry in entries}
    curies = {entry.curie for entry in entries}
    named = dict.fromkeys((entry.source, parent) for entry in entries for parent in entry.parents)
    return [
        SourceConcept(source, code, "", "", [""])
        for source, code in named
        if (source, code) not in given and code not in curies
    ]


def _already_there(entries: Sequence[SourceConcept], atoms: ReleaseView) -> dict[int, list[int]]:
    """The concepts of the codes that the release has, as an SCUI or else as a CODE.

    A code without a source proves nothing, unless the release has one of its names under it too.
    """
    sources = pa.array({entry.source for entry in entries}, pa.string())
    rows = np.flatnonzero(pc.is_in(atoms.source.dictionary, sources).take(atoms.source.indices))
    if not len(rows):
        return {}
    wanted = pa.array([f"{entry.source}|{entry.code}" for entry in entries])
    codes = pc.binary_join_element_wise(
        atoms.source.take(rows).cast(pa.string()), atoms.column("code").take(rows), "|"
    )
    found: dict[int, list[int]] = {}
    for keys in (codes, atoms.source_concept.take(rows).cast(pa.string())):
        hits = pa.table({"query": pc.index_in(keys, wanted), "concept": atoms.cui.indices.take(rows)})
        groups = hits.drop_null().group_by("query").aggregate([("concept", "distinct")])
        found |= dict(zip(groups["query"].to_pylist(), groups["concept_distinct"].to_pylist(), strict=True))
    is_local = pc.starts_with(codes, f"{NO_SOURCE}|")
    names = map(as_typed, atoms.names.texts.take(rows).filter(is_local).to_pylist())
    local = set(zip(codes.filter(is_local).to_pylist(), names, strict=True))
    return {
        query: concepts
        for query, concepts in found.items()
        if entries[query].source != NO_SOURCE
        or any((str(wanted[query]), as_typed(name)) in local for name in entries[query].names)
    }


def _propose(
    entries: Sequence[SourceConcept],
    queries: Catalog,
    targets: Catalog,
    atoms: ReleaseView,
    ranker: Ranker,
    index: Index,
    settings: Settings,
    settled: dict[int, int],
) -> Proposals:
    rows, parts = np.setdiff1d(np.arange(queries.size), list(settled)), []
    with progress("insert") as bar:
        for part in ranker.propose(queries, rows, targets, index, settings.matcher.candidates):
            bar.update(part.query[-1], queries.size)
            parts.append(part)
    found = Proposals.joined(parts)
    # The second rule: groups must be compatible.
    ours, theirs = semantic_groups(entries, atoms, settings)
    ours, theirs = ours[found.query], theirs[found.concept_name]
    return found.take((ours == theirs) | (ours == NONE) | (theirs == NONE))


def _with_verdicts(
    found: Proposals,
    queries: Catalog,
    targets: Catalog,
    settled: dict[int, int],
    rejected: set[tuple[int, int]],
) -> Proposals:
    barred = [query * targets.size + concept for query, concept in rejected if concept >= 0]
    is_kept = ~np.isin(found.query * targets.size + found.concept, barred) & ~np.isin(
        found.query, list(settled)
    )
    query, concept = np.array([pair for pair in settled.items() if pair[1] >= 0], int).reshape(-1, 2).T
    both = Proposals.joined([found.take(is_kept), Proposals.certain(query, concept, queries, targets)])
    return both.take(np.argsort(both.query, kind="stable"))


def _claimed(
    entries: Sequence[SourceConcept], atoms: ReleaseView, proposals: Proposals, known: dict[int, list[int]]
) -> Array:
    """Whether a candidate already has another code of the query's source."""
    sources = np.asarray(
        pc.index_in(pa.array([entry.source for entry in entries]), atoms.source.dictionary).fill_null(NONE)
    )
    size = np.int64(len(atoms.cui.dictionary))
    relevant = np.isin(atoms.sources.source, sources)
    present = atoms.sources.source[relevant] * size + atoms.sources.concept[relevant]
    own = [query * size + concept for query, concepts in known.items() for concept in concepts]
    is_own = np.isin(proposals.query * size + proposals.concept, own) | (proposals.logit >= CERTAIN)
    return np.isin(sources[proposals.query] * size + proposals.concept, present) & ~is_own
