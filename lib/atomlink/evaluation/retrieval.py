"""Retrieval against a whole release, where pairs would offer only one fold's concepts as rivals.

A name looks among all names of other source concepts, and is right if it meets its own concept.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from atomlink.numeric.arrays import Array, ranks_by

_QUERIES, _COMPARISONS = 2000, 3_000_000_000  # at most
_CUTS = (1, 5)
_KEPT = 200  # names for each query, which is ample for five concepts
_NAMES_AT_ONCE = 10_000

# For some atoms, their similarities to each query: [query, atom].
Similarities = Callable[[Array], Array]


class Retrieval(NamedTuple):
    queries: Array
    concept: Array  # of each atom
    source_concept: Array
    rivals: Array  # the atoms that they search

    @classmethod
    def of(
        cls, concept: Array, source_concept: Array, tested: Array, seed: int, at_most: int = 0
    ) -> "Retrieval":
        """Queries are drawn from the `tested` atoms that have a synonym to find.

        In a release of more than `at_most` names, they search their own concepts and about so many others.
        """
        units = np.unique(concept.astype(np.int64) << 32 | source_concept) >> 32
        able, names = (
            tested[np.bincount(units)[concept[tested]] > 1],
            min(len(concept), at_most or len(concept)),
        )
        rng = np.random.default_rng(seed)
        queries = np.sort(rng.permutation(able)[: min(_QUERIES, _COMPARISONS // names)])
        is_rival = rng.random(concept.max() + 1) < names / len(concept)
        is_rival[concept[queries]] = True
        return cls(queries, concept, source_concept, np.flatnonzero(is_rival[concept]))

    def nearest(self, similarities: Similarities, rank: int, ranks: int) -> tuple[Array, Array]:
        """Each query's best atoms in one rank's share of the release, and their similarities."""
        best = np.zeros((len(self.queries), 0), np.int64), np.zeros((len(self.queries), 0), np.float32)
        for part in list(self._parts())[rank::ranks]:
            scores = similarities(part)
            scores[self.source_concept[self.queries, None] == self.source_concept[part]] = -np.inf
            atoms = np.broadcast_to(part, scores.shape)
            best = _best_of([best, _best_of([(atoms, scores)])])
        return best

    def accuracies(self, shares: list[tuple[Array, Array]]) -> dict[str, Any]:
        atoms, scores = _best_of(shares)
        query, column = np.nonzero(scores > -np.inf)
        concept, scores = self.concept[atoms[query, column]], scores[query, column]
        # Ties go by a hash of the concept, which favours no answer.
        order = np.lexsort((concept.astype(np.int64) * 2654435761 % 2**32, -scores))
        first = order[np.sort(np.unique((query << 32 | concept)[order], return_index=True)[1])]
        place = ranks_by(query[first], scores[first])[
            concept[first] == self.concept[self.queries[query[first]]]
        ]
        return {f"accuracy_at_{cut}": int((place < cut).sum()) / len(self.queries) for cut in _CUTS}

    def _parts(self) -> Iterator[Array]:
        return (self.rivals[at : at + _NAMES_AT_ONCE] for at in range(0, len(self.rivals), _NAMES_AT_ONCE))


def _best_of(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    atoms, scores = (
        np.hstack(column) if len(parts) > 1 else column[0] for column in zip(*parts, strict=True)
    )
    if scores.shape[1] <= _KEPT:
        return atoms, scores
    kept = np.argpartition(scores, -_KEPT, axis=1)[:, -_KEPT:]
    return np.take_along_axis(atoms, kept, 1), np.take_along_axis(scores, kept, 1)
