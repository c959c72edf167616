"""Training speed against the paper's set-up, and how it scales.

Every measurement runs in a fresh process, on the same pairs of `disease-2026` and the same cores.
The last line printed is JSON.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from atomlink import api
from atomlink.config import Settings, load_settings
from atomlink.datasets.pinned_tables import PinnedTables
from atomlink.distributed.ranks import Job
from atomlink.lake.release import Release
from atomlink.model_store import ModelCard
from atomlink.models.registry import model_of
from atomlink.storage import Location
from atomlink.training.training_jobs import LakeJob
from harness import Results, find_release, hardware, parser
from train_jobs import Baseline, Ours, StreamAlone, in_fresh_process

PAIRS = {"lstm": 300_000, "cnn-lstm": 100_000}
CONTEXT = "synonyms,hierarchy,group"  # Yip's experiment 4, which has every part of the CNN-LSTM.
TABLE_7 = {
    "train.batch_size": 128,
    "train.learning_rate": 0.001,
    "train.schedule": "constant",
    "train.loss": "mse",
    "train.update_vectors": False,
}
# For time to the baseline's F1: a short run with trainable vectors, and settings chosen on validation pairs.
SPRINT = {
    "lstm": {"train.batch_size": 256, "train.learning_rate": 0.005, "train.vector_learning_rate": 0.1},
    "cnn-lstm": TABLE_7 | {"train.batch_size": 512, "train.update_vectors": True},
}


class Benchmark:
    def __init__(self, results: Results, release: Release) -> None:
        self._results, self._release = results, release

    def against_baseline(self, model: str) -> dict[str, Any]:
        pairs = PAIRS[model]
        # The baseline gets whichever of TensorFlow's two sets of CPU kernels suits it better.
        trials = {
            flag: self._run(
                f"{model}, baseline trial, oneDNN {flag}", Baseline, model, 5000, TABLE_7, onednn=flag
            )
            for flag in "01"
        }
        onednn = max(trials, key=lambda flag: trials[flag]["pairs_per_second"])
        baseline = self._run(f"{model}, baseline", Baseline, model, pairs, TABLE_7, onednn=onednn)
        ours = self._run(f"{model}, ours", Ours, model, pairs, TABLE_7)
        until_f1 = partial(Ours, target_f1=baseline["validation_f1"], validate_every=pairs // 20)
        sprint = self._run(
            f"{model}, ours until the baseline's F1", until_f1, model, pairs // 2, SPRINT[model]
        )
        reached = sprint["validation_f1"] >= baseline["validation_f1"]
        return {
            "speedup": _ratio(ours, baseline),
            "f1_difference": round(ours["validation_f1"] - baseline["validation_f1"], 4),
            "sooner": round(baseline["seconds"] / sprint["seconds"], 1) if reached else None,
        }

    def scaling(self, model: str) -> dict[str, Any]:
        pairs, frozen = PAIRS[model], TABLE_7 | {"train.batch_size": 1024, "workers.threads": 1}
        one = self._run(f"{model}, one rank", Ours, model, pairs, frozen)
        two = self._run(f"{model}, two ranks", Ours, model, 2 * pairs, frozen, workers=2)
        trainable = self._run(
            f"{model}, trainable vectors", Ours, model, pairs, frozen | {"train.update_vectors": True}
        )
        return {"two_ranks": _ratio(two, one), "trainable_cost": _ratio(one, trainable)}

    def stream(self, name: str, model: str, release: Release) -> dict[str, Any]:
        settings = self._settings(model, {})
        job = StreamAlone(
            PinnedTables.current(release, model_of(settings.model)), ModelCard.plan(settings, {}, None), 1024
        )
        return self._results.measure(name, partial(in_fresh_process, job, 1, settings))

    def _run(
        self,
        name: str,
        make: Callable[[LakeJob, int], Job | Baseline],
        model: str,
        pairs: int,
        overrides: dict[str, Any],
        workers: int = 1,
        onednn: str = "0",
    ) -> dict[str, Any]:
        settings = self._settings(model, overrides)
        job = make(LakeJob.plan(self._release, settings, Location.of(self._results.work / "unsaved")), pairs)
        return self._results.measure(name, partial(in_fresh_process, job, workers, settings, onednn))

    def _settings(self, model: str, overrides: dict[str, Any]) -> Settings:
        return load_settings(
            overrides=overrides
            | {
                "model.name": model,
                "model.context": CONTEXT,
                "model.word_sum": False,
                "workers.cache_dir": self._results.work / "cache",
            }
        )


def _ratio(faster: dict[str, Any], slower: dict[str, Any]) -> float:
    return round(faster["pairs_per_second"] / slower["pairs_per_second"], 2)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--large", metavar="LAKE/RELEASE", help="also stream this release's pairs")
    options = arguments.parse_args()
    results = Results(options.work, "train")
    lake = results.work / "default"
    api.ingest(find_release(options.data, "disease-2026"), lake=lake)
    for stage in (api.pairs, api.features, api.vectors):
        stage(lake=lake, release="disease-2026")
    release = Release(Location.of(lake / "disease-2026"))
    benchmark = Benchmark(results, release)
    models = {
        model: benchmark.against_baseline(model)
        | benchmark.scaling(model)
        | {"stream": benchmark.stream(f"{model}, stream alone", model, release)}
        for model in PAIRS
    }
    summary = {"speedup": models["lstm"]["speedup"], "speedup_cnn_lstm": models["cnn-lstm"]["speedup"]}
    if options.large:
        summary["large_stream"] = benchmark.stream(
            "large stream", "cnn-lstm", Release(Location.of(options.large))
        )
    print(json.dumps(summary | {"hardware": hardware(), "models": models}))


if __name__ == "__main__":
    main()
