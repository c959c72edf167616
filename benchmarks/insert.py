"""Take one source out of a release, insert it again, and count the codes that come out right.

DOID and MSH out of `disease-2021` are the tasks on which the matcher's settings were chosen. ORPHANET
out of `disease-2026` only measures. The last line printed is JSON.
"""

import csv
import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atomlink import api
from atomlink.config import IngestSettings, load_settings
from atomlink.formats.tabular.writers import to_tsv
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES
from atomlink.matching import rules
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.storage import Location
from atomlink.text.tokens import default_tokens
from harness import Results, find_release, hardware, parser, run_command
from learn_ranker import weights_without

TASKS = {"DOID": "disease-2021", "MSH": "disease-2021", "ORPHANET": "disease-2026"}
SIAMESE = {"train.epochs": 1, "train.ratio": 2}
TIMED_TERMS = 10_000


class Task:
    def __init__(self, data: Path, work: Path, source: str) -> None:
        self.lake, self.name, self.folder = work / "default", f"without-{source}", work / source
        files, self.weights = find_release(data, TASKS[source]), weights_without(["diseases"], data, work)
        api.ingest(files, lake=self.lake)
        api.ingest(
            files, lake=self.lake, release=self.name, settings={"ingest.exclude_sources": ["SRC", source]}
        )
        whole = Release(Location.of(self.lake / TASKS[source]))
        atoms = (
            whole.snapshot(ATOMS).read(["source", "source_concept", "cui", "text", "preferred"]).to_pylist()
        )
        parents, names = defaultdict(list), defaultdict(set)
        for edge in whole.companion(whole.snapshot(ATOMS), EDGES).read(["child", "parent"]).to_pylist():
            parents[edge["child"]].append(edge["parent"].partition("|")[2])
        for atom in atoms:
            if atom["source"] != source:
                names[atom["cui"]].add(frozenset(default_tokens(atom["text"])))
        self.truth, shares_a_name, rows = {}, set(), []
        for atom in (atom for atom in atoms if atom["source"] == source):
            code = atom["source_concept"].partition("|")[2]
            self.truth[code] = atom["cui"] if atom["cui"] in names else "NEW"
            if frozenset(default_tokens(atom["text"])) in names.get(atom["cui"], ()):
                shares_a_name.add(code)
            rows.append(
                (
                    source,
                    code,
                    atom["text"],
                    int(atom["preferred"]),
                    "|".join(sorted(parents[atom["source_concept"]])),
                )
            )
        self.hard = [
            code for code, concept in self.truth.items() if concept != "NEW" and code not in shares_a_name
        ]
        self.terms = self.folder / "terms.tsv"
        Location.of(self.terms).write(
            to_tsv(("source", "code", "term", "preferred", "parents"), sorted(rows))
        )

    def figures(self, answers: dict[str, str]) -> dict[str, Any]:
        return {
            "codes": len(self.truth),
            "right": _share([answers[code] == concept for code, concept in self.truth.items()]),
            "codes_without_a_shared_name": len(self.hard),
            "right_of_those": _share([answers[code] == self.truth[code] for code in self.hard]),
        }

    def baselines(self) -> dict[str, Any]:
        entries = read_vocabulary(Location.of(self.terms), IngestSettings()).entries
        atoms = ReleaseView.of(Release(Location.of(self.lake / self.name)), load_settings())
        queries, targets, cuis = (
            Catalog.of_entries(entries),
            atoms.concepts(),
            [*atoms.cui.dictionary.to_pylist(), "NEW"],
        )
        answers = {
            "always NEW": np.full(len(entries), NONE),
            "exact match": rules.insert_by_equal_names(queries, targets),
            "rules": rules.insert_by_rules(
                queries, targets, [np.full(len(side.names), NONE) for side in (queries, targets)]
            ),
        }
        return {
            name: self.figures(
                {entry.code: cuis[concept] for entry, concept in zip(entries, own, strict=True)}
            )
            for name, own in answers.items()
        }

    def inserted(self, model: str) -> dict[str, Any]:
        place = {"lake": self.lake, "release": self.name}
        if model != "matcher":
            for stage in (api.pairs, api.features):
                stage(**place)
        place["settings"] = self.weights | ({} if model == "matcher" else SIAMESE)
        trained = api.train(model=model, **place)
        api.insert(self.terms, out=self.folder / model, model_dir=trained["path"], precision=0.98, **place)
        with (self.folder / model / "decisions.tsv").open(encoding="utf-8") as file:
            decisions = list(csv.DictReader(file, delimiter="\t"))
        accepted = [
            row["concept"] == self.truth[row["code"]] for row in decisions if row["status"] == "accepted"
        ]
        figures = self.figures({row["code"]: row["concept"] for row in decisions})
        return figures | {
            "accepted": round(len(accepted) / len(decisions), 4),
            "right_of_accepted": _share(accepted),
        }


def at_scale(data: Path, work: Path) -> dict[str, Any]:
    """Codes of another ontology into `open-large`, twice: the first run builds the index."""
    lake = work / "default"
    api.ingest(find_release(data, "open-large"), lake=lake)
    entries = read_vocabulary(
        Location.of(data / "ontologies" / "hp-2025-01-16.obo.gz"), IngestSettings()
    ).entries[:TIMED_TERMS]
    rows = [(e.source, e.code, name, "|".join(e.parents)) for e in entries for name in e.names]
    (work / "large.tsv").write_bytes(to_tsv(("source", "code", "term", "parents"), rows))
    command = "insert", work / "large.tsv", "--out", work / "large", "--lake", lake, "--release", "open-large"
    first, second = (run_command(*command)[1] for _ in range(2))
    return {"codes": len(entries), "names": len(rows), "with_training_and_index": first, "after": second}


def _share(outcomes: list[bool]) -> float | None:
    return round(sum(outcomes) / len(outcomes), 4) if outcomes else None


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sources", nargs="*", default=list(TASKS), choices=TASKS)
    arguments.add_argument("--models", nargs="*", default=["matcher"], help="others score its candidates")
    arguments.add_argument("--large", action="store_true", help="also time an insertion into open-large")
    options = arguments.parse_args()
    results = Results(options.work, "insert")
    for source in options.sources:
        task = Task(options.data, results.work, source)
        results.measure(f"{source}, baselines", task.baselines)
        for model in options.models:
            results.measure(f"{source}, {model}", partial(task.inserted, model))
    if options.large:
        results.measure("open-large", partial(at_scale, options.data, results.work))
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
