"""A release's names as stems, in the node's cache."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.parallel import in_parts
from atomlink.lake.release import Snapshot
from atomlink.text.names import STEMMING, Names, Stemming


def atom_names(atoms: Snapshot, cache: NodeCache, stemming: Stemming = STEMMING) -> Names:
    def write(folder: Path) -> None:
        write_record(folder, names_of(atoms.column("text"), stemming))

    return map_record(cache.staged(atoms, [stemming.name], write), Names)


def names_of(texts: pa.Array, stemming: Stemming = STEMMING) -> Names:
    return Names.joined(list(in_parts(partial(Names.of, stemming=stemming), texts)))
