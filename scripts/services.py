"""What the checks share: servers on loopback, and jobs that reach atomlink only as a wheel."""

import json
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pyspark

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "lib/atomlink/sample"
SPARK_BIN = Path(pyspark.__file__).with_name("bin")
LOOPBACK = "127.0.0.1"
# A short run, whose two workers are Spark's tasks.
ON_EXECUTORS = {
    "train.epochs": "1",
    "train.epoch_pairs": "30000",
    "evaluate.max_pairs": "20000",
    "workers.launcher": "spark",
    "workers.interfaces": "lo",
}


def result_of(job: subprocess.Popen[bytes]) -> dict[str, Any]:
    output = job.communicate()[0].decode()
    if job.returncode:
        sys.exit(f"The job failed with status {job.returncode}:\n{output}")
    # spark-submit sends the driver's stderr to stdout too.
    return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def service(
    command: Sequence[object], log: Path, environment: dict[str, str] | None = None, port: int = 0
) -> Iterator[psutil.Process]:
    """A background process, ended with all its children when the block ends. Waits for any `port`."""
    with log.open("w") as output:
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=output, stderr=output)
    try:
        if port:
            _wait_for(port, process, log)
        yield process
    finally:
        for member in [*process.children(recursive=True), process] if process.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def environment_without_atomlink(folder: Path) -> Path:
    """Our packages by way of a path file. Python ignores the one in there that leads to the checkout."""
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("dependencies.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python = folder / "bin" / "python"
    if not subprocess.run([python, "-I", "-c", "import atomlink"], capture_output=True).returncode:
        sys.exit("The executors could import atomlink without the wheel. Run this from `make setup`'s .venv.")
    return python


def build_wheel(folder: Path) -> Path:
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    return next(folder.glob("atomlink-*.whl"))


def _wait_for(port: int, process: psutil.Popen, log: Path) -> None:
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=5):
            return
        time.sleep(0.5)
    sys.exit(f"Nothing listens on port {port}:\n{log.read_text()[-3000:]}")


def check_learned(results: dict[str, Any], workers: int) -> str:
    """Of the results of `run`."""
    figures, trained = results["evaluate"], results["train"]
    precision = figures["average_precision"]
    if (
        trained["workers"] != workers
        or precision < figures["baselines"]["tuned_char_tfidf"]["average_precision"]
    ):
        sys.exit(f"The model did not learn on {workers} worker(s): {trained}, average precision {precision}")
    return f"{trained['path']} has average precision {precision:.3f}"
