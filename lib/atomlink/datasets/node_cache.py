"""A release's per-atom data as arrays on this node's disk, which all its ranks memory-map."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike
from scipy import sparse

from atomlink.config import WorkerSettings
from atomlink.console import warn
from atomlink.distributed.watchdog import SLOW_WORK, allowing, heartbeat
from atomlink.errors import AtomlinkError
from atomlink.evaluation.slices import Origins
from atomlink.formats.table_files import options_of
from atomlink.lake.lineage import remembered
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Snapshot
from atomlink.locks import try_lock
from atomlink.machine import cache_folder
from atomlink.numeric.arrays import Array
from atomlink.storage import Location

_READ_EACH_TIME = 50_000_000  # bytes of a file, up to which its checksum is not remembered
_SIZES = "sizes.txt"
_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class NodeCache:
    folder: Path

    @classmethod
    def of(cls, workers: WorkerSettings) -> "NodeCache":
        return cls(cache_folder(workers.cache_dir))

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
        parts = tuple(map_array(folder / f"{part}.npy") for part in _SPARSE_PARTS)
        return sparse.csr_matrix(parts, tuple(np.load(folder / "shape.npy")))

    def checksum(self, file: Location) -> str:
        """That of a large file is remembered for as long as its size and time stay."""
        if (info := file.info()).size <= _READ_EACH_TIME:
            return file.checksum()
        state = {"uri": file.uri, "size": str(info.size), "time": str(info.mtime_ns)}
        recipe = Recipe(stage="checksum", inputs=state, settings={"options": str(options_of(file))})
        note = Location.of(self.folder) / "checksums" / recipe.fingerprint
        return remembered(note, recipe, dict, lambda: {"sha256": file.checksum()})["sha256"]

    def outdated(self) -> list[Path]:
        """What another version of atomlink has made, which this one never reads."""
        return [
            own
            for own in self.folder.glob("staged/*")
            if code_checksum() not in own.name and own.suffix != ".partial"
        ]

    def staged(self, snapshot: Snapshot, options: list[str], write: Callable[[Path], None]) -> Path:
        files = {file.name: "" for file in snapshot.files}  # Delta gives each file a unique name.
        key = Recipe(stage="staging", inputs=files, settings={"options": options})
        return self.made(snapshot.table.name, key.fingerprint, write)

    def made(self, kind: str, fingerprint: str, write: Callable[[Path], None]) -> Path:
        """The first process to arrive writes the folder, and the others wait for it."""
        folder = self.folder / "staged" / f"{kind}-{fingerprint}-{code_checksum()}"
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # UMLS content is licensed.
        with folder.with_suffix(".lock").open("w") as lock, allowing(SLOW_WORK):
            while not try_lock(lock):
                time.sleep(0.1)
                heartbeat()  # The rank that writes has a watchdog of its own.
            if folder.is_dir() and not _is_whole(folder):
                warn(f"{folder} in the cache is damaged or incomplete, so it is made again.")
                shutil.rmtree(folder)
            if not folder.is_dir():
                # Locks may not reach across nodes that share this folder, so each writes its own draft.
                with tempfile.TemporaryDirectory(".partial", dir=folder.parent) as draft:
                    try:
                        write(Path(draft))
                        Path(draft, _SIZES).write_text(json.dumps(_sizes(Path(draft))))
                    except OSError as error:
                        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                            raise
                        raise AtomlinkError(
                            f"The cache {self.folder} is full. Free it, or set workers.cache_dir."
                        ) from None
                    try:
                        Path(draft).rename(folder)
                    except OSError:
                        if not folder.is_dir():
                            raise
        return folder


@cache
def code_checksum() -> str:
    """Of atomlink's own files, so that what a cache holds expires with the code that made it."""
    digest, pending = hashlib.sha256(), [resources.files("atomlink")]
    while pending:
        for entry in sorted(pending.pop().iterdir(), key=lambda entry: entry.name):
            if entry.name.endswith((".py", ".toml", ".npz")):
                digest.update(entry.read_bytes())
            elif entry.is_dir() and entry.name != "__pycache__":
                pending.append(entry)
    return digest.hexdigest()[:8]


def _sizes(folder: Path) -> dict[str, int]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _SIZES)
    return {str(file.relative_to(folder)): file.stat().st_size for file in files}


def _is_whole(folder: Path) -> bool:
    """A mapped file that was cut short would crash the process that reads it."""
    try:
        return json.loads((folder / _SIZES).read_text()) == _sizes(folder)
    except (OSError, ValueError):
        return False


def new_array(path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    """Mapped, with its space taken at once: filling a disk through a mapping would crash the process."""
    array = np.lib.format.open_memmap(path, "w+", dtype, shape)
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array


def _write_vectors(folder: Path, vectors: Snapshot) -> None:
    shape = vectors.manifest.counts["words"], vectors.manifest.counts["dimensions"]
    table = new_array(folder / "vectors.npy", np.float32, shape)
    for batch in vectors.batches(["token_id", "vector"]):
        heartbeat()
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
    from atomlink.evaluation.synonym_tfidf import weighted_words  # scikit-learn takes a second to load.

    table = atoms.read(["atom_id", "tokens"])
    heartbeat()
    words = weighted_words(table["tokens"].combine_chunks(), origins.source_concept[table["atom_id"]])
    for part in (*_SPARSE_PARTS, "shape"):
        np.save(folder / part, getattr(words, part))


def map_array(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))
