"""Names by their encodings, in a FAISS index."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np

from atomlink.distributed.watchdog import heartbeat
from atomlink.numeric.arrays import Array
from atomlink.text.names import NameEncoder, Names

_EXACT_UP_TO = 10_000
_NAMES_AT_ONCE = 50_000


def index_names(names: Names, encoder: NameEncoder, compressed: bool = True, probes: int = 64) -> Any:
    return index_vectors(len(names), lambda rows: encoder.name_vectors(names.take(rows)), compressed, probes)


def index_vectors(
    count: int, vectors_of: Callable[[Array], Array], compressed: bool = True, probes: int = 64
) -> Any:
    """Compressed codes are so much faster to scan that a search can afford to probe more lists."""
    lists = int(count**0.5)
    sample = vectors_of(np.linspace(0, count - 1, 50 * lists).astype(int))
    codes = f"PQ{sample.shape[1] // 2}x4fs" if compressed else "Flat"
    recipe = "Flat" if count <= _EXACT_UP_TO else f"IVF{lists},{codes}"
    index = faiss.index_factory(sample.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.nprobe = probes
        index.train(sample)
    for start in range(0, count, _NAMES_AT_ONCE):
        index.add(vectors_of(np.arange(start, min(count, start + _NAMES_AT_ONCE))))
        heartbeat()
    return index


def nearest(index: Any, vectors: Array, allowed: Array | None, limit: int) -> tuple[Array, Array]:
    """For each vector, rows of the allowed names (-1 for none) and their cosines."""
    bits = None if allowed is None else np.packbits(allowed, bitorder="little")
    selector = None if bits is None else faiss.IDSelectorBitmap(bits)
    if isinstance(index, faiss.IndexFlat):
        parameters = faiss.SearchParameters(sel=selector)
    else:
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=index.nprobe)
    cosines, rows = index.search(vectors, limit, params=parameters)
    return rows, cosines
