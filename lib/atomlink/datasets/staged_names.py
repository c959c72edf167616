"""A release's names as stems, in the node's cache."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from atomlink.datasets.node_cache import NodeCache, map_array
from atomlink.distributed.watchdog import heartbeat
from atomlink.lake.release import Snapshot
from atomlink.numeric.arrays import Ragged
from atomlink.text.names import STEMMING, Names, Stemming

_ARROW, _NUMPY = ("texts", "vocabulary"), ("words", "offsets", "keys")
_NAMES_AT_ONCE = 500_000


def atom_names(atoms: Snapshot, cache: NodeCache, stemming: Stemming = STEMMING) -> Names:
    def write(folder: Path) -> None:
        texts, parts = atom_column(atoms, "text"), []
        for start in range(0, len(texts), _NAMES_AT_ONCE):
            parts.append(Names.of(texts[start : start + _NAMES_AT_ONCE], stemming))
            heartbeat()
        write_names(folder, Names.joined(parts))

    return map_names(cache.staged(atoms, [stemming.name], write))


def atom_column(atoms: Snapshot, name: str) -> pa.Array:
    return atoms.read(["atom_id", name]).sort_by("atom_id")[name].combine_chunks()


def write_names(folder: Path, names: Names) -> None:
    for name, array in zip(_NUMPY, (*names.words, names.keys), strict=True):
        np.save(folder / name, array)
    for name, strings in zip(_ARROW, (names.texts, names.vocabulary), strict=True):
        batch = pa.record_batch({name: strings})
        with pa.ipc.new_file(folder / name, batch.schema) as writer:
            writer.write(batch)


def map_names(folder: Path) -> Names:
    texts, vocabulary = (
        pa.ipc.open_file(pa.memory_map(str(folder / name))).get_batch(0)[0] for name in _ARROW
    )
    words, offsets, keys = (map_array(folder / f"{name}.npy") for name in _NUMPY)
    return Names(texts, Ragged(words, offsets), vocabulary, keys)
