"""Every stage at the size of the full UMLS, with the default settings.

Runs each as its own command, on a large release and on its first tenth, and samples the memory of all its
processes together. The last line printed is JSON.
"""

import json
import random
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from atomlink.formats.tabular.writers import to_tsv
from atomlink.matching.linking.synthetic_terms import mistyped
from harness import Results, hardware, parser, run_command

STAGES = (
    "ingest",
    "pairs",
    "features",
    "train",
    "evaluate",
    "report",
    "matcher",
    "index",
    "link",
    "insert",
    "cluster",
)
COUNTS = ("atoms", "concepts", "edges", "positives", "negatives", "words", "average_precision", "accepted")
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


def run_stage(stage: str, files: Path, work: Path) -> dict[str, Any]:
    names, lake = next(files.rglob("MRCONSO.RRF")), work / "default"
    terms = partial(misspelt_names, names, out=work / "terms.tsv")
    commands = {
        "ingest": lambda: ["ingest", files],
        "evaluate": lambda: ["evaluate", lake / files.name / "models/cnn-lstm"],
        "matcher": lambda: ["train", "--model", "matcher"],
        "index": lambda: ["lookup", "asthma"],
        "link": lambda: ["link", terms(LINKED), "--out", work / "linked.tsv"],
        "insert": lambda: ["insert", terms(INSERTED), "--out", work / f"{files.name}-inserted"],
    }
    summary, cost = run_command(
        *commands.get(stage, lambda: [stage])(), "--lake", lake, "--release", files.name
    )
    return cost | {key: summary[key] for key in COUNTS if key in summary}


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
