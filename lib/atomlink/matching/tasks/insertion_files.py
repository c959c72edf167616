"""The files that `insert` writes."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from atomlink.formats.curies import concept_identity
from atomlink.formats.mappings.records import to_records
from atomlink.formats.mappings.sssom import Mapping, Reference, to_sssom
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW, Word, comment_of, to_verdict_file
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.writers import to_tsv
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.tasks.explanations import Decision
from atomlink.matching.verdicts.review import Review
from atomlink.matching.verdicts.rows import Rows

DECISIONS, CANDIDATES, MAPPINGS = "decisions.tsv", "candidates.tsv", "mappings.sssom.tsv"
REVIEW_SHEET, VERDICTS = "review.tsv", "reviewed.tsv"


def insertion_files(
    decisions: Sequence[Decision], shared: Sequence[Decision], review: Review, release: str
) -> dict[str, bytes]:
    """The verdicts come first, so that they are the first to be safe. `shared` has no restricted name."""
    standing, blank = review.verdicts(), [""] * len(decisions)
    ids = Rows.of_entries([decision.entry for decision in decisions]).ids
    written = (
        ids,
        [release] * len(ids),
        [own.status for own in decisions],
        [own.answer for own in decisions],
        blank,
        blank,
    )
    records = to_records([pa.array(column, pa.string()) for column in written], standing).to_pylist()
    decided, offered, doubtful = [], [], []
    for row, d in enumerate(decisions):
        key, names, confidence = (
            (d.entry.source, d.entry.code),
            (d.entry.names[0], d.concept_name),
            f"{d.confidence:.4f}",
        )
        notes = comment_of(standing.get(row, ())), "", records[row]
        decided.append((*key, d.answer, confidence, d.new_concept, d.reason, d.status, *names, *notes))
        for rank, c in enumerate(d.candidates, 1):
            offered.append((*key, rank, c.concept, f"{c.probability:.4f}", c.name, c.evidence))
        if d.status == Status.REVIEW:
            doubtful.append((*key, *names, d.answer, "", d.answer, confidence, d.reason, *notes))
    tables: dict[str, tuple[str, Sequence[Sequence[object]]]] = {
        DECISIONS: (
            "concept confidence new_concept reason status term concept_name comment reviewer record",
            decided,
        ),
        CANDIDATES: ("rank concept confidence concept_name reason", offered),
        REVIEW_SHEET: (
            "term concept_name concept verdict proposed confidence reason comment reviewer record",
            doubtful,
        ),
    }
    return {
        VERDICTS: to_verdict_file(verdict for verdicts in standing.values() for verdict in verdicts),
        **{name: to_tsv(("source", "code", *own.split()), rows) for name, (own, rows) in tables.items()},
        MAPPINGS: to_sssom(list(_mappings(shared, review))),
    }


def reference_of(entry: SourceConcept) -> Reference:
    return Reference(entry.curie, entry.iri, entry.names[0])


def _mappings(decisions: Sequence[Decision], review: Review) -> Iterator[Mapping]:
    """Only what is decided."""
    for row, decision in enumerate(decisions):
        if decision.status in (Status.ACCEPTED, Status.REVIEWED):
            label = "" if decision.concept_name == RESTRICTED else decision.concept_name
            target = Reference(*concept_identity(decision.concept), label) if decision.concept else None
            verdict = review.deciding[row][0].verdict if decision.status == Status.REVIEWED else None
            yield Mapping(
                reference_of(decision.entry), target, decision.confidence, verdict, comment=decision.status
            )
    for row, verdicts in review.verdicts().items():
        for verdict in verdicts:
            if verdict.verdict == Word.REJECT and verdict.concept != NEW:
                target = Reference(
                    *concept_identity(verdict.concept.removeprefix("UMLS:").removeprefix("CUI:"))
                )
                yield Mapping(reference_of(decisions[row].entry), target, verdict=verdict, is_rejected=True)
