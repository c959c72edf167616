"""Check that a real cluster makes the same tables as local mode, even if it loses an executor.

usage: check_cluster.py [RELEASE_FOLDER]    (by default the built-in sample)
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

from atomlink import api
from services import SAMPLE, result_of
from standalone import Cluster, standalone_cluster

KEYS = {
    "atoms": ["atom_id"],
    "edges": ["child", "parent"],
    "pairs": ["left_id", "right_id"],
    "features": ["atom_id"],
    "vocabulary": ["token_id"],
}


def check(release: Path, folder: Path) -> None:
    local, distributed, events = folder / "local-lake", folder / "cluster-lake", folder / "events"
    events.mkdir()
    logged = [
        f"--conf=spark.eventLog.{setting}" for setting in ("enabled=true", f"dir={events}", "compress=false")
    ]
    shared = "--lake", distributed.as_uri(), "--release", "checked", "--config", "paper"
    with standalone_cluster(folder) as cluster:
        result_of(cluster.submit("ingest", release, *shared))
        pairs = cluster.submit("pairs", *shared, spark_options=logged)
        kill_executor_mid_join(cluster, pairs, events)
        result_of(pairs)
        result_of(cluster.submit("features", *shared))
    if not any(event["Event"] == "SparkListenerExecutorRemoved" for event in read_events(events)):
        sys.exit("Spark never noticed that an executor was killed.")
    api.ingest(release, lake=local, release="checked", config="paper")
    api.pairs(lake=local, config="paper")
    api.features(lake=local, config="paper")
    for table in KEYS:
        rows = read(local, table)
        if not rows.equals(read(distributed, table)):
            sys.exit(f"The {table} table differs between local mode and the cluster.")
        print(f"{table}: the same {len(rows):,} rows")


def kill_executor_mid_join(cluster: Cluster, job: subprocess.Popen[bytes], events: Path) -> None:
    """Strike when the second shuffle of postings is done, so that blocks and shuffle files are lost."""
    while job.poll() is None:
        stages = [
            event["Stage Info"]["Stage Name"]
            for event in read_events(events)
            if event["Event"] == "SparkListenerStageCompleted"
        ]
        # The first shuffle groups concepts; those that follow are the join's.
        if sum(name.startswith("partitionBy") for name in stages) >= 3:
            executor = cluster.executors()[0]
            executor.kill()
            print(f"Killed executor {executor.pid} during the join")
            return
        time.sleep(0.1)
    result_of(job)
    sys.exit("The job ended before an executor could be killed.")


def read_events(folder: Path) -> list[dict[str, Any]]:
    lines = [
        line for file in folder.glob("*/events_*") for line in file.read_text().splitlines(keepends=True)
    ]
    return [json.loads(line) for line in lines if line.endswith("\n") and '"SparkListenerTask' not in line]


def read(lake: Path, table: str) -> pa.Table:
    rows = DeltaTable(str(lake / "checked" / table)).to_pyarrow_table()
    return rows.sort_by([(key, "ascending") for key in KEYS[table]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(sys.argv[1]).absolute() if sys.argv[1:] else SAMPLE, Path(scratch))
