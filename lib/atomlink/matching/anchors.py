"""Matches between two ontologies that equal names make nearly certain, directly or through a background."""

import numpy as np
import pyarrow.compute as pc

from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.rules import PREFERRED_WEIGHT, shared_keys
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.names import Names

_ABBREVIATION = 5  # characters


def anchors(one: Catalog, other: Catalog, least_votes: int = PREFERRED_WEIGHT) -> Array:
    """For each concept of `one`, its concept of the `other` or NONE. Each must be the other's clear best."""
    left, right, votes = shared_keys(one, other, _telling_keys(one), _telling_keys(other))
    is_anchor = (votes >= least_votes) & _is_clear_best(left, votes) & _is_clear_best(right, votes)
    found = np.full(one.size, NONE)
    found[left[is_anchor]] = right[is_anchor]
    return found


def enriched(catalog: Catalog, background: Catalog) -> Catalog:
    """Each concept with the names of its anchor in the background too."""
    twin = anchors(catalog, background, least_votes=1)
    owners = np.flatnonzero(twin != NONE)
    return with_names_of(catalog, owners, background, twin[owners])


def with_names_of(catalog: Catalog, owners: Array, lender: Catalog, lending: Array) -> Catalog:
    lent = lender.members.take(lending)
    return Catalog(
        Names.joined([catalog.names, lender.names.take(lent.values)]),
        np.append(catalog.preferred, np.zeros(len(lent.values), bool)),
        np.append(catalog.concept_of, owners[lent.owners]),
        catalog.size,
        catalog.edges,
    )


def _telling_keys(catalog: Catalog) -> Array:
    is_long = np.asarray(pc.utf8_length(catalog.names.texts)) > _ABBREVIATION
    return catalog.names.keys * (is_long | catalog.preferred)


def _is_clear_best(groups: Array, votes: Array) -> Array:
    ranks, second = ranks_by(groups, votes), np.zeros(groups.max(initial=0) + 1, votes.dtype)
    second[groups[ranks == 1]] = votes[ranks == 1]
    return (ranks == 0) & (votes > second[groups])
