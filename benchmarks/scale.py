"""The data stages at the size of the full UMLS.

Runs each stage as its own command, on `open-large` and on a release four times its size, and
samples the memory of all its processes together. The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from harness import Results, find_release, hardware, parser, run_command

COUNTS = ("atoms", "concepts", "edges", "positives", "negatives", "words")


def run_stage(*arguments: object) -> dict[str, Any]:
    summary, cost = run_command(*arguments)
    return cost | {key: summary[key] for key in COUNTS if key in summary}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("grown", metavar="GROWN_RELEASE", type=Path)
    options = arguments.parse_args()
    results = Results(options.work, "scale")

    def measure(label: str, release: str, *command: object) -> float:
        place = "--lake", results.work / "paper", "--release", release
        return results.measure(f"{release}, {label}", partial(run_stage, *command, *place))["seconds"]

    releases = {"open-large": find_release(options.data, "open-large"), "grown": options.grown}
    growth = {}
    for stage in ("ingest", "features", "pairs"):
        small, large = (
            measure(stage, name, stage, *[folder] * (stage == "ingest"), "--config", "paper")
            for name, folder in releases.items()
        )
        growth[stage] = round(large / small, 1)
    measure("pairs at 10:1", "grown", "pairs", "--config", "paper", "--set", "pairs.ratio=10")
    measure("pairs with default", "grown", "pairs", "--config", "default")
    print(json.dumps({"growth": growth, "hardware": hardware(), "stages": results.values}))


if __name__ == "__main__":
    main()
