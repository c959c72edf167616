"""All that a run needs to go on, in one file that is replaced atomically."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from atomlink.model_store import read_arrays, write_arrays
from atomlink.numeric.arrays import Array
from atomlink.storage import Location


class Position(BaseModel):
    """Where a run stands. It counts pairs, not steps, so it holds for any number of workers."""

    epoch: int = 0
    pairs_into_epoch: int = 0
    loss_into_epoch: float = 0
    steps: int = 0
    seconds: float = 0
    first_workers: int = 0  # that began the run
    is_judged: bool = True  # whether validation has seen the latest step
    best_score: float = -1
    best_loss: float | None = None
    epochs_since_best: int = 0
    history: list[dict[str, Any]] = []


class Checkpoints:
    """Those of one run. A run with other tables or settings has another folder."""

    def __init__(self, model_folder: Location, fingerprint: str) -> None:
        self.folder = model_folder / "checkpoints" / fingerprint
        self.best = self.folder / "best"
        self._latest = self.folder / "latest.npz"

    def save(self, state: Mapping[str, Array], position: Position) -> None:
        write_arrays(self._latest, {**state, "position": np.array(position.model_dump_json())})

    def restore(self, load: Callable[[Mapping[str, Array]], None]) -> Position:
        """Load the latest checkpoint, if there is one."""
        if not self._latest.is_file():
            return Position()
        with read_arrays(self._latest) as arrays:
            load(arrays)
            return Position.model_validate_json(str(arrays["position"]))

    def clear(self) -> None:
        self.folder.delete()
        if not self.folder.parent.children():
            self.folder.parent.delete()
