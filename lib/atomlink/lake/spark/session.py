"""The Spark session: started here, or joined under spark-submit, with Delta either way."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from atomlink.config import SparkSettings
from atomlink.console import Bar, progress
from atomlink.errors import AtomlinkError, InputError
from atomlink.lake.spark.jars import delta_jars
from atomlink.machine import memory_gigabytes, usable_cores

_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_DEFAULTS = {
    "spark.app.name": "atomlink",
    "spark.driver.maxResultSize": "4g",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "100000",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",  # Kept data is read only once or twice.
    "spark.sql.files.openCostInBytes": "128m",  # Our files are of one size, so each makes a fair task.
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.writeChecksumFile.enabled": "false",  # It replays the log after each commit.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_NEEDED_AT_LAUNCH = tuple(
    f"spark.{key}"
    for key in ("driver.", "master", "jars", "submit.", "files", "archives", "kerberos.", "yarn.dist.")
)
_LOCAL_DEFAULTS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def start_jvm(settings: SparkSettings) -> Any:
    """Start Spark's JVM, unless spark-submit has."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise AtomlinkError("Spark needs Java 17 or later, and none was found. Install it, or set JAVA_HOME.")
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if settings.master.startswith("local") or not settings.master:
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # Failures reach Python as exceptions, so the JVM need not print them too.
    quiet_log = Path(__file__).with_name("log4j2.properties").as_uri()
    launch = {
        "spark.driver.memory": settings.driver_memory or _default_memory(),
        "spark.driver.defaultJavaOptions": f"-XX:+UseParallelGC -Dlog4j2.configurationFile={quiet_log}",
        "spark.ui.showConsoleProgress": "false",
    }
    # These go on the JVM's command line, which every user can read. All others are set once it runs.
    launch |= {key: value for key, value in settings.conf.items() if key.startswith(_NEEDED_AT_LAUNCH)}
    conf = SparkConf(loadDefaults=False).setAll(list(launch.items()))
    try:
        SparkContext._ensure_initialized(conf=conf)
    except PySparkException:
        raise AtomlinkError(
            "Spark's JVM did not start, for the reason above. It needs Java 17 or later, "
            "and a network for any spark.jars.packages. `atomlink doctor` checks the first."
        ) from None
    return SparkContext._jvm


def open_spark(settings: SparkSettings) -> SparkSession:
    """Our defaults, under what spark-submit was given, under the settings."""
    if running := SparkSession.getActiveSession():
        return running
    jvm = start_jvm(settings)
    given = dict(SparkConf().getAll()) | settings.conf
    if settings.master:
        given["spark.master"] = settings.master
    master = given.setdefault("spark.master", "local[*]")
    is_local = master.startswith("local")
    conf = _DEFAULTS | (_LOCAL_DEFAULTS if is_local else {}) | given
    if _DELTA_EXTENSION not in conf.get("spark.sql.extensions", ""):
        _append(conf, "spark.sql.extensions", _DELTA_EXTENSION)
    if settings.jars_dir or not _has_delta(jvm):
        loader = jvm.Thread.currentThread().getContextClassLoader()
        for jar in delta_jars(jvm, settings):
            loader.addURL(jvm.java.net.URL(jar.as_uri()))
            _append(conf, "spark.jars", jar.as_uri())
        jvm.System.setProperty("spark.jars", conf["spark.jars"])  # for later sessions in this JVM
    try:
        spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    except (Py4JJavaError, PySparkException) as error:
        raise InputError(f"Spark did not start on spark.master={master}: {_root_cause(error)}") from None
    _ship_wheel(spark)
    return spark


@contextmanager
def spark_stage(title: str, settings: SparkSettings) -> Iterator[SparkSession]:
    """A session for one stage, with a progress bar, and with Spark's failures cut to their cause."""
    with progress(title) as bar:
        spark = open_spark(settings)
        finished = threading.Event()
        watcher = threading.Thread(target=_follow, args=(spark, bar, finished), daemon=True)
        watcher.start()
        try:
            yield spark
        except (Py4JError, PySparkException, ConnectionError) as error:
            raise AtomlinkError(
                f"{title} failed in Spark, and its earlier tables stand: {_root_cause(error)}"
            ) from error
        finally:
            finished.set()
            watcher.join()


def own_archive() -> Path | None:
    """The wheel or zip file that atomlink was imported from, if it was not installed."""
    archive = getattr(globals()["__loader__"], "archive", None)
    return Path(archive) if archive else None


def partitions_for(spark: SparkSession, rows: int, rows_per_task: int) -> int:
    """Enough partitions to bound a task's memory, and a whole number of waves over the cores."""
    cores = spark.sparkContext.defaultParallelism
    return max(1, -(-rows // (rows_per_task * cores))) * cores


def size_shuffles(spark: SparkSession, rows: int) -> None:
    """Replace Spark's fixed 200 shuffle partitions, unless the user chose a number."""
    key = "spark.sql.shuffle.partitions"
    if not spark.sparkContext.getConf().contains(key):
        spark.conf.set(key, partitions_for(spark, rows, 400_000))


def _follow(spark: SparkSession, bar: Bar, finished: threading.Event) -> None:
    # If the JVM dies, the stage itself reports that.
    with suppress(Py4JError, ConnectionError):
        tracker = spark.sparkContext.statusTracker()
        while not finished.wait(1):
            stages = [info for stage in tracker.getActiveStageIds() if (info := tracker.getStageInfo(stage))]
            if stages:
                done, total = sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)
                bar.update(done, total, f"Spark stage {stages[0].stageId}, {done} of {total} tasks")


def _ship_wheel(spark: SparkSession) -> None:
    """`--py-files` puts a wheel on the driver's path, but on the executors' only if it ends in .zip."""
    if (archive := own_archive()) and archive.suffix == ".whl":
        folder = tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())  # Spark removes it when it stops.
        spark.sparkContext.addPyFile(shutil.copy(archive, f"{folder}/atomlink.zip"))


def _has_delta(jvm: Any) -> bool:
    return bool(jvm.org.apache.spark.util.Utils.classIsLoadable(_DELTA_EXTENSION))


def _append(conf: dict[str, str], key: str, item: str) -> None:
    conf[key] = f"{conf[key]},{item}" if conf.get(key) else item


def _default_memory() -> str:
    return f"{max(1, min(2 + 2 * usable_cores(), memory_gigabytes() // 2))}g"


def _root_cause(error: Exception) -> str:
    message = str(error)
    if isinstance(error, Py4JJavaError):
        cause = error.java_exception
        while cause.getCause() is not None:
            cause = cause.getCause()
        message = cause.toString()
    elif isinstance(error, Py4JError | ConnectionError):
        return "the JVM has gone. If the system killed it for memory, lower spark.driver_memory."
    message = message.partition("JVM stacktrace:")[0].strip()
    # Of a Python worker's traceback, keep what follows the last frame.
    return re.split(r'  File ".*\n(?:    .*\n| *\^+\n)*', message)[-1].strip()
