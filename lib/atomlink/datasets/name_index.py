"""Names by their encodings, in a FAISS index. FAISS loads only when an encoder is in use."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from atomlink.distributed.watchdog import heartbeat
from atomlink.numeric.arrays import Array
from atomlink.text.names import NameEncoder, Names

_EXACT_UP_TO = 10_000
_NAMES_AT_ONCE = 50_000


def _in_a_forked_child() -> None:
    """OpenMP's threads do not survive a fork, and FAISS would wait for them for ever."""
    if faiss := sys.modules.get("faiss"):
        faiss.omp_set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_a_forked_child)


def index_names(names: Names, encoder: NameEncoder) -> Any:
    return index_vectors(len(names), lambda rows: encoder.name_vectors(names.take(rows)))


def index_vectors(
    count: int, vectors_of: Callable[[Array], Array], compressed: bool = True, probes: int = 64
) -> Any:
    """Compressed codes are so much faster to scan that a search can afford to probe more lists."""
    import faiss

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


def write_index(index: Any, file: Path) -> None:
    import faiss

    faiss.write_index(index, str(file))


def read_index(file: Path) -> Any:
    import faiss

    return faiss.read_index(str(file))


def nearest(index: Any, vectors: Array, allowed: Array | None, limit: int) -> tuple[Array, Array]:
    """For each vector, rows of the allowed names (-1 for none) and their cosines."""
    import faiss

    bits = None if allowed is None else np.packbits(allowed, bitorder="little")
    selector = None if bits is None else faiss.IDSelectorBitmap(bits)
    if isinstance(index, faiss.IndexFlat):
        parameters = faiss.SearchParameters(sel=selector)
    else:
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=index.nprobe)
    cosines, rows = index.search(vectors, limit, params=parameters)
    return rows, cosines
