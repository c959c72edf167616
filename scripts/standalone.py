"""A standalone Spark cluster on loopback, from the scripts and jars that pyspark ships.

Run it to keep a master and two workers up until Ctrl-C. The checks beside it import it.

The executors' Python has atomlink's dependencies but not atomlink, which can reach them only as a
wheel given to `--py-files`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from services import LOOPBACK, ROOT, SPARK_BIN, build_wheel, environment_without_atomlink, free_port, service

WORKERS = 2


@dataclass(frozen=True)
class Cluster:
    master: str
    wheel: Path
    environment: dict[str, str]
    workers: list[psutil.Process]

    def submit(
        self, job: str, *arguments: object, spark_options: Sequence[str] = ()
    ) -> subprocess.Popen[bytes]:
        command = [
            *(SPARK_BIN / "spark-submit", "--master", self.master, "--py-files", self.wheel),
            *("--conf", f"spark.driver.host={LOOPBACK}", "--conf", "spark.ui.enabled=false"),
            *("--conf", "spark.log.level=ERROR", "--executor-memory", "2g", *spark_options),
            *(ROOT / "jobs" / f"{job}.py", *arguments, "--json"),
        ]
        return subprocess.Popen(list(map(str, command)), env=self.environment, stdout=subprocess.PIPE)

    def executors(self) -> list[psutil.Process]:
        # A worker's start script can leave it a dead shell as a child.
        return [child for worker in self.workers for child in worker.children() if child.name() == "java"]


@contextmanager
def standalone_cluster(folder: Path) -> Iterator[Cluster]:
    python = str(environment_without_atomlink(folder / "python"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "SPARK_HOME": str(SPARK_BIN.parent),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "SPARK_DAEMON_MEMORY": "512m",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": python,
        "PYSPARK_DRIVER_PYTHON": python,
    }
    port, web_port = free_port(), free_port()
    master = f"spark://{LOOPBACK}:{port}"
    with ExitStack() as running:

        def start(name: str, main_class: str, *options: object) -> psutil.Process:
            command = [
                SPARK_BIN / "spark-class",
                f"org.apache.spark.deploy.{main_class}",
                "--host",
                LOOPBACK,
                *options,
            ]
            return running.enter_context(service(command, folder / f"{name}.log", environment))

        start("master", "master.Master", "--port", port, "--webui-port", web_port)
        wheel = build_wheel(folder)
        _wait_for_workers(web_port, 0)
        resources = "--cores", 1, "--memory", "2g", "--webui-port", 0
        workers = [
            start(
                f"worker-{index}",
                "worker.Worker",
                *resources,
                "--work-dir",
                folder / f"worker-{index}",
                master,
            )
            for index in range(WORKERS)
        ]
        _wait_for_workers(web_port, WORKERS)
        yield Cluster(master, wheel, environment, workers)


def _wait_for_workers(web_port: int, count: int) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(240):
        with (
            suppress(OSError, ValueError),
            direct.open(f"http://{LOOPBACK}:{web_port}/json/", timeout=5) as status,
        ):
            if json.load(status)["aliveworkers"] >= count:
                return
        time.sleep(0.5)
    sys.exit("The cluster did not come up in two minutes.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, standalone_cluster(Path(scratch)) as cluster:
        python = cluster.environment["PYSPARK_PYTHON"]
        print(
            f"PYSPARK_PYTHON={python} spark-submit --master {cluster.master} "
            f"--py-files {cluster.wheel} jobs/run.py lib/atomlink/sample",
            flush=True,
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            signal.pause()
