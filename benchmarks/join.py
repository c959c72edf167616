"""The exact Jaccard join against its peers.

Each contender counts all cross-concept pairs of atoms at a threshold, from the same stored table, in
the same Spark session, after a warm-up on a small release. The last line printed is JSON.
"""

import json
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

import join_peers
from atomlink import api
from atomlink.config import SparkSettings
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import ATOMS, PAIRS
from atomlink.lake.spark.commits import scratch
from atomlink.lake.spark.session import open_spark, size_shuffles
from atomlink.stages.pairs.join import JaccardJoin
from atomlink.stages.pairs.token_sets import token_sets
from atomlink.storage import Location
from harness import Results, find_release, hardware, parser
from spark_events import event_log_settings, stage_skew

JOBS = {"disease-2026": Fraction(3, 5), "open-large": Fraction(7, 10)}
REPEAT_UNDER_SECONDS = 60


def ours(spark: SparkSession, atoms: Snapshot, threshold: Fraction) -> int:
    with scratch() as keep:
        sets = token_sets(spark.sparkContext, atoms, 0, keep, with_sources=False)
        return JaccardJoin(sets, threshold).levels().total()


ON_SPARK = {
    "atomlink": ours,
    "prefix filter in Spark SQL": join_peers.prefix_filter_sql,
    "plain self-join": join_peers.plain_self_join,
    "MinHashLSH, 1 table": partial(join_peers.minhash_lsh, tables=1),
    "MinHashLSH, 5 tables": partial(join_peers.minhash_lsh, tables=5),
}
EXACT_PEERS = ("prefix filter in Spark SQL", "plain self-join", "SetSimilaritySearch")


def on_spark(
    contender: Callable[[SparkSession, Snapshot, Fraction], int],
    spark: SparkSession,
    atoms: Snapshot,
    threshold: Fraction,
    limit: float,
) -> int | None:
    expired, finished = threading.Event(), threading.Event()

    def cancel() -> None:
        while not finished.wait(1 if expired.is_set() else limit):
            expired.set()
            spark.sparkContext.cancelAllJobs()

    size_shuffles(spark, atoms.manifest.counts["atoms"])
    threading.Thread(target=cancel).start()
    try:
        return contender(spark, atoms, threshold)
    except Exception:
        if not expired.is_set():
            raise
        return None
    finally:
        finished.set()
        spark.catalog.clearCache()


def in_python(atoms: Snapshot, threshold: Fraction, limit: float) -> int | None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(join_peers.set_similarity_search, (atoms, threshold)).get(limit)
        except multiprocessing.TimeoutError:
            return None


def timed(count: Callable[[], int | None], repeats: int, limit: float) -> dict[str, Any]:
    """The median of several runs, or one run of a slow contender."""
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < REPEAT_UNDER_SECONDS:
        started = time.perf_counter()
        pairs = count()
        if pairs is None:
            return {"stopped_after_seconds": limit}
        seconds.append(time.perf_counter() - started)
    return {"seconds": round(statistics.median(seconds), 2), "runs": len(seconds), "pairs": pairs}


def six_to_one(lake: Path, spark: SparkSession) -> dict[str, Any]:
    """The whole `pairs` stage: positives, the top-down cut, the shuffle and the Delta commit."""
    for name in ("sample", "open-large"):
        Location.of(lake / name / PAIRS.name).delete()
    api.pairs(lake=lake, release="sample", config="paper")  # Or the first tasks would compile the kernels.
    since = time.time()
    summary = api.pairs(lake=lake, release="open-large", config="paper")
    return {key: summary[key] for key in ("seconds", "positives", "negatives")} | stage_skew(spark, since)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--limit", type=float, default=120, help="seconds after which a peer is stopped")
    arguments.add_argument("--repeats", type=int, default=3)
    peers = [*list(ON_SPARK)[1:], "SetSimilaritySearch"]
    arguments.add_argument("--peers", nargs="+", choices=peers, default=peers)
    options = arguments.parse_args()
    if not set(options.peers) & set(EXACT_PEERS):
        arguments.error("--peers needs an exact one.")
    chosen = {name: own for name, own in ON_SPARK.items() if name in ("atomlink", *options.peers)}
    results = Results(options.work, "join")
    lake = results.work / "paper"
    spark = open_spark(SparkSettings(conf=event_log_settings(results.work / "events")))
    stored = {}
    for name in ("sample", *JOBS):
        api.ingest(find_release(options.data, name), lake=lake, config="paper")
        stored[name] = Release(Location.of(lake / name)).snapshot(ATOMS)
    for contender in chosen.values():
        contender(spark, stored["sample"], Fraction(7, 10))
        spark.catalog.clearCache()

    runners = {name: partial(on_spark, contender, spark) for name, contender in chosen.items()}
    if "SetSimilaritySearch" in options.peers:
        runners["SetSimilaritySearch"] = in_python
    table: dict[str, dict[str, Any]] = {name: {} for name in JOBS}
    for contender, runner in runners.items():
        for name, threshold in JOBS.items():
            count = partial(runner, stored[name], threshold, options.limit)
            row = results.measure(
                f"{name}, {contender}", partial(timed, count, options.repeats, options.limit)
            )
            table[name][contender] = row
            if "pairs" in row:
                row["recall"] = row["pairs"] / table[name]["atomlink"]["pairs"]
                if contender in EXACT_PEERS and row["recall"] != 1:
                    raise SystemExit(f"{contender} and atomlink disagree on {name}.")
    whole_stage = results.measure("open-large, pairs at 6:1", partial(six_to_one, lake, spark))

    large = table["open-large"]
    # A peer that was stopped counts at the limit, which can only understate the speedup.
    fastest = min(large[peer].get("seconds", options.limit) for peer in EXACT_PEERS if peer in large)
    speedup = round(fastest / large["atomlink"]["seconds"], 2)
    print(json.dumps({"speedup": speedup, "hardware": hardware(), "joins": table, "six_to_one": whole_stage}))


if __name__ == "__main__":
    main()
