"""The data stages at the size of the full UMLS.

Runs each stage as its own command, on `open-large` and on a release four times its size, and
samples the memory of all its processes together. The last line printed is JSON.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from harness import Results, find_release, hardware, parser

COUNTS = ("atoms", "concepts", "edges", "positives", "negatives", "words")


def run_stage(*arguments: object) -> dict[str, Any]:
    started = time.perf_counter()
    command = psutil.Popen(
        [sys.executable, "-m", "atomlink", *map(str, arguments), "--json"], stdout=subprocess.PIPE
    )
    peak = 0
    while command.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak,
                sum(process.memory_info().rss for process in [command, *command.children(recursive=True)]),
            )
        time.sleep(0.5)
    seconds = time.perf_counter() - started
    if command.returncode:
        sys.exit(f"atomlink {arguments[0]} failed.")
    summary = json.load(command.stdout)
    if summary["skipped"]:
        sys.exit(f"{arguments[0]} was up to date, so nothing was measured. Use an empty --work folder.")
    return {"seconds": round(seconds), "peak_gb": round(peak / 1e9, 1)} | {
        k: summary[k] for k in COUNTS if k in summary
    }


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
