"""The default model's step, its feed and two ranks, each as a ratio against another checkout in one run.

For the published figures, that checkout is commit aed95e9. The last line printed is JSON.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

from atomlink.config import WorkerSettings, load_settings
from atomlink.datasets.feed import feed
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks
from atomlink.lake.release import Release
from atomlink.storage import Location
from atomlink.training.step_timing import TimingJob
from atomlink.training.training_jobs import LakeJob
from harness import Results, find_release, hardware, parser, prepare_for_training

STEPS, FED_PAIRS = 100, 1_000_000
# The cores, the ranks and the pairs in each rank's batch, if not the default.
MEASUREMENTS = {
    "step": (1, 1, None),
    "two ranks": (2, 2, None),
    "feed": (1, 1, None),
    "feed at 512": (1, 1, 512),
    "feed at 4,096": (1, 1, 4096),
}


@dataclass
class FeedAlone:
    """Read, shuffle and pack, with rivals. Both checkouts have these calls."""

    job: LakeJob

    def run(self, ranks: Ranks, workers: WorkerSettings) -> float:
        trainer, size = self.job.trainer(ranks, workers), self.job.card.train.batch_size
        trainer.train_step.start_epoch(0)
        windows = (window for epoch in count() for window in trainer.training.shuffled(0, epoch))
        batches = feed(windows, trainer.train_step.pack, size, 0, 1)
        for _ in islice(batches, 40):  # They load the kernels, and use up what was prepared meanwhile.
            pass
        started = time.perf_counter()
        pairs = sum(batch.pairs for batch in islice(batches, FED_PAIRS // size))
        return pairs / (time.perf_counter() - started)


def pairs_per_second(name: str, release: str) -> float:
    cores, ranks, batch = MEASUREMENTS[name]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    settings = load_settings(
        overrides={"workers.threads": 1} | ({"train.batch_size": batch} if batch else {})
    )
    job = LakeJob.plan(Release(Location.of(release)), settings, Location.of(f"{release}/unsaved"))
    if name.startswith("feed"):
        return launch(FeedAlone(job), ranks, settings)
    return launch(TimingJob(job, STEPS), ranks, settings).pairs_per_second


def in_checkout(checkout: Path, name: str, release: Path) -> int:
    code = f"import training_speed; print(training_speed.pairs_per_second({name!r}, {str(release)!r}))"
    path = os.pathsep.join(map(str, (checkout / "lib", Path(__file__).parent)))
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path})
    return round(float(printed))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("other", metavar="OTHER_CHECKOUT", type=Path)
    arguments.add_argument("--release", default="disease-2026")
    options = arguments.parse_args()
    results = Results(options.work, f"training-speed-{options.release}")
    prepare_for_training(find_release(options.data, options.release), results.work / "default")
    release, speeds = results.work / "default" / options.release, {}
    for name in MEASUREMENTS:
        for side, checkout in (("ours", Path(__file__).parents[1]), ("other", options.other.absolute())):
            speeds[name, side] = results.measure(
                f"{name}, {side}", partial(in_checkout, checkout, name, release)
            )
    ratios = {name: round(speeds[name, "ours"] / speeds[name, "other"], 2) for name in MEASUREMENTS}
    scaling = {side: round(speeds["two ranks", side] / speeds["step", side], 2) for side in ("ours", "other")}
    print(json.dumps({"hardware": hardware(), "against_other": ratios, "two_ranks_to_one": scaling}))


if __name__ == "__main__":
    main()
