"""Insert a vocabulary into a release: for each source concept, a CUI or NEW."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.cluster.hierarchy import DisjointSet

from atomlink.config import Settings
from atomlink.console import progress
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.terms import NO_SOURCE
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.data.semantic_groups import semantic_groups
from atomlink.matching.matcher import CERTAIN, Matcher, Proposals, Ranking
from atomlink.matching.retrieval.candidates import Index
from atomlink.matching.tasks.decisions import Decision, Explainer
from atomlink.matching.tasks.rescoring import rescored
from atomlink.matching.tasks.verdicts import Review
from atomlink.model_store import StoredModel
from atomlink.numeric.arrays import Array

ACCEPTED, TO_REVIEW, REVIEWED = "accepted", "review", "reviewed"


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
    why: dict[int, str]
    new_concept: dict[int, str]

    def decisions(self, hidden: Array | None = None) -> list[Decision]:
        explainer = Explainer(self.queries, self.targets, self.atoms.cui.dictionary, self.ranking, hidden)
        found = []
        for at, entry in enumerate(self.entries):
            outcome = self.concept[at], float(self.confidence[at]), self.status[at], self.why.get(at, "")
            found.append(
                replace(explainer.decide(entry, at, *outcome), new_concept=self.new_concept.get(at, ""))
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
) -> Insertion:
    everyone, count = [*entries, *_outside_parents(entries)], len(entries)
    atoms = matcher.word_model.view(atoms)
    queries, targets = matcher.word_model.read(Catalog.of_entries(everyone)), atoms.concepts()
    if atoms.habits:
        queries = queries.without_habits(targets, "insert", atoms.found_habits)
    known = _already_there(everyone, atoms)
    # The first rule: atoms of one code are synonyms, unless the release itself has put them apart.
    by_rule = {(query, concepts[0]) for query, concepts in known.items() if len(concepts) == 1}
    settled = dict(sorted(by_rule - review.rejected)) | review.accepted
    proposals = _propose(everyone, queries, targets, atoms, matcher, settings, settled, review)
    if scorer:
        ranking = rescored(scorer, queries, atoms.units, proposals)
    else:
        ranking = matcher.rank(queries, targets, proposals, _claimed(everyone, atoms, proposals, known))
    concept, probability = (column[:count] for column in ranking.decisions())
    confidence = probability if scorer else matcher.calibration.confidence_of(probability, concept != NONE)
    is_open = ~np.isin(np.arange(count), list(settled))
    # Another model's scores are not probabilities, so no precision can be promised for them.
    threshold = np.inf if scorer else matcher.calibration.threshold(confidence[is_open], precision)
    if not matcher.word_model.is_current:
        threshold = max(threshold, matcher.calibration.observed_threshold(precision))
    status = [ACCEPTED if value >= threshold else TO_REVIEW for value in confidence]
    why, best = {}, ranking.best()
    for query, rejected in sorted(review.rejected):
        if rejected == NONE and concept[query] == NONE:
            status[query], why[query] = TO_REVIEW, "a reviewer rejected NEW, but no candidate is left"
            if best[query] != NONE:
                concept[query] = proposals.concept[best[query]]
                confidence[query] = ranking.probability[best[query]]
                why[query] = "a reviewer rejected NEW, and this is the likeliest candidate"
    for query in (query for query in settled if query < count):
        concept[query], confidence[query] = settled[query], 1
        is_reviewed = query in review.accepted
        status[query] = REVIEWED if is_reviewed else ACCEPTED
        why[query] = "a reviewer decided this" if is_reviewed else "the release has this code already"
    new = _group_new(entries, queries, np.flatnonzero(concept == NONE), matcher, settings)
    return Insertion(entries, atoms, queries, targets, ranking, concept, confidence, status, why, new)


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

    A code without a source proves nothing.
    """
    sources = pa.array({entry.source for entry in entries} - {NO_SOURCE}, pa.string())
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
    return found


def _propose(
    entries: Sequence[SourceConcept],
    queries: Catalog,
    targets: Catalog,
    atoms: ReleaseView,
    matcher: Matcher,
    settings: Settings,
    settled: dict[int, int],
    review: Review,
) -> Proposals:
    rows, parts = np.setdiff1d(np.arange(queries.size), list(settled)), []
    with progress("insert") as bar:
        for part in matcher.propose(
            queries,
            rows,
            targets,
            Index.of_release(atoms, matcher.word_model),
            settings.matcher.candidates,
        ):
            bar.update(part.query[-1], queries.size)
            parts.append(part)
    found = Proposals.joined(parts)
    is_kept = ~np.isin(
        found.query * targets.size + found.concept,
        [q * targets.size + c for q, c in review.rejected if c != NONE],
    )
    # The second rule: groups must be compatible.
    ours, theirs = semantic_groups(entries, atoms, settings)
    ours, theirs = ours[found.query], theirs[found.concept_name]
    is_kept &= (ours == theirs) | (ours == NONE) | (theirs == NONE)
    query, concept = np.array([pair for pair in settled.items() if pair[1] != NONE], int).reshape(-1, 2).T
    sure = Proposals(
        query, concept, np.full(len(query), CERTAIN), queries.label_rows[query], targets.label_rows[concept]
    )
    both = Proposals.joined([found.take(is_kept), sure])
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


def _group_new(
    entries: Sequence[SourceConcept], queries: Catalog, new: Array, matcher: Matcher, settings: Settings
) -> dict[int, str]:
    """Proposed concepts. Two codes of one source stay apart, as the source itself says that they differ."""
    groups = DisjointSet(new.tolist())
    coded = {query: {entries[query].source} if entries[query].has_code else set() for query in new.tolist()}
    if len(new) > 1 and (len(set().union(*coded.values())) > 1 or not all(coded.values())):
        among = queries.only(np.isin(np.arange(queries.size), new))
        index = Index.of(queries.names, matcher.word_model)
        found = Proposals.joined(list(matcher.propose(among, new, among, index, settings.matcher.candidates)))
        found = found.take((found.logit > 0) & (found.query != found.concept))
        likely = set(zip(found.query.tolist(), found.concept.tolist(), strict=True))
        for row in np.argsort(-found.logit, kind="stable"):
            a, b = groups[found.query[row]], groups[found.concept[row]]
            links = [(x, y) in likely or (y, x) in likely for x in groups.subset(a) for y in groups.subset(b)]
            # Most members must match each other, so that no chain of near matches becomes one concept.
            if a != b and not coded[a] & coded[b] and 2 * sum(links) > len(links):
                groups.merge(a, b)
                coded[groups[a]] = coded[a] | coded[b]
    numbers: dict[int, int] = {}
    return {query: f"NEW{numbers.setdefault(groups[query], len(numbers) + 1):06}" for query in new.tolist()}
