"""What an insertion into the release before had settled, by this release's numbers."""

from collections.abc import Sequence

from atomlink.formats.mappings.insertions import InsertionRecord
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import NEW
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.tasks.insertion import Earlier
from atomlink.matching.verdicts.concepts import Concepts, retired_target
from atomlink.matching.verdicts.review import Target


def concepts_in(record: InsertionRecord) -> set[str]:
    """Those that `carried_over` looks up."""
    return {own.concept for own in record.codes} | {
        cui for own in record.codes if own.concept == NEW for cui in own.candidates
    }


def carried_over(record: InsertionRecord, entries: Sequence[SourceConcept], concepts: Concepts) -> Earlier:
    query_of = {(entry.source, entry.code): query for query, entry in enumerate(entries)}
    earlier = Earlier({}, {}, {})
    for own in record.codes:
        query = query_of.get((own.entry.source, own.entry.code))
        if query is None or own.status not in (Status.ACCEPTED, Status.REVIEWED):
            continue
        target = (
            Target(NONE) if own.concept == NEW else concepts.find(own.concept) or retired_target(own.concept)
        )
        if own.entry.names[0] not in entries[query].names:
            earlier.changes[query] = f"it was {own.concept} when the code was named “{own.entry.names[0]}”"
        elif target.doubt:
            earlier.changes[query] = target.doubt
        elif own.status == Status.ACCEPTED:
            earlier.accepted[query] = target.concept
        elif own.concept == NEW:
            earlier.offered[query] = {
                found.concept for cui in own.candidates if (found := concepts.find(cui))
            }
    return earlier
