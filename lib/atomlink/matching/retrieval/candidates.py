"""The concepts worth a close look: by equal keys and nearest encodings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from atomlink.datasets.name_index import index_vectors, nearest
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.word_model import NameSearch, WordModel
from atomlink.numeric.arrays import Array, Ragged, ranks_by, slices_of_weight
from atomlink.storage import Location
from atomlink.text.names import NameEncoder, Names

_NAMES_AT_ONCE = 8000
_ENCODED_IN_PLACE = 500_000  # names. More go to the workers, and come back in a byte a number.
_NAMES_SEARCHED = 8  # of each query
_HITS_PER_CANDIDATE = 2  # A concept often comes up under several names.


@dataclass(frozen=True)
class Index:
    """Of names, not concepts, so that one index serves any grouping of any part of them."""

    encoder: NameEncoder
    encodings: Any
    other_searches: list[NameSearch]

    @classmethod
    def of(cls, names: Names, words: WordModel) -> "Index":
        return cls(words.encoder, words.index(names), words.other_searches(names))

    @classmethod
    def of_release(cls, atoms: ReleaseView, words: WordModel, copy: Location | None = None) -> "Index":
        encodings = faiss.read_index(str(staged_index(atoms, words, copy)))
        return cls(words.encoder, encodings, words.other_searches(atoms.names))

    def candidates(
        self, queries: Catalog, rows: Array, targets: Catalog, limit: int
    ) -> Iterator[tuple[Array, Array]]:
        """Pairs of a query among `rows` and a concept, a chunk at a time, in the order of the queries."""
        allowed = np.zeros(len(targets.names), bool)
        allowed[targets.members.values] = True
        searches, hits = (
            [search.among(allowed) for search in self.other_searches],
            _HITS_PER_CANDIDATE * limit,
        )
        by_key = targets.names.key_order[allowed[targets.names.key_order]]
        keys = targets.names.keys[by_key]
        for part in (
            slices_of_weight(queries.members.lengths[rows] + 1, _NAMES_AT_ONCE) if allowed.any() else ()
        ):
            members = queries.members.take(rows[part])
            searched = members.head(_NAMES_SEARCHED)
            if not len(searched.values):
                continue
            names, owners = queries.names.take(searched.values), rows[part][searched.owners]
            vectors = self.encoder.name_vectors(names)
            first, end = (
                keys.searchsorted(queries.names.keys[members.values], side) for side in ("left", "right")
            )
            equal = Ragged.gather(by_key, first, np.minimum(end - first, limit)).padded(limit, NONE)
            found = [
                _ranked(rows[part][members.owners], equal, np.ones(equal.shape), targets),
                *(_ranked(owners, *search(names, hits), targets) for search in searches),
                _ranked(owners, *nearest(self.encodings, vectors, allowed, hits), targets),
            ]
            # They take turns, so that each one's best comes before any one's second.
            pairs, ranks = (np.concatenate(column) for column in zip(*found, strict=True))
            pairs, ranks = _best_of_each(pairs, -ranks)
            query, concept = np.divmod(pairs, targets.size)
            kept = ranks_by(query, ranks) < limit
            if kept.any():
                yield query[kept], concept[kept]


def staged_index(atoms: ReleaseView, words: WordModel, copy: Location | None = None) -> Path:
    """In this node's cache. A `copy` of another node's spares it the encoding."""

    def write(folder: Path) -> None:
        if copy:
            return copy.download(folder / "index")
        if words.is_current and len(atoms.names) > _ENCODED_IN_PLACE:
            index = index_vectors(len(atoms.names), atoms.vectors(words.encoder.name_vectors).floats)
        else:
            index = words.index(atoms.names)
        return faiss.write_index(index, str(folder / "index"))

    return atoms.cache.staged(atoms.snapshot, [*atoms.reading, words.encoder.fingerprint], write) / "index"


def _ranked(queries: Array, hits: Array, scores: Array, targets: Catalog) -> tuple[Array, Array]:
    is_hit = hits != NONE
    pairs = (queries[:, None] * targets.size + targets.concept_of[hits])[is_hit]
    pairs, scores = _best_of_each(pairs, scores[is_hit])
    return pairs, ranks_by(pairs // targets.size, scores)


def _best_of_each(keys: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(-scores, kind="stable")
    distinct, first = np.unique(keys[order], return_index=True)
    return distinct, scores[order[first]]
