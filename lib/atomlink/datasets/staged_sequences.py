"""Each atom's words or bytes, as flat files in the node's cache."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from atomlink.datasets.node_cache import map_array, new_array
from atomlink.distributed.watchdog import heartbeat
from atomlink.lake.release import Snapshot
from atomlink.models.batches import SequenceFeatures, Sequences
from atomlink.models.interface import Model
from atomlink.numeric.arrays import Array, Ragged
from atomlink.stages.features.bags import context_bags
from atomlink.text.tokens import name_bytes


def map_sequences(folder: Path, parts: Sequence[str]) -> SequenceFeatures:
    def words(path: Path) -> Array:
        return np.asarray(np.memmap(path, np.int32, "r")) if path.stat().st_size else np.zeros(0, np.int32)

    return SequenceFeatures(
        {
            part: Sequences(
                words(folder / f"{part}.words"),
                *(map_array(folder / f"{part}.{own}.npy") for own in ("start", "length")),
            )
            for part in parts
        }
    )


class _SequenceWriter:
    def __init__(self, folder: Path, part: str, atoms: int, files: ExitStack) -> None:
        self._words: BinaryIO = files.enter_context((folder / f"{part}.words").open("wb"))
        self._written = 0
        self.start = new_array(folder / f"{part}.start.npy", np.int64, (atoms,))
        self.length = new_array(folder / f"{part}.length.npy", np.int16, (atoms,))

    def add(self, atoms: Array, rows: Ragged) -> None:
        self.start[atoms], self.length[atoms] = self._written + rows.offsets[:-1], rows.lengths
        self._words.write(rows.values.astype(np.int32).tobytes())
        self._written += len(rows.values)

    def share(self, atoms: Array, owners: Array) -> None:
        self.start[atoms], self.length[atoms] = self.start[owners], self.length[owners]


def write_words(features: Snapshot, model: Model, folder: Path) -> None:
    """A bag is stored once for its source concept, and a group once for all who have it."""
    count, max_words = features.manifest.counts["atoms"], features.manifest.recipe.settings["context_words"]
    context_of_atom = np.zeros(count, np.int32)
    first_with_group: dict[tuple[int, ...], int] = {}
    with ExitStack() as files:
        writers = {part: _SequenceWriter(folder, part, count, files) for part in model.parts}
        for batch in features.batches(["atom_id", "context_id", "name", "group", *model.bag]):
            heartbeat()
            atoms = np.asarray(batch["atom_id"])
            context_of_atom[atoms] = np.asarray(batch["context_id"])
            writers["name"].add(atoms, Ragged.from_arrow(batch["name"]))
            contexts = batch.filter(pc.equal(batch["atom_id"], batch["context_id"]))
            owners = np.asarray(contexts["atom_id"])
            if "bag" in writers:
                lists = [Ragged.from_arrow(contexts[kind]) for kind in model.bag]
                writers["bag"].add(owners, context_bags(lists, max_words))
            if "group" in writers:
                groups = zip(contexts["group"].to_pylist(), owners.tolist(), strict=True)
                firsts = np.array(
                    [first_with_group.setdefault(tuple(group), owner) for group, owner in groups], int
                )
                is_first = np.flatnonzero(firsts == owners)
                writers["group"].add(owners[is_first], Ragged.from_arrow(contexts["group"]).take(is_first))
                writers["group"].share(owners, firsts)
        for part in model.parts[1:]:
            writers[part].share(np.arange(count), context_of_atom)


def write_bytes(atoms: Snapshot, max_bytes: int, folder: Path) -> None:
    with ExitStack() as files:
        writer = _SequenceWriter(folder, "name", atoms.manifest.counts["atoms"], files)
        for batch in atoms.batches(["atom_id", "text"]):
            heartbeat()
            names = [name_bytes(text)[:max_bytes] for text in batch["text"].to_pylist()]
            writer.add(np.asarray(batch["atom_id"]), Ragged.from_bytes(names))
