"""Run the sample under real YARN with conf/yarn.conf: the lake on HDFS, and Horovod on two executors."""

import os
import subprocess
import tempfile
from pathlib import Path

from hadoop import hadoop, isolate
from services import (
    ON_EXECUTORS,
    ROOT,
    SPARK_BIN,
    build_wheel,
    check_learned,
    environment_without_atomlink,
    result_of,
)


def check(folder: Path) -> None:
    python = environment_without_atomlink(folder / "python")
    # One small node, whose Python is installed and not packed.
    smaller = {
        "spark.archives": "",
        "spark.pyspark.python": python,
        "spark.pyspark.driver.python": python,
        "spark.executor.instances": 2,
        "spark.executor.cores": 1,
        "spark.executor.memory": "1g",
        "spark.executor.memoryOverhead": "3g",
        "spark.yarn.jars": f"local:{SPARK_BIN.parent}/jars/*",
    }
    command = [
        *(SPARK_BIN / "spark-submit", "--properties-file", ROOT / "conf/yarn.conf"),
        *(f"--conf={key}={value}" for key, value in smaller.items()),
        *("--py-files", build_wheel(folder), ROOT / "jobs/run.py"),
        *("hdfs:///sample", "--lake", "hdfs:///lake", "--workers", 2, "--json"),
        *(f"--set={key}={value}" for key, value in ON_EXECUTORS.items()),
    ]
    with hadoop(folder, with_yarn=True):
        environment = os.environ | {"SPARK_HOME": str(SPARK_BIN.parent)}
        results = result_of(
            subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE)
        )
    print(f"Passed: trained in YARN's containers, {check_learned(results, 2)}")


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
