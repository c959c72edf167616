"""Run the sample with its input, lake and model on real HDFS, and then put the model to work there."""

import sys
import tempfile
from pathlib import Path

from atomlink import api
from atomlink.storage import Location
from hadoop import hadoop, isolate
from services import ON_EXECUTORS, ROOT, SAMPLE, check_learned


def check(folder: Path) -> None:
    settings = ON_EXECUTORS | {"workers.launcher": "local", "workers.cache_dir": folder / "cache"}
    place = {"lake": "hdfs:/lake", "settings": settings | {"matcher.max_queries": 3000}}
    with hadoop(folder, with_yarn=False):
        learned = check_learned(api.run("hdfs:///sample", workers=2, **place), 2)
        if not api.run("hdfs:///sample", **place)["train"]["skipped"]:
            sys.exit("A second run trained again.")
        api.link(ROOT / "examples/clinic.csv", to="MSH", out="hdfs:///linked.csv", **place)
        if b"D003920" not in Location.of("hdfs:///linked.csv").read():
            sys.exit("Diabetes was not linked.")
        api.clean(**place)
        # Spark would take a plain path to lie on HDFS too.
        api.ingest(SAMPLE, lake=folder / "lake", settings=settings)
        if Location.of(f"hdfs://{folder}").is_folder() or not any(folder.glob("lake/sample/atoms/*.parquet")):
            sys.exit("A local lake went to HDFS.")
    print(f"Passed: {learned}, links terms, and a local lake stays local")


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
