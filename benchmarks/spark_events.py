"""Task times from Spark's event log."""

import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

SHORT_TASK_SECONDS = 3


def event_log_settings(folder: Path) -> dict[str, str]:
    folder.mkdir(exist_ok=True)
    return {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": folder.as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }


def stage_skew(spark: SparkSession, since: float) -> dict[str, Any]:
    """The longest task, and the worst ratio of a stage's longest task to its median one."""
    context = spark.sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    folder = Path(context.getConf().get("spark.eventLog.dir", "").removeprefix("file://"))
    seconds = defaultdict(list)
    for line in next(folder.glob(f"{context.applicationId}*")).read_text().splitlines():
        if (
            '"SparkListenerTaskEnd"' in line
            and (event := json.loads(line))["Task Info"]["Launch Time"] > since * 1000
        ):
            seconds[event["Stage ID"]].append(
                (event["Task Info"]["Finish Time"] - event["Task Info"]["Launch Time"]) / 1000
            )
    long_stages = [tasks for tasks in seconds.values() if max(tasks) > SHORT_TASK_SECONDS]
    return {
        "longest_task_seconds": max(map(max, seconds.values())),
        "worst_longest_over_median": round(
            max((max(t) / statistics.median(t) for t in long_stages), default=1), 2
        ),
    }
