"""Fernandes's experiments: train on a generic set, test on other domains, and fine-tune on those."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from atomlink.commands import train_model
from atomlink.commands.evaluate_model import scores_of
from atomlink.config import Settings
from atomlink.console import say
from atomlink.errors import InputError
from atomlink.evaluation.metrics import Tally, rates
from atomlink.experiments import fernandes_tables
from atomlink.experiments.cells import Cells, check_choices
from atomlink.experiments.generic_set import generic_set
from atomlink.experiments.halves import PROTOCOLS
from atomlink.experiments.string_baselines import string_baselines
from atomlink.formats.tabular.pair_files import PairFile, read_pairs
from atomlink.lake.manifest import Recipe
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.model_store import METRICS, read_card
from atomlink.models.interface import Model
from atomlink.models.registry import MODELS, model_of
from atomlink.numeric.arrays import Array
from atomlink.results import Json
from atomlink.storage import Location
from atomlink.text.tokens import plain

PARTS = ("cross-domain", "positions", "sizes", "fine-tuning", "all-sets")
_SMALLER_BY = (1000, 100, 10)
_LEAST_PAIRS = 100
_Cell = tuple[dict[str, object], Callable[[], Json]]


@dataclass(frozen=True)
class Plan:
    models: Sequence[str]
    parts: Sequence[str]
    training_pairs: int
    fine_tune_on: Sequence[str] = ()  # the sets whose folds may be trained on; none stands for all

    def __post_init__(self) -> None:
        check_choices("--models", self.models, MODELS)
        check_choices("--parts", self.parts, PARTS)


def run(
    files: Sequence[Location],
    releases: Sequence[Release],
    plan: Plan,
    cells: Cells,
    workers: int,
    settings: Settings,
) -> Json:
    sets = {file.stem: read_pairs(file, labelled=True) for file in files}
    if len(sets) < max(len(files), 1):
        raise InputError("Give one pair file or more, each with a name of its own.")
    check_choices("--fine-tune-on", folded := plan.fine_tune_on or list(sets), sets)
    tested = {plain(term.text) for pairs in sets.values() for term in (*pairs.left, *pairs.right)}
    generic = generic_set(
        [release.snapshot(ATOMS) for release in releases], plan.training_pairs, tested, settings.seed
    )
    study = _Study(sets, folded, generic, cells, workers, settings)
    inputs = {f"set {name}": pairs.fingerprint for name, pairs in sets.items()} | {
        "generic": generic.fingerprint,
        "folded": ",".join(sorted(folded)),
    }
    recipe = Recipe(
        stage="fernandes",
        inputs=inputs,
        settings=settings.model_dump(
            include={"seed", "model", "train", "matcher", "vectors"}, exclude={"train": {"epoch_pairs"}}
        ),
    )
    groups: list[list[_Cell]] = [
        [({"part": "baselines"}, study.baselines)],
        *(group for model in plan.models for group in study.groups(model, plan.parts)),
    ]
    for number, group in enumerate(groups):
        for key, work in group if cells.is_mine(number) else ():
            cells.result(_name(key), recipe, work)
    found = [(key, cells.result(_name(key), recipe, None)) for group in groups for key, _ in group]
    results = {
        "releases": [release.name for release in releases],
        "training_pairs": len(generic.labels),
        "epochs": settings.train.epochs or Model.epochs,
        "sets": {
            name: {"pairs": len(pairs.labels), "positives": sum(pairs.labels)} for name, pairs in sets.items()
        },
        "missing": [_name(key) for key, result in found if result is None],
        "validation": {model: rows for model in plan.models if (rows := study.validation(model))},
        "paper": fernandes_tables.PRINTED,
        "cells": [key | {"results": result} for key, result in found if result is not None],
    }
    return cells.publish("fernandes", results, fernandes_tables.to_markdown(results))


class _Study:
    def __init__(
        self,
        sets: dict[str, PairFile],
        folded: Sequence[str],
        generic: PairFile,
        cells: Cells,
        workers: int,
        settings: Settings,
    ) -> None:
        self._sets, self._generic, self._cells = sets, generic, cells
        self._workers, self._settings = workers, settings
        self._halves = {
            protocol: {name: split(sets[name], settings.seed) for name in sets if name in folded}
            for protocol, split in PROTOCOLS.items()
        }
        for protocol, halves in self._halves.items():
            for name, half in halves.items():
                fold_and_label = (2 * half + np.array(sets[name].labels))[half >= 0]
                if np.bincount(fold_and_label, minlength=4).min() < 2:
                    raise InputError(
                        f"{name} is too small: each of its two {protocol} folds needs two "
                        "pairs of each label."
                    )

    def groups(self, model: str, parts: Sequence[str]) -> Iterator[list[_Cell]]:
        """Cells in groups that one job must do together, as all start from the first one's model."""
        size, settings = len(self._generic.labels), self._settings.changed("model", name=model)

        def cross_domain(part: str, pairs: int, own: Settings) -> _Cell:
            key = _generic_key(part, model, pairs)
            return key, lambda: self._tested(
                self._train(_name(key), self._generic.take(range(pairs)), own), self._sets
            )

        first = cross_domain("cross-domain", size, settings)
        tuned: list[_Cell] = [
            (
                {"part": "fine-tuning", "model": model, "folds": protocol, "set": name},
                partial(self._fine_tuned, _name(first[0]), protocol, name, settings),
            )
            for protocol, halves in self._halves.items()
            for name in halves
            if "fine-tuning" in parts
        ]
        if set(parts) != {"all-sets"}:
            yield [first, *tuned]
        if "positions" in parts and "positions" in model_of(settings.model).shaped_by:
            flipped = not settings.model.positions
            part = "with-positions" if flipped else "without-positions"
            yield [cross_domain(part, size, settings.changed("model", positions=flipped))]
        for pairs in (size // factor // 2 * 2 for factor in _SMALLER_BY if "sizes" in parts):
            if pairs >= _LEAST_PAIRS:
                yield [cross_domain("sizes", pairs, settings)]
        if "all-sets" in parts:
            yield [({"part": "all-sets", "model": model}, partial(self._on_all_sets, settings))]

    def baselines(self) -> Json:
        return string_baselines(self._generic, self._sets, self._halves)

    def validation(self, model: str) -> list[Json]:
        """After each epoch on the whole generic set."""
        log = (
            self._cells.model(_name(_generic_key("cross-domain", model, len(self._generic.labels)))) / METRICS
        )
        rows = map(json.loads, log.read().splitlines() if log.is_file() else ())
        return [row for row in rows if "validation_f1" in row]

    def _fine_tuned(self, generic: str, protocol: str, name: str, settings: Settings) -> Json:
        start = self._train(generic, self._generic, settings)
        pairs, half = self._sets[name], self._halves[protocol][name]
        if not model_of(settings.model).reranks:
            # As she does: all of a fold trains, and the threshold is 0.5. A tenth of it may be 38 pairs.
            settings = settings.changed("train", validation=False)
        confusions = []
        for side in (0, 1):
            model = self._train(
                f"{settings.model.name}-{name}-{protocol}-{side}", _rows(pairs, half == side), settings, start
            )
            confusions.append(self._confusion(model, _rows(pairs, half == 1 - side)))
        return {name: _over_folds(confusions)}

    def _on_all_sets(self, settings: Settings) -> Json:
        """From nothing, on the generic set and half of every other, less the pairs that any test half has."""
        halves = self._halves["plain"]
        confusions: dict[str, list[Array]] = {name: [] for name in halves}
        for side in (0, 1):
            own, tests = (
                {name: _rows(self._sets[name], half == at) for name, half in halves.items()}
                for at in (side, 1 - side)
            )
            lent = []
            for name, pairs in own.items():
                elsewhere = (test for other, test in tests.items() if other != name)
                others = {pair for test in elsewhere for pair in zip(test.left, test.right, strict=True)}
                is_free = [pair not in others for pair in zip(pairs.left, pairs.right, strict=True)]
                lent.append(_rows(pairs, np.array(is_free)))
            model = self._train(
                f"{settings.model.name}-all-sets-{side}", PairFile.joined([self._generic, *lent]), settings
            )
            for name, test in tests.items():
                confusions[name].append(self._confusion(model, test))
        return {name: _over_folds(own) for name, own in confusions.items()}

    def _train(
        self, name: str, pairs: PairFile, settings: Settings, start: Location | None = None
    ) -> Location:
        if not train_model.train_on_pairs(pairs, self._cells.model(name), self._workers, settings, start)[
            "skipped"
        ]:
            say(f"experiments: trained {name}")
        return self._cells.model(name)

    def _tested(self, model: Location, sets: dict[str, PairFile]) -> Json:
        scores = scores_of(model, PairFile.joined(list(sets.values())))
        threshold = read_card(model).threshold
        parts = np.split(scores, np.cumsum([len(pairs.labels) for pairs in sets.values()])[:-1])
        return {
            name: Tally.of(own, np.array(sets[name].labels)).metrics(threshold)
            for name, own in zip(sets, parts, strict=True)
        }

    def _confusion(self, model: Location, test: PairFile) -> Array:
        return Tally.of(scores_of(model, test), np.array(test.labels)).confusion(read_card(model).threshold)


def _over_folds(confusions: Sequence[Array]) -> Json:
    return rates(np.sum(confusions, axis=0)) | {"f1_by_fold": [rates(own)["f1"] for own in confusions]}


def _rows(pairs: PairFile, mask: Array) -> PairFile:
    return pairs.take(np.flatnonzero(mask))


def _generic_key(part: str, model: str, pairs: int) -> dict[str, object]:
    return {"part": part, "model": model, "pairs": pairs}


def _name(key: dict[str, object]) -> str:
    return "-".join(map(str, key.values()))
