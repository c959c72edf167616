"""Names by their encodings, in a FAISS index."""

from typing import Any

import faiss
import numpy as np

from atomlink.distributed.watchdog import heartbeat
from atomlink.numeric.arrays import Array
from atomlink.text.names import Names
from atomlink.text.subwords import SubwordTable

_EXACT_UP_TO, _UNCOMPRESSED_UP_TO = 10_000, 500_000
_NAMES_AT_ONCE = 200_000
_PROBES = 16


def index_names(names: Names, subwords: SubwordTable) -> Any:
    count, dimensions = len(names), subwords.dimensions
    lists = int(count**0.5)
    codes = "Flat" if count <= _UNCOMPRESSED_UP_TO else f"PQ{dimensions // 2}x4fs"
    recipe = "Flat" if count <= _EXACT_UP_TO else f"IVF{lists},{codes}"
    index = faiss.index_factory(dimensions, recipe, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.train(subwords.name_vectors(names.take(np.linspace(0, count - 1, 50 * lists).astype(int))))
    for start in range(0, count, _NAMES_AT_ONCE):
        index.add(subwords.name_vectors(names.take(np.arange(start, min(count, start + _NAMES_AT_ONCE)))))
        heartbeat()
    return index


def nearest(index: Any, vectors: Array, allowed: Array, limit: int) -> tuple[Array, Array]:
    """For each vector, rows of the allowed names (-1 for none) and their cosines."""
    bits = np.packbits(allowed, bitorder="little")
    selector = faiss.IDSelectorBitmap(bits)
    if isinstance(index, faiss.IndexFlat):
        parameters = faiss.SearchParameters(sel=selector)
    else:
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=_PROBES)
    cosines, rows = index.search(vectors, limit, params=parameters)
    return rows, cosines
