"""Mining: for each name, the names of other concepts that an encoder puts nearest to it.

Names are clustered by their vectors, and each is compared with all others of its cluster. Ranks share
the names to find their clusters, and then share the clusters. No rank holds an index or all vectors.
"""

from collections.abc import Callable

import faiss
import numpy as np

from atomlink.datasets.parallel import on_threads
from atomlink.distributed.ranks import Ranks
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel

NO_RIVAL = -1
_CLUSTER_NAMES = 2000  # on average
_LARGEST_CLUSTER = 5000  # A larger one is searched in parts.
_EXACT_UP_TO = 20_000  # names
_SAMPLED_PER_CLUSTER, _ROUNDS = 20, 4  # of k-means
_NAMES_AT_ONCE, _QUERIES_AT_ONCE = 2048, 256


def nearest_rivals(
    vectors_of: Callable[[Array], Array],
    concept: Array,
    keys: Array,
    is_query: Array,
    limit: int,
    ranks: Ranks,
) -> Array:
    """[query, limit]: rows of names, nearest first, and then NO_RIVAL.

    A name with the query's own key is no rival, as no encoder could tell the two apart.
    """
    clusters = [rows for rows in _clusters(vectors_of, len(concept), ranks) if is_query[rows].any()]
    clusters.sort(key=len)  # Dealt out in this order, they give the ranks equal work.

    def search(rows: Array) -> Array:
        vectors, concepts, own_keys = vectors_of(rows), concept[rows], keys[rows]
        queries = np.flatnonzero(is_query[rows])
        parts = np.array_split(queries, -(-len(queries) // _QUERIES_AT_ONCE))
        places = np.vstack(
            [_best(vectors[part] @ vectors.T, part, concepts, own_keys, limit) for part in parts]
        )
        rivals = np.where(places == NO_RIVAL, NO_RIVAL, rows[places])
        return np.column_stack([rows[queries], rivals]).astype(np.int32)

    found = [np.zeros((0, 1 + limit), np.int32), *on_threads(search, clusters[ranks.rank :: ranks.size])]
    of_all = np.concatenate(ranks.gather(np.concatenate(found)))
    return of_all[np.argsort(of_all[:, 0]), 1:]


def _clusters(vectors_of: Callable[[Array], Array], count: int, ranks: Ranks) -> list[Array]:
    if count <= _EXACT_UP_TO:
        return [np.arange(count)]
    rng, wanted = np.random.default_rng(0), count // _CLUSTER_NAMES
    sample = np.sort(rng.choice(count, _SAMPLED_PER_CLUSTER * wanted, replace=False))
    centres = ranks.on_first(lambda: _centres(vectors_of(sample), wanted))
    own = np.array_split(np.arange(count), ranks.size)[ranks.rank]
    nearest = on_threads(
        lambda rows: (vectors_of(rows) @ centres.T).argmax(1).astype(np.int32),
        np.array_split(own, len(own) // _NAMES_AT_ONCE + 1),
    )
    members = Ragged.grouping(
        np.concatenate(ranks.gather(np.concatenate(list(nearest)))), np.arange(count), wanted
    )
    return [
        part
        for rows in map(members.row, np.flatnonzero(members.lengths).tolist())
        for part in np.array_split(rows, -(-len(rows) // _LARGEST_CLUSTER))
    ]


def _centres(vectors: Array, count: int) -> Array:
    means = faiss.Kmeans(
        vectors.shape[1], count, niter=_ROUNDS, spherical=True, seed=0, min_points_per_centroid=1
    )
    means.train(vectors)
    return means.centroids


@kernel
def _best(cosines: Array, queries: Array, concept: Array, keys: Array, limit: int) -> Array:
    places = np.full((len(queries), limit + 1), NO_RIVAL)
    for row, query in enumerate(queries):
        best, least = np.full(limit + 1, -2, np.float32), np.float32(-2)
        for name in range(len(concept)):
            cosine = cosines[row, name]
            if cosine > least and concept[name] != concept[query] and keys[name] != keys[query]:
                at = limit
                while at and best[at - 1] < cosine:
                    best[at], places[row, at] = best[at - 1], places[row, at - 1]
                    at -= 1
                best[at], places[row, at] = cosine, name
                least = best[limit - 1]
    return places[:, :limit]
