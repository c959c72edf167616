"""The files that `insert` writes."""

from collections.abc import Sequence

from atomlink.formats.curies import concept_identity
from atomlink.formats.ontology import Entry
from atomlink.formats.reviews import NEW
from atomlink.formats.sssom import Mapping, Reference, to_sssom
from atomlink.formats.tables import as_sheet_text, to_tsv
from atomlink.matching.catalog import NONE
from atomlink.matching.decisions import Decision
from atomlink.matching.insertion import REVIEWED, TO_REVIEW
from atomlink.matching.verdicts import Review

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
    return {
        VERDICTS: to_tsv(
            ("source", "code", "concept", "verdict"), ((*_key(entry), *rest) for entry, *rest in named)
        ),
        DECISIONS: to_tsv(
            (
                "source",
                "code",
                "concept",
                "confidence",
                "new_concept",
                "reason",
                "status",
                "term",
                "concept_name",
            ),
            (
                (
                    *_key(d.entry),
                    d.concept or NEW,
                    f"{d.confidence:.4f}",
                    d.new_concept,
                    d.reason,
                    d.status,
                    *_names(d),
                )
                for d in decisions
            ),
        ),
        "candidates.tsv": to_tsv(
            ("source", "code", "rank", "concept", "confidence", "concept_name", "reason"),
            (
                (*_key(d.entry), rank, c.concept, f"{c.chance:.4f}", as_sheet_text(c.name), c.evidence)
                for d in decisions
                for rank, c in enumerate(d.candidates, 1)
            ),
        ),
        REVIEW_SHEET: to_tsv(
            (
                "source",
                "code",
                "term",
                "concept_name",
                "concept",
                "verdict",
                "proposed",
                "confidence",
                "reason",
            ),
            (
                (
                    *_key(d.entry),
                    *_names(d),
                    d.concept or NEW,
                    "",
                    d.concept or NEW,
                    f"{d.confidence:.4f}",
                    d.reason,
                )
                for d in decisions
                if d.status == TO_REVIEW
            ),
        ),
        MAPPINGS: to_sssom(mappings),
    }


def reference_of(entry: Entry) -> Reference:
    return Reference(entry.curie, entry.iri, entry.names[0])


def _key(entry: Entry) -> tuple[str, str]:
    return entry.source, entry.code


def _names(decision: Decision) -> tuple[str, str]:
    return as_sheet_text(decision.entry.names[0]), as_sheet_text(decision.concept_name)
