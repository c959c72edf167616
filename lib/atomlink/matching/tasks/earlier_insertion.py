"""An insertion into the release before, carried over as far as nothing has changed."""

from collections.abc import Sequence

import pyarrow as pa

from atomlink.formats.mappings.insertions import InsertionRecord
from atomlink.formats.mappings.reviews import NEW, Verdict
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.tasks.insertion import Earlier
from atomlink.matching.tasks.verdicts import concept_numbers


def carried_over(
    record: InsertionRecord,
    verdicts: Sequence[Verdict],
    entries: Sequence[SourceConcept],
    cuis: pa.Array,
    retired: pa.Table,
) -> tuple[Earlier, list[Verdict]]:
    """And the verdicts that still stand."""
    query_of = {(entry.source, entry.code): query for query, entry in enumerate(entries)}
    codes = {
        query_of[key]: own for own in record.codes if (key := (own.entry.source, own.entry.code)) in query_of
    }
    named = {
        cui for own in codes.values() for cui in (own.concept, *own.candidates * (own.concept == NEW)) if cui
    }
    number, earlier = concept_numbers(named, cuis, retired), Earlier({}, {}, {})
    for query, own in codes.items():
        if own.status not in (Status.ACCEPTED, Status.REVIEWED):
            continue
        if own.entry.names[0] not in entries[query].names:
            earlier.changes[query] = f"it was {own.concept} when the code was named “{own.entry.names[0]}”"
        elif own.concept not in number:
            earlier.changes[query] = f"it was {own.concept}, which this release no longer has"
        elif own.status == Status.ACCEPTED:
            earlier.accepted[query] = number[own.concept]
        elif own.concept == NEW:
            earlier.offered[query] = {number[cui] for cui in own.candidates if cui in number}
    standing = codes.keys() - earlier.changes.keys()
    return earlier, [own for own in verdicts if query_of.get((own.source, own.code)) in standing]
