"""The concepts worth a close look: by equal keys, shared words and nearest encodings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.retrieval.neighbours import index_names, nearest
from atomlink.matching.retrieval.token_index import TokenIndex
from atomlink.numeric.arrays import Array, ranks_by, slices_of_weight
from atomlink.text.names import Names
from atomlink.text.subwords import SubwordTable

_NAMES_AT_ONCE = 8000
_NAMES_SEARCHED = 8  # of each query
_HITS_PER_CANDIDATE = 2  # A concept often comes up under several names.


@dataclass(frozen=True)
class Index:
    """Of names, not concepts, so that one index serves any grouping of any part of them."""

    subwords: SubwordTable
    tokens: TokenIndex
    encodings: Any

    @classmethod
    def of(cls, names: Names, subwords: SubwordTable) -> "Index":
        return cls(subwords, TokenIndex(names), index_names(names, subwords))

    @classmethod
    def of_release(cls, atoms: ReleaseView, subwords: SubwordTable) -> "Index":
        def write(folder: Path) -> None:
            faiss.write_index(index_names(atoms.names, subwords), str(folder / "index"))

        folder = atoms.cache.staged(atoms.snapshot, ["encodings", subwords.fingerprint], write)
        return cls(subwords, TokenIndex(atoms.names), faiss.read_index(str(folder / "index")))

    def candidates(
        self, queries: Catalog, rows: Array, targets: Catalog, limit: int
    ) -> Iterator[tuple[Array, Array]]:
        """Pairs of a query among `rows` and a concept, a chunk at a time, in the order of the queries."""
        allowed = np.zeros(len(targets.names), bool)
        allowed[targets.members.values] = True
        postings, hits = self.tokens.restricted(allowed), _HITS_PER_CANDIDATE * limit
        for part in (
            slices_of_weight(queries.members.lengths[rows] + 1, _NAMES_AT_ONCE) if allowed.any() else ()
        ):
            members = queries.members.take(rows[part])
            searched = members.head(_NAMES_SEARCHED)
            if not len(searched.values):
                continue
            names, owners = queries.names.take(searched.values), rows[part][searched.owners]
            vectors = self.subwords.name_vectors(names)
            equal = self.tokens.equal(queries.names.take(members.values), allowed, limit)
            found = [
                _ranked(rows[part][members.owners], equal, np.ones(equal.shape), targets),
                _ranked(owners, *self.tokens.similar(names, postings, hits), targets),
                _ranked(owners, *nearest(self.encodings, vectors, allowed, hits), targets),
            ]
            # The three take turns, so that each one's best comes before any one's second.
            pairs, ranks = (np.concatenate(column) for column in zip(*found, strict=True))
            pairs, ranks = _best_of_each(pairs, -ranks)
            query, concept = np.divmod(pairs, targets.size)
            kept = ranks_by(query, ranks) < limit
            if kept.any():
                yield query[kept], concept[kept]


def _ranked(queries: Array, hits: Array, scores: Array, targets: Catalog) -> tuple[Array, Array]:
    is_hit = hits != NONE
    pairs = (queries[:, None] * targets.size + targets.concept_of[hits])[is_hit]
    pairs, scores = _best_of_each(pairs, scores[is_hit])
    return pairs, ranks_by(pairs // targets.size, scores)


def _best_of_each(keys: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(-scores, kind="stable")
    distinct, first = np.unique(keys[order], return_index=True)
    return distinct, scores[order[first]]
