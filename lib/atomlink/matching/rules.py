"""The rule baseline: atoms are synonyms when they share a source concept, or share a normalised name
and have compatible semantic groups, and all that follows from that.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from atomlink.evaluation.rules import components
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.numeric.arrays import Array, ranks_by

PREFERRED_WEIGHT = 2


def closure(catalogs: Sequence[Catalog], groups: Sequence[Array]) -> Array:
    """A component for each concept of the catalogs, end to end. `groups` has each name's semantic group."""
    starts = np.cumsum([0, *(catalog.size for catalog in catalogs)])
    columns = []
    for catalog, group, start in zip(catalogs, groups, starts, strict=False):
        named = (catalog.concept_of != NONE) & (catalog.names.keys != 0)
        columns.append((catalog.concept_of[named] + start, catalog.names.keys[named], group[named]))
    concept, keys, group = map(np.concatenate, zip(*columns, strict=True))
    return components(concept, keys, group, starts[-1])


def insert_by_rules(queries: Catalog, targets: Catalog, groups: Sequence[Array]) -> Array:
    """For each query, a concept of its component: the one with most of its names, or else the first."""
    ours, theirs = np.split(closure([queries, targets], groups), [queries.size])
    first = np.full(queries.size + targets.size + len(queries.names) + len(targets.names), NONE)
    first[theirs[::-1]] = np.arange(targets.size)[::-1]
    query, concept, votes = shared_keys(queries, targets, queries.names.keys, targets.names.keys)
    related = ours[query] == theirs[concept]
    return _most_voted(first[ours], query[related], concept[related], votes[related])


def insert_by_equal_names(queries: Catalog, targets: Catalog) -> Array:
    """For each query, the concept with most of its names, as sets of tokens. Preferred names count double."""
    ours, theirs = (side.names.token_set_keys() for side in (queries, targets))
    return _most_voted(np.full(queries.size, NONE), *shared_keys(queries, targets, ours, theirs))


def shared_keys(one: Catalog, other: Catalog, ours: Array, theirs: Array) -> tuple[Array, Array, Array]:
    """The pairs of concepts that share keys, and their votes. Each name has a key, or 0 for none."""
    distinct, column = np.unique(np.append(ours, theirs), return_inverse=True)
    matrices = []
    for catalog, keys, columns in zip(
        (one, other), (ours, theirs), np.split(column, [len(ours)]), strict=True
    ):
        rows = np.flatnonzero((catalog.concept_of != NONE) & (keys != 0))
        rows = rows[np.argsort(~catalog.preferred[rows], kind="stable")]
        cells = catalog.concept_of[rows] * np.int64(len(distinct)) + columns[rows]
        rows = rows[np.unique(cells, return_index=True)[1]]
        weights = np.where(catalog.preferred[rows], PREFERRED_WEIGHT, 1)
        matrices.append(
            sparse.csr_array(
                (weights, (catalog.concept_of[rows], columns[rows])), (catalog.size, len(distinct))
            )
        )
    shared = (matrices[0] @ matrices[1].T).sorted_indices().tocoo()
    return shared.row.astype(np.int64), shared.col.astype(np.int64), shared.data


def _most_voted(otherwise: Array, query: Array, concept: Array, votes: Array) -> Array:
    best = ranks_by(query, votes) == 0
    otherwise[query[best]] = concept[best]
    return otherwise
