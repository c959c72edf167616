"""Every stage at the size of the full UMLS, with the default settings.

Runs `run`, and then each task, on a large release and on its first tenth, and samples the memory of all a
command's processes together. The last line printed is JSON.
"""

import json
import random
import sys
from bisect import bisect
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from atomlink.formats.tabular.writers import to_tsv
from harness import Results, cost_of, hardware, mistyped, parser, run_command, sample_command

STAGES = ("run", "index", "link", "matcher", "insert", "cluster")
SPARK_STAGES = ("ingest", "pairs", "features")
COUNTS = (
    "atoms",
    "concepts",
    "edges",
    "positives",
    "negatives",
    "words",
    "pairs_seen",
    "calibration_accuracy",
    "accepted",
    "matched",
    "pairwise_f1",
    "b_cubed_f1",
    "baselines",
)
LINKED, INSERTED = 100_000, 10_000
AUI, STR, AUI1, AUI2 = 7, 14, 1, 5  # places in MRCONSO and MRREL


def first_tenth(release: Path, out: Path) -> Path:
    """Of an unpacked release: its first concepts, and the links among them."""
    if not (out / "MRREL.RRF").exists():
        out.mkdir(exist_ok=True)
        with (release / "META/MRCONSO.RRF").open() as names:
            count = sum(1 for _ in names)
            names.seek(0)
            kept = list(islice(names, count // 10))
        (out / "MRCONSO.RRF").write_text("".join(kept))
        auis = {row.split("|")[AUI] for row in kept}
        with (release / "META/MRREL.RRF").open() as links:
            among = [row for row in links if {(fields := row.split("|"))[AUI1], fields[AUI2]} <= auis]
        (out / "MRREL.RRF").write_text("".join(among))
    return out


def misspelt_names(names: Path, count: int, out: Path) -> Path:
    rng = random.Random(0)
    with names.open() as rows:
        every = [row.split("|")[STR] for row in islice(rows, 0, None, 7)]
    out.write_bytes(
        to_tsv(["code", "term"], enumerate(mistyped(name, rng) for name in rng.sample(every, count)))
    )
    return out


def counts_in(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: summary[key] for key in COUNTS if key in summary}


def plain_run(files: Path, lake: Path) -> dict[str, Any]:
    """Each stage's samples are cut out by the seconds that it reports."""
    summary, samples = sample_command("run", files, "--lake", lake)
    costs, start, end = {}, 0, 0.0
    for stage in (*SPARK_STAGES, "train"):
        if summary[stage]["skipped"]:
            sys.exit(f"{stage} was up to date, so nothing was measured. Use an empty --work folder.")
        end += summary[stage]["seconds"]
        cut = bisect(samples, end, key=lambda sample: sample.seconds)
        costs[stage], start = cost_of(samples[start : cut + 1]) | counts_in(summary[stage]), cut
    on_spark = sum(costs[stage]["seconds"] for stage in SPARK_STAGES)
    return costs | {
        "evaluate and report": cost_of(samples[start:]),
        "all": cost_of(samples),
        "after_spark_over_spark": round(samples[-1].seconds / on_spark - 1, 2),
        "figures": {key: own for key, own in summary["evaluate"].items() if key != "curve"},
    }


def run_stage(stage: str, files: Path, work: Path) -> dict[str, Any]:
    names, lake = next(files.rglob("MRCONSO.RRF")), work / "default"
    terms = partial(misspelt_names, names, out=work / "terms.tsv")
    if stage == "run":
        return plain_run(files, lake)
    commands = {
        "matcher": lambda: ["train", "--model", "matcher"],
        "index": lambda: ["lookup", "asthma"],
        "link": lambda: ["link", terms(LINKED), "--out", work / "linked.tsv"],
        "insert": lambda: ["insert", terms(INSERTED), "--out", work / f"{files.name}-inserted"],
    }
    summary, cost = run_command(
        *commands.get(stage, lambda: [stage])(), "--lake", lake, "--release", files.name
    )
    return cost | counts_in(summary)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("grown", metavar="GROWN_RELEASE", type=Path)
    arguments.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    arguments.add_argument("--sizes", nargs="+", choices=("tenth", "whole"), default=("tenth", "whole"))
    options = arguments.parse_args()
    results = Results(options.work, "scale")
    for size in options.sizes:
        files = first_tenth(options.grown, results.work / "tenth") if size == "tenth" else options.grown
        for stage in options.stages:
            results.measure(f"{size}, {stage}", partial(run_stage, stage, files, results.work))
    print(json.dumps({"hardware": hardware(), "stages": results.values}))


if __name__ == "__main__":
    main()
