"""A release's names as stems, in the node's cache."""

from pathlib import Path

import pyarrow as pa

from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.distributed.watchdog import heartbeat
from atomlink.lake.release import Snapshot
from atomlink.text.names import STEMMING, Names, Stemming

_NAMES_AT_ONCE = 500_000


def atom_names(atoms: Snapshot, cache: NodeCache, stemming: Stemming = STEMMING) -> Names:
    def write(folder: Path) -> None:
        texts, parts = atom_column(atoms, "text"), []
        for start in range(0, len(texts), _NAMES_AT_ONCE):
            parts.append(Names.of(texts[start : start + _NAMES_AT_ONCE], stemming))
            heartbeat()
        write_record(folder, Names.joined(parts))

    return map_record(cache.staged(atoms, [stemming.name], write), Names)


def atom_column(atoms: Snapshot, name: str) -> pa.Array:
    return atoms.read(["atom_id", name]).sort_by("atom_id")[name].combine_chunks()
