"""The files that `insert` writes."""

from collections.abc import Sequence

from atomlink.formats.curies import concept_identity
from atomlink.formats.mappings.reviews import NEW
from atomlink.formats.mappings.sssom import Mapping, Reference, to_sssom
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.writers import as_sheet_text, to_tsv
from atomlink.matching.data.catalog import NONE
from atomlink.matching.tasks.decisions import Decision
from atomlink.matching.tasks.insertion import REVIEWED, TO_REVIEW
from atomlink.matching.tasks.verdicts import Review

DECISIONS, MAPPINGS = "decisions.tsv", "mappings.sssom.tsv"
REVIEW_SHEET, VERDICTS = "review.tsv", "reviewed.tsv"


def insertion_files(decisions: Sequence[Decision], review: Review, cuis: Sequence[str]) -> dict[str, bytes]:
    verdicts = [(*pair, "accept") for pair in review.accepted.items()] + [
        (*pair, "reject") for pair in review.rejected
    ]
    named = [
        (decisions[query].entry, NEW if at == NONE else str(cuis[at]), word)
        for query, at, word in sorted(verdicts)
    ]
    mappings = [
        Mapping(
            reference_of(d.entry),
            Reference(*concept_identity(d.concept), d.concept_name) if d.concept else None,
            d.confidence,
            is_reviewed=d.status == REVIEWED,
            comment=d.status,
        )
        for d in decisions
    ] + [
        Mapping(reference_of(entry), Reference(*concept_identity(cui)), is_rejected=True, is_reviewed=True)
        for entry, cui, word in named
        if word == "reject" and cui != NEW
    ]
    decided, offered, doubtful = [], [], []
    for d in decisions:
        key, concept, confidence = _key(d.entry), d.concept or NEW, f"{d.confidence:.4f}"
        decided.append((*key, concept, confidence, d.new_concept, d.reason, d.status, *_names(d)))
        for rank, c in enumerate(d.candidates, 1):
            offered.append((*key, rank, c.concept, f"{c.probability:.4f}", as_sheet_text(c.name), c.evidence))
        if d.status == TO_REVIEW:
            doubtful.append((*key, *_names(d), concept, "", concept, confidence, d.reason))
    tables: dict[str, tuple[str, Sequence[Sequence[object]]]] = {
        VERDICTS: ("concept verdict", [(*_key(entry), *rest) for entry, *rest in named]),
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


def _names(decision: Decision) -> tuple[str, str]:
    return as_sheet_text(decision.entry.names[0]), as_sheet_text(decision.concept_name)
