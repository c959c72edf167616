"""The default model: a plain run, what each part adds, and pretrained encoders.

Ablations train with the default budget of one worker, and are judged on the validation fold.
The last line printed is JSON.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atomlink import api
from atomlink.datasets.pair_stream import Split
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.evaluation.metrics import Tally
from atomlink.folds import Folds
from atomlink.formats.tabular.pair_files import Term
from atomlink.lake.release import Release
from atomlink.model_store import load_model
from atomlink.scoring.pair_scorer import NetworkScorer
from atomlink.storage import Location
from harness import Results, find_release, hardware, parser, prepare_for_training, run_command

MINI = {"model.pretrained": "sentence-transformers/all-MiniLM-L6-v2", "model.pooling": "mean"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole": {},
    "without the hierarchy": {"model.context": "synonyms"},
    "without any context": {"model.context": ""},
    "without the convolution and LSTM": {"model.order": False},
    "without mined negatives": {"train.mining": False},
    "without any training of the encoder": {"train.contrast": False},
    "without learned subwords": {"train.update_vectors": False},
    "started from MiniLM": MINI,
    "MiniLM, frozen": MINI | {"model.name": "pretrained"},
}


def by_names_alone(model: Path, release: Release) -> float:
    """The average precision on the test pairs, when they come with no context."""
    stored = load_model(Location.of(model))
    tables = PinnedTables.trained_on(release, stored.card)
    (pairs,) = Split(tables.pairs, Folds.of(stored.card.train).test, tables.ratio).share(0, 1)
    atoms, places = np.unique([pairs.left, pairs.right], return_inverse=True)
    terms = list(map(Term, tables.atoms.column("text").take(atoms).to_pylist()))
    return Tally.of(
        NetworkScorer(stored).of_terms(terms)(*places.reshape(2, -1)), pairs.label
    ).average_precision()


def plain_run(files: Path, release: Release) -> dict[str, Any]:
    results, cost = run_command("run", files, "--lake", release.location.parent, "--workers", 2)
    figures = results["evaluate"]
    whole, unshared = (
        {"model": part} | part["context_baselines"] | part["baselines"]
        for part in (figures, figures["slices"]["no_shared_name"])
    )
    scorers = {
        name: [
            round(own, 3)
            for own in (part["f1"], part["average_precision"], unshared[name]["average_precision"])
        ]
        for name, part in whole.items()
    }
    return cost | {
        "f1, average precision, and that without a shared name": scorers,
        "names_alone": by_names_alone(results["train"]["path"], release),
        "train": results["train"],
        **{key: figures[key] for key in ("tp", "fp", "fn", "tn", "retrieval", "nearest_name")},
    }


def ablation(release: Release, out: Path, settings: dict[str, Any]) -> dict[str, Any]:
    summary = api.train(lake=str(release.location.parent), release=release.name, out=out, settings=settings)
    return {key: round(own, 4) for key, own in summary.items() if key.startswith("validation")}


def main() -> None:
    arguments, parts = parser(__doc__), ["run", *ABLATIONS]
    arguments.add_argument("--release", default="disease-2026")
    arguments.add_argument("--parts", nargs="*", default=parts, choices=parts)
    options = arguments.parse_args()
    results, files = (
        Results(options.work, f"encoder-{options.release}"),
        find_release(options.data, options.release),
    )
    prepare_for_training(files, results.work / "default")
    release = Release(Location.of(results.work / "default" / options.release))
    measurements = {"run": partial(plain_run, files, release)}
    for name, overrides in ABLATIONS.items():
        measurements[name] = partial(
            ablation, release, results.work / "ablations" / options.release / name, overrides
        )
    for part in options.parts:
        results.measure(part, measurements[part])
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
