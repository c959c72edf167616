"""Whether a reviewed map survives a new release, and what verdicts add to the time of `link`.

The terms are names of `disease-2021`, and the verdicts their true codes. The last line printed is JSON.
"""

import csv
import gzip
import json
import random
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from atomlink import api
from atomlink.formats.mappings.verdicts import Verdict, to_verdict_file
from atomlink.formats.tabular.writers import to_tsv
from harness import Atom, Results, find_release, hardware, parser, release_atoms, run_command

OLD, NEW = "disease-2021", "disease-2026"
ROWS = 100_000
MOST_ADDED_SECONDS = 5
RUNS = 3


def write_inputs(atoms: list[Atom], work: Path) -> tuple[Path, Path]:
    terms, verdicts = work / "verdict-terms.tsv", work / "verdicts.tsv"
    terms.write_bytes(to_tsv(("code", "term"), ((f"L{at}", atom.term) for at, atom in enumerate(atoms))))
    given = (
        Verdict("", f"L{at}", atom.concept, term=atom.term, target_source=atom.source, target_code=atom.code)
        for at, atom in enumerate(atoms)
    )
    verdicts.write_bytes(to_verdict_file(given))
    return terms, verdicts


def added_time(terms: Path, verdicts: Path, work: Path) -> dict[str, Any]:
    """The least of a few runs, after one that builds the index."""

    def seconds(name: str, *options: object) -> float:
        times = []
        for _ in range(RUNS):
            (work / name).unlink(missing_ok=True)
            link = "link", terms, "--lake", work / "lake", "--release", OLD, "--out", work / name
            times.append(run_command(*link, *options)[1]["seconds"])
        return min(times)

    plain, reviewed = seconds("plain.tsv"), seconds("map.tsv", "--reviewed", verdicts)
    previous = seconds("again.tsv", "--previous", work / "map.tsv")
    return {
        "plain": plain,
        "reviewed": reviewed,
        "previous": previous,
        "added_over_target": round((max(reviewed, previous) - plain) / MOST_ADDED_SECONDS, 2),
    }


def carried_over(data: Path, atoms: list[Atom], terms: Path, work: Path) -> dict[str, Any]:
    """Counts what `link` did with each kind of change, which is worked out here from the RRF files."""
    release, concepts = find_release(data, NEW), {}
    for atom in release_atoms(release):
        concepts.setdefault((atom.source, atom.code), set()).add(atom.concept)
    living = set().union(*concepts.values())
    merged = {(old, new) for old, _, relation, _, _, new, *_ in history(release) if relation == "SY"}
    out = work / "carried.tsv"
    out.unlink(missing_ok=True)
    summary = api.link(terms, out=out, previous=work / "map.tsv", lake=work / "lake", release=NEW)
    outcomes = Counter[str]()
    with out.open(encoding="utf-8", newline="") as file:
        for atom, row in zip(atoms, csv.DictReader(file, delimiter="\t"), strict=True):
            now = concepts.get((atom.source, atom.code), set())
            if not now or atom.concept in now:
                kind = "kept" if now else "retired"
            elif any((atom.concept, concept) in merged for concept in now):
                kind = "merged"
            else:
                kind = "moved" if atom.concept in living else "moved from a retired concept"
            is_followed = row["link_code"] == atom.code and row["link_concept"] in now
            settled = "followed" if is_followed else "wrong"
            outcomes[f"{kind}: {'flagged' if row['link_status'] == 'review' else settled}"] += 1
    return {"outcomes": dict(sorted(outcomes.items())), "summary": summary["previous"]}


def history(release: Path) -> list[list[str]]:
    parts = sorted(release.glob("META/MRCUI*.gz"))
    return [
        line.split("|") for part in parts for line in gzip.decompress(part.read_bytes()).decode().splitlines()
    ]


def main() -> None:
    given = parser(__doc__).parse_args()
    results = Results(given.work, "verdicts")
    for name in (OLD, NEW):
        api.ingest(find_release(given.data, name), lake=results.work / "lake")
    atoms = random.Random(0).sample(list(release_atoms(find_release(given.data, OLD))), ROWS)
    terms, verdicts = write_inputs(atoms, results.work)
    results.measure("seconds", partial(added_time, terms, verdicts, results.work))
    results.measure("carried over", partial(carried_over, given.data, atoms, terms, results.work))
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
