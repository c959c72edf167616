"""The files that `insert` writes."""

from collections.abc import Sequence

from atomlink.formats.curies import concept_identity
from atomlink.formats.mappings.reviews import NEW
from atomlink.formats.mappings.sssom import Mapping, Reference, to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.writers import to_tsv
from atomlink.matching.data.catalog import NONE
from atomlink.matching.tasks.explanations import Decision
from atomlink.matching.tasks.verdicts import IGNORED, Review

DECISIONS, MAPPINGS = "decisions.tsv", "mappings.sssom.tsv"
REVIEW_SHEET, VERDICTS = "review.tsv", "reviewed.tsv"


def verdict_rows(review: Review, cuis: Sequence[str]) -> list[tuple[int, str, str, str, str]]:
    """Each verdict's row, concept and word, any new concept that was stated, and a comment."""
    verdicts = [(*pair, "ignore" if pair[1] == IGNORED else "accept") for pair in review.accepted.items()]
    verdicts += [(*pair, "reject") for pair in review.rejected]
    names = {NONE: NEW, IGNORED: ""}
    return [
        (
            query,
            names[at] if at < 0 else str(cuis[at]),
            word,
            review.new_concepts.get(query, "") * (word == "accept"),
            review.comments.get(query, ""),
        )
        for query, at, word in sorted(verdicts)
    ]


def insertion_files(decisions: Sequence[Decision], review: Review, cuis: Sequence[str]) -> dict[str, bytes]:
    verdicts = [(decisions[own[0]].entry, *own[1:]) for own in verdict_rows(review, cuis)]
    mappings = [
        Mapping(
            reference_of(d.entry),
            Reference(*concept_identity(d.concept), d.concept_name) if d.concept else None,
            d.confidence,
            is_reviewed=d.status == Status.REVIEWED,
            is_unsure=d.status == Status.REVIEW,
            comment=d.status,
        )
        for d in decisions
        if d.answer
    ] + [
        Mapping(reference_of(entry), Reference(*concept_identity(cui)), is_rejected=True, is_reviewed=True)
        for entry, cui, word, *_ in verdicts
        if word == "reject" and cui != NEW
    ]
    decided, offered, doubtful = [], [], []
    for d in decisions:
        key, names, confidence = _key(d.entry), (d.entry.names[0], d.concept_name), f"{d.confidence:.4f}"
        decided.append((*key, d.answer, confidence, d.new_concept, d.reason, d.status, *names))
        for rank, c in enumerate(d.candidates, 1):
            offered.append((*key, rank, c.concept, f"{c.probability:.4f}", c.name, c.evidence))
        if d.status == Status.REVIEW:
            doubtful.append((*key, *names, d.answer, "", d.answer, confidence, d.reason))
    tables: dict[str, tuple[str, Sequence[Sequence[object]]]] = {
        VERDICTS: (
            "concept verdict new_concept comment term",
            [(*_key(entry), *rest, entry.names[0]) for entry, *rest in verdicts],
        ),
        DECISIONS: ("concept confidence new_concept reason status term concept_name", decided),
        "candidates.tsv": ("rank concept confidence concept_name reason", offered),
        REVIEW_SHEET: ("term concept_name concept verdict proposed confidence reason", doubtful),
    }
    files = {name: to_tsv(("source", "code", *own.split()), rows) for name, (own, rows) in tables.items()}
    return files | {MAPPINGS: to_sssom(mappings)}


def reference_of(entry: SourceConcept) -> Reference:
    return Reference(entry.curie, entry.iri, entry.names[0])


def _key(entry: SourceConcept) -> tuple[str, str]:
    return entry.source, entry.code
