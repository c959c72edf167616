"""Check that a change keeps behaviour: run an earlier commit and the working tree on the sample.

usage: compare_commits.py COMMIT WORK_DIR

Both do `run`, `insert`, `align` and `cluster`. Every table's rows, every model's card and arrays, the files
written and the JSON printed must be equal, times and paths apart. WORK_DIR keeps the commit's results.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

ROOT = Path(__file__).parents[1]
SETTINGS = "--set", "workers.cache_dir=cache", "--set", "train.epochs=1"
VARYING = {"seconds", "pairs_per_second", "arrays", "path", "duplicates_path"}


def run_all(library: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    def atomlink(name: str, *arguments: str) -> None:
        command = [sys.executable, "-m", "atomlink", *arguments, "--json", *SETTINGS]
        with (folder / f"{name}.json").open("w") as output:
            environment = os.environ | {"PYTHONPATH": str(library)}
            subprocess.run(command, cwd=folder, env=environment, stdout=output, check=True)

    sample = str(library / "atomlink" / "sample")
    atomlink("run", "run", "--workers", "2")
    atomlink("cluster", "cluster")
    for source in ("DOID", "EFO"):
        write_terms(folder / "lake" / "sample", source, folder / f"{source}.tsv")
    atomlink("ingest", "ingest", sample, "--release", "rest", "--set", "ingest.exclude_sources=SRC,EFO")
    atomlink("insert", "insert", "EFO.tsv", "--release", "rest", "--out", "inserted")
    atomlink("align", "align", "DOID.tsv", "EFO.tsv", "--out", "aligned")
    atomlink("releases", "releases")


def write_terms(release: Path, source: str, file: Path) -> None:
    parents = defaultdict(list)
    for edge in rows(release / "edges"):
        parents[edge["child"]].append(edge["parent"].partition("|")[2])
    with file.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output, delimiter="\t")
        writer.writerow(("source", "code", "term", "preferred", "parents"))
        for atom in rows(release / "atoms"):
            if atom["source"] == source:
                code, above = atom["source_concept"].partition("|")[2], parents[atom["source_concept"]]
                writer.writerow((source, code, atom["text"], int(atom["preferred"]), "|".join(above)))


def rows(table: Path) -> list[dict[str, Any]]:
    return sorted(pa.table(DeltaTable(table).scan()).to_pylist(), key=repr)


def contents(folder: Path) -> Iterator[tuple[str, object]]:
    for log in folder.glob("lake/*/*/_delta_log"):
        yield f"table {log.parent.relative_to(folder)}", rows(log.parent)
    for file in folder.glob("lake/*/models/*/arrays-*.npz"):
        with np.load(file) as arrays:
            yield (
                f"arrays of {file.parent.relative_to(folder)}",
                {key: arrays[key].tobytes() for key in arrays},
            )
    for file in (*folder.glob("*.json"), *folder.glob("lake/*/models/*/model.json")):
        steady = json.loads(
            file.read_text(), object_hook=lambda own: {k: own[k] for k in own.keys() - VARYING}
        )
        yield (
            str(file.relative_to(folder)),
            re.sub(re.escape(str(folder)), "", json.dumps(steady, sort_keys=True)),
        )
    for file in (*folder.glob("inserted/*"), *folder.glob("aligned/*")):
        yield str(file.relative_to(folder)), file.read_bytes()


def main(commit: str, work: Path) -> None:
    if not (work / commit / "releases.json").exists():
        (source := work / f"{commit}-source").mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", commit, "lib"], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
        run_all(source / "lib", work / commit)
    run_all(ROOT / "lib", work / "working-tree")
    before, after = (dict(contents(work / name)) for name in (commit, "working-tree"))
    different = [name for name in before | after if before.get(name) != after.get(name)]
    for name in sorted(before | after):
        print("DIFFERENT" if name in different else "same     ", name)
    sys.exit(bool(different))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
