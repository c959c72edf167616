"""Check what atomlink needs of a machine, and say how to mend what is missing."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from atomlink.config import Settings
from atomlink.console import duration
from atomlink.distributed.launch import check_workers, launch
from atomlink.errors import AtomlinkError, InputError
from atomlink.lake.release import Release
from atomlink.lake.spark.jars import delta_jars, fetch_jars
from atomlink.models.registry import model_of

_BUILD_HOROVOD = "`atomlink doctor --install-horovod` builds it."
_BUILD_NCCL = "Gradients travel through host memory. `atomlink doctor --install-horovod --nccl` mends that."


@dataclass(frozen=True)
class _Check:
    name: str
    ok: bool
    found: str
    remedy: str = ""


def examine(
    settings: Settings, store_jars: Path | None, workers: int, release: Release | None, steps: int
) -> dict[str, Any]:
    """With a `release`, also time so many steps of training on it."""
    checks = [java := _java(), _jars(settings, store_jars, java.ok), horovod := _horovod()]
    checks.append(_gpus(workers if settings.workers.launcher == "local" else 1, horovod))
    if release:
        checks.append(_training(release, steps, workers, settings))
    return {"ok": all(check.ok for check in checks), "checks": [asdict(check) for check in checks]}


def _java() -> _Check:
    remedy = (
        "Install Java 17 or later (Debian: apt-get install openjdk-17-jre-headless), or correct JAVA_HOME."
    )
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    if not java:
        return _Check("Java", False, f"none in JAVA_HOME={home}" if home else "not found", remedy)
    version = re.search(
        r'version "((\d+)[^"]*)"', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    )
    if not version or int(version[2]) < 17:
        return _Check("Java", False, f"{java} is version {version[1] if version else 'unknown'}", remedy)
    return _Check("Java", True, version[1])


def _jars(settings: Settings, store: Path | None, has_java: bool) -> _Check:
    if not has_java:
        return _Check("Delta jars", False, "not checked", "Mend Java first.")
    from atomlink.lake.spark.session import start_jvm

    try:
        jvm = start_jvm(settings.spark)
        if store:
            fetch_jars(jvm, store)
            return _Check(
                "Delta jars", True, f"stored in {store}", "Use them with --set spark.jars_dir=FOLDER."
            )
        return _Check("Delta jars", True, f"in {delta_jars(jvm, settings.spark)[0].parent}")
    except AtomlinkError as error:
        return _Check("Delta jars", False, "missing", str(error))


def _horovod() -> _Check:
    # Importing the TensorFlow part shows load errors that "Gloo support has not been built" hides.
    ok, answer = _ask(
        "import horovod, horovod.tensorflow as hvd; assert hvd.gloo_built(), 'built without Gloo'\n"
        "print(horovod.__version__, 'with Gloo' + ' and NCCL' * bool(hvd.nccl_built()))"
    )
    return _Check("Horovod", ok, answer, "" if ok else f"One worker runs without it. {_BUILD_HOROVOD}")


def _gpus(workers: int, horovod: _Check) -> _Check:
    ok, answer = _ask("import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))")
    if not ok:
        return _Check("GPUs", False, f"TensorFlow does not load: {answer}", "Install atomlink again.")
    if answer != "0":
        found = f"{answer} visible to TensorFlow"
        if workers > int(answer):
            return _Check("GPUs", False, f"{found}, for {workers} workers", "Start one worker for each GPU.")
        is_slow = answer != "1" and "NCCL" not in horovod.found
        return _Check("GPUs", True, found, _BUILD_NCCL if is_slow else "")
    if shutil.which("nvidia-smi"):
        remedy = "Install `tensorflow[and-cuda]` at the pinned version, and check CUDA_VISIBLE_DEVICES."
        return _Check("GPUs", False, "there is an NVIDIA driver, but TensorFlow sees no GPU", remedy)
    return _Check("GPUs", True, "none; training uses the CPU")


def _training(release: Release, steps: int, workers: int, settings: Settings) -> _Check:
    from atomlink.training.step_timing import TimingJob
    from atomlink.training.training_jobs import LakeJob

    if model_of(settings.model).reranks:
        raise InputError("--time-steps: the matcher has no steps of its own. Time its encoder, cnn-lstm.")
    check_workers(workers, settings)
    job = LakeJob.plan(release, settings, release.location / ".never-written")
    timing = launch(TimingJob(job, steps), workers, settings)
    seconds = min(timing.budget.pairs / timing.pairs_per_second, timing.budget.seconds)
    hours = seconds * timing.workers / 3600
    return _Check(
        "Training",
        True,
        f"{timing.pairs_per_second:,.0f} pairs a second on {timing.workers} worker(s), so the steps for "
        f"{timing.budget} take {duration(seconds)}, or {hours:.2f} worker-hours",
    )


def _ask(code: str) -> tuple[bool, str]:
    """Run in another process, which a broken native library may crash. Return its last line."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return not done.returncode, lines[-1] if lines else f"ended with status {done.returncode}"
