"""Delta's jars, which no wheel holds: where they are kept, and how they are fetched."""

import os
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyspark  # Under spark-submit this is the cluster's own, whichever pip has installed.

from atomlink.config import SparkSettings
from atomlink.console import say
from atomlink.errors import AtomlinkError, InputError
from atomlink.machine import cache_folder


def coordinates() -> list[str]:
    """What Delta needs beyond the jars that Spark ships, of which its own list names older copies."""
    spark = ".".join(pyspark.__version__.split(".")[:2])
    artifacts = (f"spark_{spark}_2.13", "storage", "kernel-api", "kernel-defaults", "kernel-unitycatalog")
    return [
        *(f"io.delta:delta-{artifact}:{version('delta-spark')}" for artifact in artifacts),
        *(f"io.unitycatalog:unitycatalog-{artifact}:0.6.0" for artifact in ("client", "hadoop")),
    ]


def jar_folder(settings: SparkSettings) -> Path:
    if settings.jars_dir:
        return Path(settings.jars_dir).expanduser().absolute()
    return cache_folder() / "jars" / f"spark-{pyspark.__version__}-delta-{version('delta-spark')}"


def missing_jars(folder: Path) -> list[str]:
    return [coordinate for coordinate in coordinates() if not (folder / _file_name(coordinate)).is_file()]


def delta_jars(jvm: Any, settings: SparkSettings) -> list[Path]:
    """Every jar of the user's folder, or else Delta's, fetched on first use."""
    folder = jar_folder(settings)
    if not settings.jars_dir:
        fetch_jars(jvm, folder)
    elif not any(folder.glob("*delta-spark*.jar")):
        raise InputError(
            f"spark.jars_dir: {folder} holds no Delta jars. On a machine with a network, "
            f"fill it with `atomlink doctor --store-jars {folder}`."
        )
    return sorted(folder.glob("*.jar"))


def fetch_jars(jvm: Any, folder: Path) -> None:
    """Use Spark's own resolver, so that `spark.jars.repositories` and `ivySettings` apply."""
    if not (missing := missing_jars(folder)):
        return
    say(f"Fetching Delta's jars into {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "fetch.log"
    submit = getattr(getattr(jvm.org.apache.spark.deploy, "SparkSubmit$"), "MODULE$")
    send_resolver_output_to = getattr(submit, "printStream_$eq")
    send_resolver_output_to(jvm.java.io.PrintStream(str(log)))
    try:
        for coordinate in missing:
            draft = folder / f"{os.getpid()}.partial"
            shutil.copyfile(_resolve(jvm, coordinate, log), draft)
            draft.replace(folder / _file_name(coordinate))
    finally:
        send_resolver_output_to(jvm.System.err)
    log.unlink(missing_ok=True)


def _resolve(jvm: Any, coordinate: str, log: Path) -> str:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    uri = jvm.java.net.URI(f"ivy://{coordinate}?transitive=false")
    try:
        return str(jvm.org.apache.spark.util.DependencyUtils.resolveMavenDependencies(uri).head())
    except (Py4JError, PySparkException):
        raise AtomlinkError(
            f"Could not fetch {coordinate} from Maven (see {log}). Without a network, run "
            "`atomlink doctor --store-jars DIR` elsewhere and pass `--set spark.jars_dir=DIR`."
        ) from None


def _file_name(coordinate: str) -> str:
    _, artifact, release = coordinate.split(":")
    return f"{artifact}-{release}.jar"
