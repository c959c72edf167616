"""Two folds of a file of pairs. Each row gets 0 or 1, or -1 if it is in neither."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from atomlink.formats.tabular.pair_files import PairFile
from atomlink.numeric.arrays import Array
from atomlink.text.tokens import plain

_GROUPS = 20  # A group of strings holds at most this share of them.


def stratified(pairs: PairFile, seed: int) -> Array:
    """The paper's folds. A repeated row may lie in both."""
    order = np.lexsort((np.random.default_rng(seed).random(len(pairs.labels)), np.array(pairs.labels)))
    return np.argsort(order) % 2


def string_disjoint(pairs: PairFile, seed: int) -> Array:
    """Folds that share no string. Linked strings mostly stay together, and pairs across are dropped."""
    left, right = ([plain(term.text) for term in side] for side in (pairs.left, pairs.right))
    groups = DisjointSet(left + right)
    limit = max(2, len(groups) // _GROUPS)
    for row in np.random.default_rng(seed).permutation(len(left)):
        if groups.subset_size(left[row]) + groups.subset_size(right[row]) <= limit:
            groups.merge(left[row], right[row])
    roots, ends = np.unique([[groups[name] for name in side] for side in (left, right)], return_inverse=True)
    ends = ends.reshape(2, -1)
    sizes, totals, half = np.bincount(ends.ravel()), [0, 0], np.zeros(len(roots), int)
    for group in np.argsort(-sizes, kind="stable"):
        half[group] = totals[1] < totals[0]
        totals[half[group]] += sizes[group]
    return np.where(half[ends[0]] == half[ends[1]], half[ends[0]], -1)


PROTOCOLS = {"plain": stratified, "disjoint": string_disjoint}
