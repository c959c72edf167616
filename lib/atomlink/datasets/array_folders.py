"""Records of arrays as folders that are memory-mapped, and so open at once at any size."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Ragged

_Record = TypeVar("_Record")


def write_record(folder: Path, record: Any) -> None:
    """A dataclass, named tuple or mapping whose members are arrays, plain values, or records again.

    Arrays that a dataclass has cached are stored too, so that no reader has to work them out again.
    """
    folder.mkdir(exist_ok=True)
    for name, member in _members(record).items():
        if isinstance(member, np.ndarray):
            np.save(folder / f"{name}.npy", np.asarray(member, order="C"))
        elif isinstance(member, pa.Array):
            batch = pa.record_batch({name: member})
            with pa.ipc.new_file(folder / f"{name}.arrow", batch.schema) as writer:
                writer.write(batch)
        elif isinstance(member, str | int | float):
            (folder / f"{name}.json").write_text(json.dumps(member))
        elif member is not None:
            write_record(folder / name, member)


def map_record(folder: Path, kind: type[_Record]) -> _Record:
    kinds, members = {} if kind is dict else get_type_hints(kind), dict[str, Any]()
    for path in folder.iterdir():
        if path.suffix == ".npy":
            # Copy-on-write, as numba would compile each kernel again for read-only arrays.
            members[path.stem] = np.asarray(np.load(path, mmap_mode="c"))
        elif path.suffix == ".arrow":
            members[path.stem] = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)[0]
        elif path.suffix == ".json":
            members[path.stem] = json.loads(path.read_text())
        elif path.is_dir():
            members[path.name] = map_record(path, kinds.get(path.name, Ragged))
    if not kinds:
        return members  # type: ignore[return-value]
    record = kind(**{name: member for name, member in members.items() if name in kinds})
    for cached in members.keys() - kinds.keys():
        vars(record)[cached] = members[cached]
    return record


def _members(record: Any) -> Mapping[str, Any]:
    if is_dataclass(record):
        cached = {name: own for name, own in vars(record).items() if isinstance(own, np.ndarray | Ragged)}
        return cached | {field.name: getattr(record, field.name) for field in fields(record)}
    return record if isinstance(record, Mapping) else record._asdict()
