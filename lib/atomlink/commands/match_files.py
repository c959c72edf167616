"""What `insert` and `align` share: reading their vocabularies, and writing their results."""

from collections.abc import Mapping
from typing import Any

from atomlink.config import Settings
from atomlink.console import say
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.report.formatting import counts
from atomlink.storage import Location


def read_entries(file: Location, settings: Settings, **options: Any) -> list[SourceConcept]:
    vocabulary = read_vocabulary(file, settings.ingest.synonym_scopes, **options)
    dropped = counts(dict(sorted(vocabulary.dropped.items())))
    names = sum(len(entry.names) for entry in vocabulary.entries)
    say(f"{file.name}: {names:,} names of {len(vocabulary.entries):,} codes; dropped: {dropped or 'none'}")
    return vocabulary.entries


def write_results(out: Location, files: Mapping[str, bytes], page: bytes) -> None:
    """Only once all are ready, so that a failure leaves the earlier outputs."""
    for name, content in {**files, "report.html": page}.items():
        (out / name).write(content)
