"""What more pairs and more ranks buy: the default model's retrieval against pairs, ranks and core-minutes.

Each point is one `atomlink train` with that budget, and one core for each rank. Its figure is the share of
names of unseen concepts whose nearest other name, in the whole release, is a synonym. The plot is written
to `--plot`, and the last line printed is JSON.
"""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from atomlink import api
from atomlink.config import ModelSettings
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.evaluation.baselines import Baselines
from atomlink.evaluation.retrieval import Retrieval
from atomlink.folds import TEST, assigned_folds
from atomlink.lake.release import Release
from atomlink.models.registry import model_of
from atomlink.storage import Location
from harness import Results, find_release, hardware, parser, prepare_for_training, run_command

QUERIES = 4000
AXES = {"million_pairs": "Pairs, in millions", "core_minutes": "Core-minutes", "minutes": "Minutes"}


class Judge:
    def __init__(self, release: Release) -> None:
        tables = PinnedTables.current(release, model_of(ModelSettings()))
        cuis, self.texts = tables.atoms.column("cui").dictionary_encode(), tables.atoms.column("text")
        concept = np.asarray(cuis.indices)
        unseen = np.flatnonzero((assigned_folds(tables.folds, cuis.dictionary) == TEST)[concept])
        self._task = Retrieval.of(concept, np.arange(len(concept)), unseen, QUERIES, 0)

    def accuracy(self, vectors_of: Callable[[np.ndarray], Any]) -> float:
        return self._task.accuracies([self._task.nearest(vectors_of, 0, 1)])["accuracy_at_1"]


def point(release: Release, judge: Judge, folder: Path, pairs: int, ranks: int) -> dict[str, Any]:
    cores, out = os.sched_getaffinity(0), folder / f"{pairs}-pairs-{ranks}-ranks"
    place = "--lake", release.location.parent, "--release", release.name, "--out", out
    os.sched_setaffinity(0, sorted(cores)[:ranks])
    summary, cost = run_command("train", *place, "--workers", ranks, "--set", f"train.pairs={pairs}")
    os.sched_setaffinity(0, cores)
    encoder = api.load_encoder(out)
    return {
        "ranks": ranks,
        "million_pairs": summary["pairs_seen"] / 1e6,
        "minutes": round(cost["seconds"] / 60, 1),
        "core_minutes": cost["core_minutes"],
        "retrieval": judge.accuracy(lambda atoms: encoder.encode(judge.texts.take(atoms))),
    }


def draw(points: list[dict[str, Any]], tfidf: float, file: Path) -> None:
    figure = Figure((9, 3), layout="constrained")
    for axes, (key, label) in zip(figure.subplots(1, len(AXES), sharey=True), AXES.items(), strict=True):
        for ranks in sorted({own["ranks"] for own in points}):
            line = sorted((own[key], own["retrieval"]) for own in points if own["ranks"] == ranks)
            axes.plot(*zip(*line, strict=True), marker="o", label=f"{ranks} rank(s)")
        axes.axhline(tfidf, color="grey", linestyle=":", label="TF-IDF")
        axes.set(xlabel=label, xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Nearest name is a synonym")
    figure.axes[0].legend(frameon=False, loc="center right")
    figure.savefig(file, dpi=110)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--release", default="open-large")
    arguments.add_argument("--pairs", nargs="+", type=int, default=[1_000_000, 3_000_000, 10_000_000])
    arguments.add_argument("--ranks", nargs="+", type=int, default=[2, 1])
    arguments.add_argument("--plot", type=Path, default=Path("training.png"))
    options = arguments.parse_args()
    results = Results(options.work, f"training-curve-{options.release}")
    place = prepare_for_training(find_release(options.data, options.release), results.work / "default")
    api.doctor(time_steps=1, **place)  # This stages the node's arrays, so that no point pays for it.
    judge = Judge(release := Release(Location.of(results.work / "default" / options.release)))
    tfidf = results.measure("TF-IDF", lambda: judge.accuracy(Baselines(judge.texts).tfidf))
    folder = results.work / "curve" / options.release
    for ranks in options.ranks:
        for pairs in options.pairs:
            results.measure(
                f"{pairs:,} pairs, {ranks} rank(s)", partial(point, release, judge, folder, pairs, ranks)
            )
    draw([own for name, own in results.values.items() if name != "TF-IDF"], tfidf, options.plot)
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
