"""The default model: a plain run, what each part adds, pretrained encoders, and two ranks against one.

Ablations train for one epoch at 1:1, and are judged on the validation fold. The last line printed is JSON.
"""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atomlink import api
from atomlink.config import WorkerSettings, load_settings
from atomlink.datasets.node_cache import NodeCache
from atomlink.datasets.pair_stream import Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.datasets.staged_names import atom_column
from atomlink.distributed.ranks import Ranks
from atomlink.evaluation.metrics import Tally
from atomlink.evaluation.retrieval import Retrieval
from atomlink.folds import Folds
from atomlink.formats.tabular.pair_files import Term
from atomlink.lake.release import Release
from atomlink.model_store import load_model
from atomlink.scoring.pair_scorer import NetworkScorer
from atomlink.storage import Location
from atomlink.training.training_jobs import LakeJob
from harness import Results, find_release, hardware, parser, run_command
from train_jobs import Ours, in_fresh_process

MINI = {"model.pretrained": "sentence-transformers/all-MiniLM-L6-v2", "model.pooling": "mean"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole": {},
    "without the hierarchy": {"model.context": "synonyms"},
    "without any context": {"model.context": ""},
    "without the convolution and LSTM": {"model.order": False},
    "without mined negatives": {"train.mining": False},
    "without the contrastive loss": {"train.contrast": False},
    "without learned subwords": {"train.update_vectors": False},
    "started from MiniLM": MINI,
    "MiniLM, frozen": MINI | {"model.name": "pretrained"},
}
TIMED_PAIRS = 40_000  # on each rank


@dataclass
class Judged:
    """A stored model on one fold: with its context, by names alone, and in retrieval."""

    folder: Location
    release: Release
    role: str

    def run(self, ranks: Ranks, workers: WorkerSettings) -> dict[str, Any]:
        model, cache = load_model(self.folder), NodeCache.of(workers)
        tables, folds = (
            PinnedTables.trained_on(self.release, model.card),
            getattr(Folds.of(model.card.train), self.role),
        )
        (pairs,) = Split(tables.pairs, folds, tables.ratio).share(0, 1)
        scorer, ends = NetworkScorer(model), (pairs.left, pairs.right)
        scores = {"average_precision": scorer.of_atoms(tables, cache)(*ends)}
        if model.card.model.context:
            atoms, places = np.unique(ends, return_inverse=True)
            terms = list(map(Term, atom_column(tables.atoms, "text").take(atoms).to_pylist()))
            scores["names_alone"] = scorer.of_terms(terms)(*places.reshape(2, -1))
        concept, units = (
            np.asarray(atom_column(tables.atoms, name).dictionary_encode().indices)
            for name in ("cui", "source_concept")
        )
        task, encode = Retrieval.of(concept, units, np.unique(ends), 0), scorer.name_vectors(tables, cache)
        queries = encode(task.queries)
        found = task.accuracies([task.nearest(lambda part: queries @ encode(np.r_[part]).T, 0, 1)])
        return found | {
            name: round(Tally.of(own, pairs.label).average_precision(), 4) for name, own in scores.items()
        }


def plain_run(files: Path, release: Release) -> dict[str, Any]:
    results, cost = run_command("run", files, "--lake", release.location.parent, "--workers", 2)
    figures = results["evaluate"]
    scorers = {
        "model": lambda part: part,
        "tuned_synonym_tfidf": lambda part: part["context_baselines"]["tuned_synonym_tfidf"],
        "tuned_char_tfidf": lambda part: part["baselines"]["tuned_char_tfidf"],
    }
    summary = {
        name: {key: own(figures)[key] for key in ("f1", "average_precision", "tp", "fp", "fn", "tn")}
        | {"cross_source": own(figures["slices"]["cross_source"])["average_precision"]}
        for name, own in scorers.items()
    }
    tested = in_fresh_process(
        Judged(Location.of(results["train"]["path"]), release, "test"), 1, load_settings()
    )
    return (
        summary
        | {"names_alone": tested["names_alone"], "retrieval": figures["retrieval"], "train": results["train"]}
        | cost
    )


def ablation(release: Release, out: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    settings = overrides | {"train.epochs": 1, "train.ratio": 1}
    api.train(lake=str(release.location.parent), release=release.name, out=out, settings=settings)
    return in_fresh_process(Judged(Location.of(out), release, "validation"), 1, load_settings())


def two_ranks(release: Release, work: Path) -> dict[str, Any]:
    """A lone rank also feeds itself on the second core, unless it is held to one."""
    settings, cores = load_settings(overrides={"workers.threads": 1}), sorted(os.sched_getaffinity(0))
    job, speeds = LakeJob.plan(release, settings, Location.of(work / "unsaved")), {}
    for name, ranks, allowed in (("one", 1, 2), ("one_on_one_core", 1, 1), ("two", 2, 2)):
        os.sched_setaffinity(0, cores[:allowed])
        speeds[name] = in_fresh_process(Ours(job, ranks * TIMED_PAIRS, validates=False), ranks, settings)[
            "pairs_per_second"
        ]
    os.sched_setaffinity(0, cores)
    return speeds | {f"two_to_{name}": round(speeds["two"] / speeds[name], 2) for name in list(speeds)[:2]}


def main() -> None:
    arguments, parts = parser(__doc__), ["run", "ranks", *ABLATIONS]
    arguments.add_argument("--release", default="disease-2026")
    arguments.add_argument("--parts", nargs="*", default=parts, choices=parts)
    options = arguments.parse_args()
    results, files = (
        Results(options.work, f"encoder-{options.release}"),
        find_release(options.data, options.release),
    )
    place = {"lake": results.work / "default", "release": options.release}
    api.ingest(files, **place)
    for stage in (api.pairs, api.features):
        stage(**place)
    release = Release(Location.of(results.work / "default" / options.release))
    measurements = {
        "run": partial(plain_run, files, release),
        "ranks": partial(two_ranks, release, results.work),
    }
    for name, overrides in ABLATIONS.items():
        measurements[name] = partial(
            ablation, release, results.work / "ablations" / options.release / name, overrides
        )
    for part in options.parts:
        results.measure(part, measurements[part])
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
