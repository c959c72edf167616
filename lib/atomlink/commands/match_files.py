"""What `insert` and `align` share: reading their vocabularies."""

from typing import Any

from atomlink.config import Settings
from atomlink.console import say
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.report.formatting import counts
from atomlink.storage import Location


def read_entries(file: Location, settings: Settings, **options: Any) -> list[SourceConcept]:
    vocabulary = read_vocabulary(file, settings.ingest, **options)
    dropped = counts(dict(sorted(vocabulary.dropped.items())))
    names = sum(len(entry.names) for entry in vocabulary.entries)
    say(f"{file.name}: {names:,} names of {len(vocabulary.entries):,} codes; dropped: {dropped or 'none'}")
    return vocabulary.entries
