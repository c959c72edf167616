"""From one release to the next: the one command, the same again, and a warm start against a cold one.

The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from atomlink.config import load_settings
from atomlink.datasets.pair_stream import Split
from atomlink.evaluation.synonym_tfidf import SYNONYM_TFIDF
from atomlink.folds import Folds
from atomlink.lake.release import Release
from atomlink.storage import Location
from atomlink.training.training_jobs import LakeJob
from harness import Results, find_release, hardware, parser, run_command
from train_jobs import Ours, in_fresh_process

OLD, NEW = "disease-2021", "disease-2026"
FIGURES = ("precision", "recall", "f1", "average_precision")
CHECKS = 20


def figures(evaluation: dict[str, Any], baseline: str | None = None) -> dict[str, Any]:
    overall, cross_source = (
        part["context_baselines"][baseline] if baseline else part
        for part in (evaluation, evaluation["slices"]["cross_source"])
    )
    return {key: overall[key] for key in FIGURES} | {"cross_source": cross_source["average_precision"]}


def run(data: Path, lake: Path, name: str, *options: object) -> dict[str, Any]:
    results, cost = run_command("run", find_release(data, name), "--lake", lake, *options)
    evaluation = results["evaluate"]
    summary = cost | {"pairs": evaluation["pairs"], "model": figures(evaluation)}
    summary[SYNONYM_TFIDF] = figures(evaluation, SYNONYM_TFIDF)
    if previous := results.get("previous"):
        summary |= previous | {"evaluate": figures(previous["evaluate"])}
    return summary


def one_epoch(lake: Path, workers: int, start: Location | None, target_f1: float = 1) -> dict[str, Any]:
    """On the new release's pairs, from the old model or from nothing, with the same schedule and checks."""
    settings, release = load_settings(), Release(Location.of(lake / NEW))
    job = LakeJob.plan(release, settings, Location.of(lake.parent / "unsaved"), start)
    pairs = len(Split(job.tables.pairs, Folds.of(job.card.train).train, job.card.kind.training_ratio))
    return in_fresh_process(Ours(job, pairs, target_f1, pairs // CHECKS), workers, settings)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--workers", type=int, default=2)
    options = arguments.parse_args()
    results, workers = Results(options.work, "releases"), ("--workers", options.workers)
    lake = results.work / "line"
    results.measure(OLD, partial(run, options.data, lake, OLD, *workers))
    for label in (NEW, f"{NEW} again"):
        results.measure(label, partial(run, options.data, lake, NEW, "--previous", OLD, *workers))

    cold = results.measure("cold start", partial(one_epoch, lake, options.workers, None))
    steps, final_f1 = cold["f1_by_step"][-1]
    old_model = Location.of(lake / OLD / "models" / load_settings().model.name)
    warm = results.measure("warm start", partial(one_epoch, lake, options.workers, old_model, final_f1))
    # The cold run may pass its own final F1 early, and then its length would flatter the warm one.
    reached = {
        name: next((step for step, f1 in own["f1_by_step"] if f1 >= final_f1), None)
        for name, own in (("cold", cold), ("warm", warm))
    }
    summary = {"steps": steps, "steps_to_the_final_f1": reached, "hardware": hardware()}
    print(json.dumps(summary | results.values))


if __name__ == "__main__":
    main()
