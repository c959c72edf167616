"""From one release to the next: the one command, the same again, and a warm start against a cold one.

The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from atomlink import api
from atomlink.config import load_settings
from atomlink.lake.release import Release
from atomlink.storage import Location
from atomlink.training.jobs import TrainJob
from atomlink.training.launch import launch
from harness import Results, find_release, hardware, parser, run_command
from train_jobs import Ours

OLD, NEW = "disease-2021", "disease-2026"
FIGURES = ("pairs", "precision", "recall", "f1", "average_precision")
CHECKS = 20


def run(data: Path, lake: Path, name: str, *options: object) -> dict[str, Any]:
    results, cost = run_command("run", find_release(data, name), "--lake", lake, *options)
    summary = cost | {"model": {key: results["evaluate"][key] for key in FIGURES}}
    if previous := results.get("previous"):
        summary |= previous | {"evaluate": {key: previous["evaluate"][key] for key in FIGURES}}
    return summary


def warm_against_cold(lake: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """On the same pairs, with the same schedule. The cold run's F1 is that of its best epoch."""
    place, settings = (
        {"lake": lake, "release": NEW, "settings": overrides},
        load_settings(overrides=overrides),
    )
    api.vectors(**place)
    cold = api.train(out=lake.parent / "cold", **place)
    start, pairs = Location.of(lake / OLD / "models" / settings.model.name), cold["training_pairs"]
    job = TrainJob.plan(
        Release(Location.of(lake / NEW)), settings, Location.of(lake.parent / "unsaved"), start
    )
    warm = launch(Ours(job, pairs, cold["validation_f1"], pairs // CHECKS), 1, settings)
    return {
        "cold": {"pairs": cold["best_epoch"] * pairs, "validation_f1": cold["validation_f1"]},
        "warm": warm,
        "share_of_steps": warm["pairs"] / (cold["best_epoch"] * pairs)
        if warm["validation_f1"] >= round(cold["validation_f1"], 4)
        else None,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="cnn-lstm")
    options = arguments.parse_args()
    results, overrides = Results(options.work, "releases"), {"model.name": options.model, "train.epochs": 1}
    lake, chosen = results.work / "line", [f"--set={key}={value}" for key, value in overrides.items()]
    results.measure(OLD, partial(run, options.data, lake, OLD, *chosen))
    for label in (NEW, f"{NEW} again"):
        results.measure(label, partial(run, options.data, lake, NEW, "--previous", OLD, *chosen))
    results.measure("warm start", partial(warm_against_cold, lake, overrides))
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
