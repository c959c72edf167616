"""Both papers' experiments, at the sizes that two cores allow. It rewrites the tables of docs/papers.md.

Each part takes up to three core-hours. `--parts` does some, and leaves the other tables as they are.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from atomlink import api
from atomlink.experiments import fernandes_tables, yip_tables
from atomlink.results import Json
from harness import Results, find_release, parser

PAGE = Path(__file__).parent.parent / "docs/papers.md"
YIP = {
    "train.epochs": 2,
    "train.batch_size": 512,
    "train.learning_rate": 0.003,
    "train.schedule": "warmup_decay",
}
GENERIC_PAIRS = 300_000
BYTE_MODELS = {
    "model.width": 96,
    "model.layers": 1,
    "train.epochs": 6,
    "train.batch_size": 64,
    "train.learning_rate": 0.002,
}
# For each model, its settings and its parts beside `cross-domain`.
FERNANDES = {
    "bigru": (BYTE_MODELS, []),
    "r-transformer": (BYTE_MODELS, ["sizes", "fine-tuning"]),
    "matcher": ({}, ["sizes", "fine-tuning"]),
}
LONGER_EPOCHS = 16
ONTOLOGIES = ("hp-*.obo*", "doid-*.obo*", "ordo-*.obo*", "ncit-*.json*")
CROSS_DOMAIN = {
    "ncbi-disease-entities": "NCBI",
    "pairs_ncit_subset": "NCIT",
    "pairs_ma": "MA",
    "ma_ncit_pairs": "MA+NCIT 1",
    "ma_ncit_pairs_2": "MA+NCIT 2",
}
TEST_SETS = CROSS_DOMAIN | {"wikidata_test": "Wikidata"}


def find_file(folder: Path, pattern: str) -> Path:
    return min(folder.glob(pattern), default=None) or sys.exit(f"There is no {pattern} in {folder}.")


def yip(data: Path, work: Path) -> dict[str, str]:
    release: dict[str, Any] = {"lake": work / "lake", "release": "disease-2026", "config": "paper"}
    api.ingest(find_release(data, "disease-2026"), **release)
    grid = release | {"out": work / "yip", "test_ratio": 6, "settings": YIP}
    ratios = api.experiments_yip(experiments=[1], folds=[0], **grid)["means"]
    folds = api.experiments_yip(ratios=[6], **grid)["means"]
    return {
        "yip-8": yip_tables.table_8(folds),
        "yip-baselines": yip_tables.beside_baselines(folds),
        "yip-ratios": yip_tables.by_ratio(ratios),
    }


def generic_releases(data: Path, lake: Path) -> list[str]:
    for name in ("open-large", "anatomy"):
        api.ingest(find_release(data, name), lake=lake)
    files = [find_file(data / "ontologies", pattern) for pattern in ONTOLOGIES]
    # Wikidata's aliases are looser than exact synonyms.
    api.ingest(*files, lake=lake, release="ontologies", settings={"ingest.synonym_scopes": "EXACT,RELATED"})
    return ["open-large", "anatomy", "ontologies"]


def on_generic_set(data: Path, work: Path) -> Callable[..., Json]:
    """Ingests the releases, and gives her experiments with everything but the model filled in."""
    return partial(
        api.experiments_fernandes,
        *(find_file(data / "pairs", f"{name}.csv*") for name in TEST_SETS),
        training_pairs=GENERIC_PAIRS,
        fine_tune_on=list(CROSS_DOMAIN),
        lake=work / "lake",
        release=generic_releases(data, work / "lake"),
    )


def with_short_names(results: Json) -> dict[str, str]:
    return {
        key: re.sub(r"[\w-]+", lambda word: TEST_SETS.get(word[0], word[0]), table)
        for key, table in fernandes_tables.tables(results).items()
    }


def fernandes(data: Path, work: Path) -> dict[str, str]:
    experiments = on_generic_set(data, work)
    runs = [
        experiments(out=work / model, models=[model], parts=["cross-domain", *parts], settings=settings)
        for model, (settings, parts) in FERNANDES.items()
    ]
    together = runs[0] | {
        "cells": [cell for run in runs for cell in run["cells"]],
        "validation": {model: rows for run in runs for model, rows in run["validation"].items()},
    }
    return {f"fernandes-{key}": table for key, table in with_short_names(together).items()}


def longer(data: Path, work: Path) -> dict[str, str]:
    settings = BYTE_MODELS | {"train.epochs": LONGER_EPOCHS}
    experiments = on_generic_set(data, work)
    run = experiments(
        out=work / "longer", models=["r-transformer"], parts=["cross-domain"], settings=settings
    )
    tables = with_short_names(run | {"cells": [cell for cell in run["cells"] if "model" in cell]})
    return {f"longer-{key}": tables[key] for key in ("validation", "cross-domain")}


def rewrite(page: Path, tables: dict[str, str]) -> None:
    """Each table stands under a comment with its name."""
    text = page.read_text()
    for name, table in tables.items():
        if not (found := re.search(rf"<!-- {name} -->\n((?:\|.*\n)*)", text)):
            sys.exit(f"{page} has no place for the table {name}.")
        text = f"{text[: found.start(1)]}{table}\n{text[found.end(1) :]}"
    page.write_text(text)


def main() -> None:
    arguments, parts = parser(__doc__), {"yip": yip, "fernandes": fernandes, "longer": longer}
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    results = Results(options.work, "papers")
    for part in options.parts:
        rewrite(PAGE, parts[part](options.data, results.work))
    print(f"The tables of {PAGE} are up to date.")


if __name__ == "__main__":
    main()
