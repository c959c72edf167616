"""The cells of an experiment: each is kept when it finishes, and several jobs can share them out."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from atomlink.errors import InputError
from atomlink.lake.lineage import recall, remembered
from atomlink.lake.manifest import Recipe
from atomlink.results import Json
from atomlink.storage import Location


@dataclass(frozen=True)
class Cells:
    folder: Location
    job: int = 1
    jobs: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.job <= self.jobs:
            raise InputError(f"--job {self.job}/{self.jobs}: jobs count from 1 up to their number.")
        self.folder.check_is_no_file("--out")

    def is_mine(self, number: int) -> bool:
        return number % self.jobs == self.job - 1

    def result(self, name: str, recipe: Recipe, compute: Callable[[], Json] | None) -> Json | None:
        """Without `compute`, only what some job has finished."""
        file = self.folder / "cells" / f"{name}.json"
        return remembered(file, recipe, dict, compute) if compute else recall(file, recipe, dict)

    def model(self, name: str) -> Location:
        return self.folder / "models" / name

    def publish(self, name: str, results: Json, markdown: str) -> Json:
        (self.folder / f"{name}.json").write(json.dumps(results, indent=1, ensure_ascii=False).encode())
        (self.folder / f"{name}.md").write(f"{markdown}\n".encode())
        return results | {"markdown": markdown}


def check_choices(option: str, chosen: Iterable[object], allowed: Collection[object]) -> None:
    chosen = list(chosen)
    if not chosen or not set(chosen) <= set(allowed):
        raise InputError(
            f"{option} is {','.join(map(str, chosen)) or 'empty'}. "
            f"Choose among {', '.join(map(str, allowed))}."
        )
