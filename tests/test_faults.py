"""Damage is noticed and mended, and secrets stay off command lines and disks."""

import os
import resource
import subprocess
import sys
import uuid

import pytest

from atomlink import api
from atomlink.cli import main
from atomlink.datasets.node_cache import NodeCache
from atomlink.lake.schemas import VECTORS
from releases import release_in

SECRET = "hunter2secret"


def halve(files):
    assert files
    for file in files:
        os.truncate(file, file.stat().st_size // 2)


def test_a_damaged_cache_is_made_again(lake, tmp_path, capfd):
    cache, vectors = NodeCache(tmp_path), release_in(lake).snapshot(VECTORS)
    whole = cache.vectors(vectors).copy()
    halve(list(tmp_path.rglob("*.npy")))
    assert (cache.vectors(vectors) == whole).all()
    assert "damaged" in capfd.readouterr().err


def test_a_full_cache_is_named(lake, tmp_path):
    vectors, limits = release_in(lake).snapshot(VECTORS), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(api.AtomlinkError, match=r"is full.*workers\.cache_dir"):
            NodeCache(tmp_path).vectors(vectors)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_damaged_table_or_model_is_not_up_to_date(own_lake, small_release, quick):
    halve(list((own_lake / "small/models/cnn-lstm").glob("arrays-*.npz")))
    assert api.releases(lake=own_lake)["releases"]["small"]["models"][0]["state"] == "damaged"
    assert not api.train(lake=own_lake, settings=quick)["skipped"]
    halve(list((own_lake / "small/atoms").glob("*.parquet")))
    assert api.releases(lake=own_lake)["releases"]["small"]["tables"]["atoms"]["state"] == "stale"
    with pytest.raises(api.AtomlinkError, match="is damaged"):
        api.export(out=own_lake / "out", lake=own_lake)
    assert not api.ingest(small_release, lake=own_lake)["skipped"]


def test_clean_frees_what_a_killed_stage_left(own_lake):
    name = f"part-00000-{uuid.uuid4()}-c000.snappy.parquet"  # as Spark names its files
    left = [own_lake / "small" / table / name for table in ("pairs", "clusters")]
    for file in left:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(b"part")
    api.clean(lake=own_lake)
    assert [file.exists() for file in left] == [False, False]
    assert api.pairs(lake=own_lake, config="release")["skipped"]


@pytest.mark.slow
def test_a_key_in_sparks_settings_reaches_spark_but_no_command_line():
    program = """
import psutil
from atomlink.config import SparkSettings
from atomlink.lake.spark.session import open_spark
key, secret = "spark.hadoop.fs.s3a.secret.key", input()
assert open_spark(SparkSettings(master="local[1]", conf={key: secret})).conf.get(key) == secret
print([own.cmdline() for own in psutil.Process().children()])
"""
    shown = subprocess.run(
        [sys.executable, "-c", program], input=SECRET, capture_output=True, text=True, check=True
    ).stdout
    assert "java" in shown
    assert SECRET not in shown


def test_a_setting_without_a_value_is_not_echoed(capfd):
    with pytest.raises(SystemExit):
        main(["releases", "--set", f"storage.options.key:{SECRET}"])
    said = capfd.readouterr().err
    assert ("KEY=VALUE" in said, SECRET in said) == (True, False)
