"""A lake that was stored before one of its tables gained a column."""

import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from atomlink.lake.lineage import current_table
from atomlink.lake.schemas import PAIRS
from atomlink.lake.spark.commits import commit, read
from releases import release_in, rows

WIDER = replace(PAIRS, schema=PAIRS.schema.append(pa.field("weight", pa.float64())))


@pytest.fixture
def release(tmp_path):
    return release_in(shutil.copytree(Path(__file__).parents[1] / "stored/version-1/lake", tmp_path / "lake"))


@pytest.mark.parametrize("writer", ["spark", "arrow"])
def test_old_versions_read_nulls_and_the_stage_writes_the_column(spark, release, tmp_path, writer):
    old = release.snapshot(WIDER)
    labels = release.snapshot(PAIRS).read(["label"])["label"].to_pylist()
    assert old.read(["weight", "label"]).to_pydict() == {"weight": [None] * len(labels), "label": labels}
    assert read(spark, old).where("weight is null").count() == len(labels)
    assert current_table(release, PAIRS, old.manifest.recipe)
    assert not current_table(release, WIDER, old.manifest.recipe)

    if writer == "spark":
        commit(release, {WIDER: read(spark, old).withColumn("weight", F.lit(2))}, old.manifest)
    else:
        table = old.read(PAIRS.schema.names).append_column("weight", pa.array([2.0] * len(labels)))
        release.write(WIDER, table, old.manifest.model_dump_json())

    assert {row["weight"] for row in rows(tmp_path / "lake", "small", "pairs")} == {2}
    assert current_table(release, WIDER, old.manifest.recipe).version == old.version + 1
    assert release.find(WIDER, old.version).read(["label"])["label"].to_pylist() == labels
