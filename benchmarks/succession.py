"""From one release to the next: the one command, the same again, and a warm start against a cold one.

The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from atomlink import api
from atomlink.models.registry import ENCODER
from harness import Results, find_release, hardware, parser, run_command

OLD, NEW = "disease-2021", "disease-2026"
FIGURES = ("precision", "recall", "f1", "average_precision")


def figures(evaluation: dict[str, Any]) -> dict[str, Any]:
    return {key: evaluation[key] for key in FIGURES} | {
        "no_shared_name": evaluation["slices"]["no_shared_name"]["average_precision"],
        "retrieval": evaluation["retrieval"]["accuracy_at_1"],
    }


def run(data: Path, lake: Path, name: str, *options: object) -> dict[str, Any]:
    results, cost = run_command("run", find_release(data, name), "--lake", lake, *options)
    evaluation = results["evaluate"]
    summary = cost | {"pairs": evaluation["pairs"], "model": figures(evaluation)}
    summary["baselines"] = {name: own["f1"] for name, own in evaluation["context_baselines"].items()}
    if previous := results.get("previous"):
        summary |= previous | {"evaluate": figures(previous["evaluate"])}
    return summary


def trained(lake: Path, workers: int, start: str | None, pairs: int = 0) -> dict[str, Any]:
    """On the new release's pairs, from that release's model or from nothing. 0 pairs are the default."""
    out = lake.parent / "starts" / f"{start or 'cold'}-{pairs}"
    options = {"from_model": start and lake / start / "models" / ENCODER, "settings": {"train.pairs": pairs}}
    summary = api.train(lake=lake, release=NEW, out=out, workers=workers, **options)
    tested = api.evaluate(out, lake=lake, release=NEW, workers=workers)
    return {key: summary[key] for key in ("pairs_seen", "validation_retrieval")} | figures(tested)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--workers", type=int, default=2)
    options = arguments.parse_args()
    results, workers = Results(options.work, "releases"), ("--workers", options.workers)
    lake = results.work / "line"
    results.measure(OLD, partial(run, options.data, lake, OLD, *workers))
    for label in (NEW, f"{NEW} again"):
        results.measure(label, partial(run, options.data, lake, NEW, "--previous", OLD, *workers))

    train = partial(trained, lake, options.workers)
    third = results.measure("cold start", partial(train, None))["pairs_seen"] // 3
    results.measure("warm start, a third of the pairs", partial(train, OLD, third))
    results.measure("cold start, a third of the pairs", partial(train, None, third))
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
