"""Retrieval against a whole release, where pairs would offer only one fold's concepts as rivals.

A name looks among all names outside its own group, and is right if it meets its own concept. Its group is
what would be too easy to find: its source concept, say, or just itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import kernel

_CUTS = (1, 5)
_NAMES_AT_ONCE, _QUERIES_AT_ONCE = 4096, 512
_NONE = -1

Nearest = tuple[Array, Array]  # [query, place]: the best concepts, and their similarities


class Retrieval(NamedTuple):
    queries: Array
    concept: Array  # of each atom
    group: Array
    rivals: Array  # the atoms that they search

    @classmethod
    def of(
        cls, concept: Array, group: Array, tested: Array, queries: int, seed: int, at_most: int = 0
    ) -> "Retrieval":
        """So many queries are drawn from the `tested` atoms that have a synonym to find.

        In a release of more than `at_most` names, they search their own concepts and about so many others.
        """
        groups = np.unique(concept.astype(np.int64) << 32 | group) >> 32
        able, rng = tested[np.bincount(groups)[concept[tested]] > 1], np.random.default_rng(seed)
        drawn = np.sort(rng.permutation(able)[:queries])
        is_rival = rng.random(concept.max() + 1) < (at_most or len(concept)) / len(concept)
        is_rival[concept[drawn]] = True
        return cls(drawn, concept, group, np.flatnonzero(is_rival[concept]))

    def nearest(self, vectors_of: Callable[[Array], Any], rank: int, ranks: int) -> Nearest:
        """In one rank's share of the release. The vectors may be dense or sparse."""
        return nearest_of_each([self], vectors_of, rank, ranks)[0]

    def accuracies(self, shares: Sequence[Nearest]) -> dict[str, Any]:
        best = self._nothing()
        for concepts, similarities in shares:
            _merge(*best, concepts, similarities)
        is_own = best[0] == self.concept[self.queries, None]
        return {f"accuracy_at_{cut}": int(is_own[:, :cut].sum()) / len(self.queries) for cut in _CUTS}

    def _nothing(self) -> Nearest:
        shape = len(self.queries), max(_CUTS)
        return np.full(shape, _NONE), np.full(shape, -np.inf, np.float32)


def nearest_of_each(
    tasks: Sequence[Retrieval], vectors_of: Callable[[Array], Any], rank: int, ranks: int
) -> list[Nearest]:
    """Each name is encoded once for all the tasks."""
    rivals = np.unique(np.concatenate([task.rivals for task in tasks]))
    queries, found = [vectors_of(task.queries) for task in tasks], [task._nothing() for task in tasks]
    for start in range(rank * _NAMES_AT_ONCE, len(rivals), ranks * _NAMES_AT_ONCE):
        atoms = rivals[start : start + _NAMES_AT_ONCE]
        vectors = vectors_of(atoms).T
        vectors = vectors if isinstance(vectors, np.ndarray) else vectors.tocsr()
        for task, asking, (concepts, similarities) in zip(tasks, queries, found, strict=True):
            is_rival = task.rivals[np.minimum(task.rivals.searchsorted(atoms), len(task.rivals) - 1)] == atoms
            offered, groups = np.where(is_rival, task.concept[atoms], _NONE), task.group[atoms]
            for at in range(0, len(task.queries), _QUERIES_AT_ONCE):
                rows = slice(at, at + _QUERIES_AT_ONCE)
                scores = safe_sparse_dot(asking[rows], vectors, dense_output=True).astype(
                    np.float32, copy=False
                )
                _search(
                    concepts[rows],
                    similarities[rows],
                    task.group[task.queries[rows]],
                    scores,
                    offered,
                    groups,
                )
    return found


@kernel
def _search(
    concepts: Array, similarities: Array, own_groups: Array, scores: Array, offered: Array, groups: Array
) -> None:
    for query in range(len(scores)):
        least = similarities[query, -1]
        for name in range(len(offered)):
            if scores[query, name] >= least and groups[name] != own_groups[query]:
                _offer(concepts[query], similarities[query], offered[name], scores[query, name])
                least = similarities[query, -1]


@kernel
def _merge(concepts: Array, similarities: Array, offered: Array, scores: Array) -> None:
    for query in range(len(scores)):
        for place in range(offered.shape[1]):
            _offer(concepts[query], similarities[query], offered[query, place], scores[query, place])


@kernel
def _offer(concepts: Array, similarities: Array, concept: int, score: float) -> None:
    """Keep each concept once, the best first."""
    at = 0
    while at < len(concepts) - 1 and concepts[at] != concept:
        at += 1
    if concept == _NONE or not _beats(concept, score, concepts[at], similarities[at]):
        return
    while at and _beats(concept, score, concepts[at - 1], similarities[at - 1]):
        concepts[at], similarities[at] = concepts[at - 1], similarities[at - 1]
        at -= 1
    concepts[at], similarities[at] = concept, score


@kernel
def _beats(concept: int, score: float, other: int, other_score: float) -> bool:
    """Ties go by a hash of the concept, which favours no answer."""
    if score != other_score:
        return score > other_score
    return concept * 2654435761 % 2**32 < other * 2654435761 % 2**32
