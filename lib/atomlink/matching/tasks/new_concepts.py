"""Which of the codes that are new to a release mean the same."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.index.index import Index
from atomlink.matching.ranker import Proposals, Ranker
from atomlink.matching.verdicts.review import Review
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import as_typed


def stated_groups(review: Review) -> dict[int, str]:
    """The new concept that people have named for each row.

    Each run numbers its own afresh, so such a number means something only in the file that had it.
    """
    groups = {}
    for row, verdicts in review.verdicts().items():
        for verdict in verdicts:
            if verdict.new_concept:
                is_numbered = re.fullmatch(r"NEW\d{6}", verdict.new_concept)
                groups[row] = f"{verdict.new_concept} {verdict.date}" if is_numbered else verdict.new_concept
    return groups


def new_concepts(
    entries: Sequence[SourceConcept],
    queries: Catalog,
    new: Array,
    stated: Mapping[int, str],
    ranker: Ranker,
    limit: int,
) -> dict[int, str]:
    """Two codes of one source stay apart, as it says that they differ, unless a reviewer `stated` so."""
    groups = DisjointSet(new.tolist())
    coded = {query: {entries[query].source} if entries[query].has_code else set() for query in new.tolist()}

    def merge(a: int, b: int) -> None:
        larger, smaller = sorted((coded[groups[a]], coded[groups[b]]), key=len, reverse=True)
        larger |= smaller
        groups.merge(a, b)
        coded[groups[a]] = larger

    first: dict[tuple[bool, str], int] = {}
    for query in new.tolist():  # However many share a name, though a search finds only a few.
        is_stated = bool(stated.get(query))
        twin = first.setdefault((is_stated, stated.get(query) or as_typed(entries[query].names[0])), query)
        if is_stated or not coded[groups[twin]] & coded[query]:
            merge(twin, query)
    if groups.n_subsets > 1 and (len(set().union(*coded.values())) > 1 or not all(coded.values())):
        among = queries.only(np.isin(np.arange(queries.size), new))
        found = Proposals.joined(list(ranker.propose(among, new, among, Index.of(among), limit)))
        found = found.take((found.logit > 0) & (found.query != found.concept))
        key = queries.names.keys[queries.label_rows]
        likely = set(zip(key[found.query].tolist(), key[found.concept].tolist(), strict=True))
        for row in np.argsort(-found.logit, kind="stable"):
            a, b = groups[found.query[row]], groups[found.concept[row]]
            if a == b or coded[a] & coded[b] or (stated.get(a) and stated.get(b)):
                continue
            ours, theirs = (set(key[list(groups.subset(own))].tolist()) for own in (a, b))
            links = [(x, y) in likely or (y, x) in likely for x in ours for y in theirs]
            # Most names must match each other, so that no chain of near matches becomes one concept.
            if 2 * sum(links) > len(links):
                merge(a, b)
    numbers: dict[int, int] = {}
    return {query: f"NEW{numbers.setdefault(groups[query], len(numbers) + 1):06}" for query in new.tolist()}
