"""A release's one index in the node's cache, which all tasks share."""

from dataclasses import replace
from pathlib import Path

from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.name_index import index_vectors, read_index, write_index
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.index.index import Index
from atomlink.matching.index.vectors import NameVectors
from atomlink.storage import Location
from atomlink.text.names import StoredEncoder

SEARCH = "search.faiss"


def staged_words(atoms: ReleaseView) -> Path:
    """It learns from each source's own synonyms, so no CUI goes into it."""
    return atoms.staged(["index"], lambda folder: write_record(folder, Index.of(atoms.untagged.units)))


def staged_vectors(atoms: ReleaseView, encoder: StoredEncoder) -> Path:
    def write(folder: Path) -> None:
        write_record(folder / "stored", vectors := atoms.untagged.vectors(encoder.name_vectors))
        write_index(index_vectors(len(vectors.scales), vectors.floats), folder / SEARCH)

    return atoms.staged(["vectors", encoder.fingerprint], write)


def release_index(atoms: ReleaseView, encoder: StoredEncoder, copy: Location | None = None) -> Index:
    """A `copy` of another node's `SEARCH` spares this one the encoding."""
    if copy:
        folder = atoms.staged(["copy", encoder.fingerprint], lambda draft: copy.download(draft / SEARCH))
    else:
        folder = staged_vectors(atoms, encoder)
    vectors = NameVectors(encoder, read_index(folder / SEARCH))
    return replace(map_record(staged_words(atoms), Index), vectors=vectors)
