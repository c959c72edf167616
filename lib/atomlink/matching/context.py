"""Features of a candidate among all the others: competing claims, and how the neighbours were matched."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atomlink.arrays import Array, Ragged, ranks_by
from atomlink.compiled import kernel
from atomlink.matching.catalog import Catalog

_MAX_PARENTS, _MAX_CHILDREN = 8, 64
# The columns, in the order on which stored trees depend, with directions as in `differences`.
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
_COLUMNS = _RELATIVES | {
    "logit": 1,
    "share": 1,
    "rank": -1,
    "best_other_candidate": -1,
    "lead_over_other_candidates": 1,
    "lead_over_other_queries": 1,
    "lead_over_rival": 1,
    "rival": -1,
}
DIRECTIONS = tuple(_COLUMNS.values())
PARENTS_AGREE, CHILDREN_AGREE, RIVAL, _LOGIT = map(
    list(_COLUMNS).index, ("parents_agree", "children_agree", "rival", "logit")
)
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


def context_features(shortlist: Shortlist, logits: Array, claimed: Array | None = None) -> Array:
    """From each candidate's own logit. `claimed`: the concept has a code of the query's source already."""
    query, concept = (
        shortlist.queries.searchsorted(shortlist.query),
        shortlist.concepts.searchsorted(shortlist.concept),
    )
    chance = expit(logits).astype(np.float32)
    # A query has one match at most, so its candidates share their odds.
    odds = np.exp(np.clip(logits, -20, 20))
    share = (odds / (1 + np.bincount(query, odds)[query])).astype(np.float32)
    offsets = np.append(0, np.cumsum(np.bincount(query)))
    of_relatives = _relatives(shortlist, concept, offsets, share)
    rival = np.maximum(_best_other(concept, share), 0 if claimed is None else claimed)
    return np.column_stack(
        [
            of_relatives,
            logits,
            share,
            ranks_by(query, logits),
            _best_other(query, chance),
            logits - (_best_other(query, logits + 50) - 50),
            logits - (_best_other(concept, logits + 50) - 50),
            share - rival,
            rival,
        ]
    ).astype(np.float32)


def rule_of_thumb(features: Array) -> Array:
    """The logit from names, raised a little where relatives match."""
    return features[:, _LOGIT] + features[:, PARENTS_AGREE] + np.minimum(features[:, CHILDREN_AGREE], 1)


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
    ours, theirs, asked, offered = (
        shortlist.query_family,
        shortlist.concept_family,
        shortlist.queries,
        shortlist.concept,
    )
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
        parents, grandparents, below = (
            _row(ours.parents, query),
            _row(ours.grandparents, query),
            _row(ours.children, query),
        )
        own, first = share[rows].sum(), offsets[query] + share[rows].argmax()
        own_parents = _row(theirs.parents, concept[first])[: _MAX_PARENTS * (share[first] > 0.5)]
        for row in range(offsets[query], offsets[query + 1]):
            out, it = result[row], offered[row : row + 1]
            its_parents, its_children = (
                _row(theirs.parents, concept[row]),
                _row(theirs.children, concept[row]),
            )
            out[0], _, out[1], _ = _matched(parents, its_parents, asked, offsets, offered, share)
            out[2] = _matched(
                parents, _row(theirs.grandparents, concept[row]), asked, offsets, offered, share
            )[0]
            out[3] = _matched(grandparents, its_parents, asked, offsets, offered, share)[0]
            _, out[4], _, out[5] = _matched(below, its_children, asked, offsets, offered, share)
            out[6] = out[4] / out[5] if out[5] > 0.3 else np.nan
            out[7] = _matched(parents, it, asked, offsets, offered, share)[0]
            out[8] = _matched(below, it, asked, offsets, offered, share)[0]
            out[9] = _matched(itself, its_parents, asked, offsets, offered, share)[0]
            out[10] = _matched(itself, its_children, asked, offsets, offered, share)[0]
            siblings = siblings_matched = 0.0
            for parent in parents:
                siblings += children[parent] - 1
                siblings_matched += matched[parent] - own
                for other in its_parents:
                    agreeing = under.get((parent, other), 0.0) - (own_parents == other).any()
                    out[11] = max(out[11], agreeing)
                    out[12] = max(out[12], agreeing / (matched[parent] - own + 1))
            out[13] = siblings_matched / siblings if siblings else np.nan
    return result
