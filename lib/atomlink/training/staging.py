"""A release's per-atom data as arrays on this node's disk, which all its ranks memory-map."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from atomlink.arrays import Array, Ragged
from atomlink.config import ModelSettings, WorkerSettings
from atomlink.evaluation.slices import Origins
from atomlink.evaluation.synonym_tfidf import weighted_words
from atomlink.features.bags import context_bags
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Snapshot
from atomlink.machine import cache_folder
from atomlink.models.inputs import Features, Sequences
from atomlink.storage import try_lock
from atomlink.text import name_bytes
from atomlink.training.watchdog import beat

_LAYOUT_VERSION = 1
_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class NodeCache:
    folder: Path

    @classmethod
    def of(cls, workers: WorkerSettings) -> "NodeCache":
        return cls(cache_folder(workers.cache_dir))

    def features(self, table: Snapshot, model: ModelSettings) -> Features:
        """From the features table, or for a model that reads bytes from the atoms table."""
        write: Callable[[Path, Snapshot, ModelSettings], None]
        if model.reads_bytes:
            options, write = [f"{model.max_bytes} bytes"], _write_bytes
        else:
            options, write = [*model.parts, *model.bag], _write_features
        folder = self.staged(table, options, lambda draft: write(draft, table, model))
        return {
            part: Sequences(
                _map_words(folder / f"{part}.words"),
                _map(folder / f"{part}.start.npy"),
                _map(folder / f"{part}.length.npy"),
            )
            for part in model.parts
        }

    def vectors(self, vectors: Snapshot) -> Array:
        """Copy-on-write: ranks share every row that training does not change."""
        folder = self.staged(vectors, [], lambda draft: _write_vectors(draft, vectors))
        return np.asarray(np.load(folder / "vectors.npy", mmap_mode="c"))

    def names(self, atoms: Snapshot) -> tuple[pa.Array, Origins]:
        folder = self.staged(atoms, [], lambda draft: _write_names(draft, atoms))
        table = pa.ipc.open_file(pa.memory_map(str(folder / "names.arrow"))).get_batch(0)
        return table["text"], Origins(np.asarray(table["source"]), np.asarray(table["source_concept"]))

    def synonym_words(self, atoms: Snapshot, origins: Origins) -> sparse.csr_matrix:
        folder = self.staged(atoms, ["synonyms"], lambda draft: _write_synonym_words(draft, atoms, origins))
        parts = tuple(_map(folder / f"{part}.npy") for part in _SPARSE_PARTS)
        return sparse.csr_matrix(parts, tuple(np.load(folder / "shape.npy")))

    def staged(self, snapshot: Snapshot, options: list[str], write: Callable[[Path], None]) -> Path:
        """The first rank to arrive writes the folder, and the others wait for it."""
        files = {file.name: "" for file in snapshot.files}  # Delta gives each file a unique name.
        key = Recipe(stage="staging", inputs=files, settings={"options": options, "layout": _LAYOUT_VERSION})
        folder = self.folder / "staged" / f"{snapshot.table.name}-{key.fingerprint}"
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # UMLS content is licensed.
        with folder.with_suffix(".lock").open("w") as lock:
            while not try_lock(lock):
                time.sleep(0.1)
                beat()  # The rank that writes has a watchdog of its own.
            if not folder.is_dir():
                # Locks may not reach across nodes that share this folder, so each writes its own draft.
                with tempfile.TemporaryDirectory(".partial", dir=folder.parent) as draft:
                    write(Path(draft))
                    try:
                        Path(draft).rename(folder)
                    except OSError:
                        if not folder.is_dir():
                            raise
        return folder


class _SequenceWriter:
    def __init__(self, folder: Path, part: str, atoms: int, files: ExitStack) -> None:
        self._words: BinaryIO = files.enter_context((folder / f"{part}.words").open("wb"))
        self._written = 0
        self.start = np.lib.format.open_memmap(folder / f"{part}.start.npy", "w+", np.int64, (atoms,))
        self.length = np.lib.format.open_memmap(folder / f"{part}.length.npy", "w+", np.int16, (atoms,))

    def add(self, atoms: Array, rows: Ragged) -> None:
        self.start[atoms], self.length[atoms] = self._written + rows.offsets[:-1], rows.lengths
        self._words.write(rows.values.astype(np.int32).tobytes())
        self._written += len(rows.values)

    def share(self, atoms: Array, owners: Array) -> None:
        self.start[atoms], self.length[atoms] = self.start[owners], self.length[owners]


def _write_features(folder: Path, features: Snapshot, model: ModelSettings) -> None:
    """A bag is stored once for its source concept, and a group once for all who have it."""
    count, max_words = features.manifest.counts["atoms"], features.manifest.recipe.settings["context_words"]
    context_of_atom = np.zeros(count, np.int32)
    first_with_group: dict[tuple[int, ...], int] = {}
    with ExitStack() as files:
        writers = {part: _SequenceWriter(folder, part, count, files) for part in model.parts}
        for batch in features.batches(["atom_id", "context_id", "name", "group", *model.bag]):
            beat()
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


def _write_bytes(folder: Path, atoms: Snapshot, model: ModelSettings) -> None:
    with ExitStack() as files:
        writer = _SequenceWriter(folder, "name", atoms.manifest.counts["atoms"], files)
        for batch in atoms.batches(["atom_id", "text"]):
            beat()
            names = [name_bytes(text)[: model.max_bytes] for text in batch["text"].to_pylist()]
            writer.add(np.asarray(batch["atom_id"]), Ragged.from_bytes(names))


def _write_vectors(folder: Path, vectors: Snapshot) -> None:
    shape = vectors.manifest.counts["words"], vectors.manifest.counts["dimensions"]
    table = np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float32, shape)
    for batch in vectors.batches(["token_id", "vector"]):
        beat()
        table[np.asarray(batch["token_id"])] = np.asarray(batch["vector"].flatten()).reshape(-1, shape[1])


def _write_names(folder: Path, atoms: Snapshot) -> None:
    table = atoms.read(["atom_id", "text", "source", "source_concept"]).sort_by("atom_id")
    columns = {"text": table["text"].cast(pa.large_string()).combine_chunks()}
    for name in ("source", "source_concept"):
        columns[name] = table[name].combine_chunks().dictionary_encode().indices
    batch = pa.record_batch(columns)
    with pa.ipc.new_file(folder / "names.arrow", batch.schema) as writer:
        writer.write(batch)


def _write_synonym_words(folder: Path, atoms: Snapshot, origins: Origins) -> None:
    table = atoms.read(["atom_id", "tokens"])
    beat()
    words = weighted_words(table["tokens"].combine_chunks(), origins.source_concept[table["atom_id"]])
    for part in (*_SPARSE_PARTS, "shape"):
        np.save(folder / part, getattr(words, part))


def _map(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))


def _map_words(path: Path) -> Array:
    return np.asarray(np.memmap(path, np.int32, "r")) if path.stat().st_size else np.zeros(0, np.int32)
