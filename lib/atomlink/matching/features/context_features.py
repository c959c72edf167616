"""Features of a candidate among all the others: competing claims, and how the neighbours were matched."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features.columns import named, numbered
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.compiled import kernel

_MAX_PARENTS, _MAX_CHILDREN = 8, 64
_RELATIVES = {
    "parents_agree": 1,
    "parents_are_matched": 0,
    "parent_is_its_grandparent": 1,
    "grandparent_is_its_parent": 1,
    "children_agree": 1,
    "children_are_matched": -1,
    "share_of_children_agreeing": 1,
    "parent_is_it": -1,
    "child_is_it": -1,
    "query_is_its_parent": 0,
    "query_is_its_child": 0,
    "siblings_agree": 1,
    "share_of_siblings_agreeing": 1,
    "share_of_siblings_matched": 1,
}
FEATURES = _RELATIVES | {
    "logit": 1,
    "share": 1,
    "rank": -1,
    "best_other_candidate": -1,
    "lead_over_other_candidates": 1,
    "lead_over_other_queries": 1,
    "lead_over_rival": 1,
    "rival": -1,
    "general_logit": 1,
    "general_lead_over_other_candidates": 1,
    "general_lead_over_other_queries": 1,
}
COLUMN = numbered(_RELATIVES)
_OF_RELATIVES = len(_RELATIVES)


class Family(NamedTuple):
    """The relatives of some concepts."""

    parents: Ragged
    grandparents: Ragged
    children: Ragged

    @classmethod
    def of(cls, catalog: Catalog, concepts: Array) -> "Family":
        parents = catalog.parents.take(concepts).head(_MAX_PARENTS)
        above = catalog.parents.take(parents.values).head(_MAX_PARENTS)
        grandparents = Ragged(above.values, above.offsets[parents.offsets])
        return cls(parents, grandparents, catalog.children.take(concepts).head(_MAX_CHILDREN))


class Shortlist(NamedTuple):
    """Each query's candidates, in the order of the queries, with all that the context needs of both sides."""

    query: Array
    concept: Array
    queries: Array  # the distinct ones, ascending
    concepts: Array
    query_family: Family
    concept_family: Family

    @classmethod
    def of(cls, queries: Catalog, targets: Catalog, query: Array, concept: Array) -> "Shortlist":
        asked, offered = np.unique(query), np.unique(concept)
        return cls(query, concept, asked, offered, Family.of(queries, asked), Family.of(targets, offered))

    def flat(self) -> "Shortlist":
        """As if the queries had come without their hierarchy."""
        nobody = Ragged(self.query_family.parents.values[:0], np.zeros(len(self.queries) + 1, np.int64))
        return self._replace(query_family=Family(nobody, nobody, nobody))


def context_features(
    shortlist: Shortlist, logits: Array, general: Array, claimed: Array | None = None
) -> Array:
    """From each candidate's two logits. `claimed`: the concept has a code of the query's source already."""
    query = shortlist.queries.searchsorted(shortlist.query)
    concept = shortlist.concepts.searchsorted(shortlist.concept)
    probability = expit(logits).astype(np.float32)
    # A query has one match at most, so its candidates share their odds.
    odds = np.exp(np.clip(logits, -20, 20))
    share = (odds / (1 + np.bincount(query, odds)[query])).astype(np.float32)
    offsets = np.append(0, np.cumsum(np.bincount(query)))
    of_relatives = _relatives(shortlist, concept, offsets, share)
    rival = np.maximum(_best_other(concept, share), 0 if claimed is None else claimed)
    return named(
        FEATURES,
        of_relatives,
        logits,
        share,
        ranks_by(query, logits),
        _best_other(query, probability),
        *(_lead(rivals, logits) for rivals in (query, concept)),
        share - rival,
        rival,
        general,
        *(_lead(rivals, general) for rivals in (query, concept)),
    )


def prior_logit(features: Array) -> Array:
    """The logit from names, raised a little where relatives match."""
    return features["logit"] + features["parents_agree"] + np.minimum(features["children_agree"], 1)


def _lead(groups: Array, logits: Array) -> Array:
    return logits - (_best_other(groups, logits + 50) - 50)


def _best_other(groups: Array, values: Array) -> Array:
    """The highest value among the other rows of each row's group, or 0."""
    ranks, top = ranks_by(groups, values), np.zeros((2, groups.max(initial=0) + 1), np.float32)
    for rank in (0, 1):
        top[rank, groups[ranks == rank]] = values[ranks == rank]
    return top[(ranks == 0).astype(int), groups]


@kernel
def _row(rows: Ragged, index: int) -> Array:
    return rows.values[rows.offsets[index] : rows.offsets[index + 1]]


@kernel
def _matched(
    queries: Array, concepts: Array, asked: Array, offsets: Array, offered: Array, share: Array
) -> tuple[float, float, float, float]:
    """How far some queries match some concepts, and match anything: the best of each, and their sums."""
    best = total = best_any = total_any = 0.0
    for query in queries:
        at = np.searchsorted(asked, query)
        if at == len(asked) or asked[at] != query:
            continue
        inside = anywhere = 0.0
        for row in range(offsets[at], offsets[at + 1]):
            anywhere += share[row]
            if share[row] > 0.01:
                for concept in concepts:
                    if concept == offered[row]:
                        inside += share[row]
                        break
        best, total = max(best, inside), total + inside
        best_any, total_any = max(best_any, anywhere), total_any + anywhere
    return best, total, best_any, total_any


@kernel
def _relatives(shortlist: Shortlist, concept: Array, offsets: Array, share: Array) -> Array:
    ours, theirs = shortlist.query_family, shortlist.concept_family
    asked, offered = shortlist.queries, shortlist.concept
    given = asked, offsets, offered, share
    # For a parent of ours: its children, those matched, and those matched under a parent of theirs.
    children, matched, under = {-1: 0.0}, {-1: 0.0}, {(-1, -1): 0.0}
    for query in range(len(asked)):
        for parent in _row(ours.parents, query):
            children[parent] = children.get(parent, 0.0) + 1
            for row in range(offsets[query], offsets[query + 1]):
                matched[parent] = matched.get(parent, 0.0) + share[row]
                if share[row] > 0.5:
                    for other in _row(theirs.parents, concept[row]):
                        under[parent, other] = under.get((parent, other), 0.0) + 1
    result = np.zeros((len(share), _OF_RELATIVES), np.float32)
    for query in range(len(asked)):
        rows, itself = slice(offsets[query], offsets[query + 1]), asked[query : query + 1]
        parents = _row(ours.parents, query)
        grandparents = _row(ours.grandparents, query)
        below = _row(ours.children, query)
        own, first = share[rows].sum(), offsets[query] + share[rows].argmax()
        own_parents = _row(theirs.parents, concept[first])[: _MAX_PARENTS * (share[first] > 0.5)]
        for row in range(offsets[query], offsets[query + 1]):
            out, it = result[row], offered[row : row + 1]
            its_parents = _row(theirs.parents, concept[row])
            its_children = _row(theirs.children, concept[row])
            its_grandparents = _row(theirs.grandparents, concept[row])
            out[COLUMN.parents_agree], _, out[COLUMN.parents_are_matched], _ = _matched(
                parents, its_parents, *given
            )
            out[COLUMN.parent_is_its_grandparent] = _matched(parents, its_grandparents, *given)[0]
            out[COLUMN.grandparent_is_its_parent] = _matched(grandparents, its_parents, *given)[0]
            _, agree, _, placed = np.array(_matched(below, its_children, *given), np.float32)
            out[COLUMN.children_agree], out[COLUMN.children_are_matched] = agree, placed
            out[COLUMN.share_of_children_agreeing] = agree / placed if placed > 0.3 else np.nan
            out[COLUMN.parent_is_it] = _matched(parents, it, *given)[0]
            out[COLUMN.child_is_it] = _matched(below, it, *given)[0]
            out[COLUMN.query_is_its_parent] = _matched(itself, its_parents, *given)[0]
            out[COLUMN.query_is_its_child] = _matched(itself, its_children, *given)[0]
            siblings = siblings_matched = 0.0
            for parent in parents:
                siblings += children[parent] - 1
                siblings_matched += matched[parent] - own
                for other in its_parents:
                    agreeing = under.get((parent, other), 0.0) - (own_parents == other).any()
                    out[COLUMN.siblings_agree] = max(out[COLUMN.siblings_agree], agreeing)
                    out[COLUMN.share_of_siblings_agreeing] = max(
                        out[COLUMN.share_of_siblings_agreeing], agreeing / (matched[parent] - own + 1)
                    )
            out[COLUMN.share_of_siblings_matched] = siblings_matched / siblings if siblings else np.nan
    return result
