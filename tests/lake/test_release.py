"""What survives a kill, a full disk and a second writer."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from deltalake import DeltaTable

from atomlink import api
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.schemas import ATOMS, EDGES, FEATURES, PAIRS, VOCABULARY
from atomlink.lake.spark import commits
from releases import command, release_in, rows


def test_spark_reads_the_tables_as_delta(spark, lake, small_run):
    assert (
        spark.read.format("delta").load(str(lake / "small/atoms")).count() == small_run[1]["ingest"]["atoms"]
    )
    assert (
        spark.read.format("delta").load(str(lake / "small/vectors")).count()
        == small_run[1]["vectors"]["words"]
    )


def test_no_table_lets_its_versions_expire(lake):
    for table in ("atoms", "rejects", "pairs", "vectors"):
        properties = DeltaTable(str(lake / "small" / table)).metadata().configuration
        assert properties["delta.enableExpiredLogCleanup"] == "false"


def test_a_kill_between_a_stages_tables_leaves_the_previous_pair(own_lake, small_release):
    settings, release = {"ingest.sources": "A,B"}, release_in(own_lake)
    arguments = command("ingest", small_release, "--lake", own_lake, settings=settings)
    with subprocess.Popen(arguments, start_new_session=True, stderr=subprocess.DEVNULL) as ingest:
        while ingest.poll() is None and not (own_lake / "small/edges/_delta_log" / f"{1:020}.json").exists():
            time.sleep(0.02)
        os.killpg(ingest.pid, signal.SIGKILL)

    def sources():
        atoms = release.snapshot(ATOMS)
        return [
            set(table.read(["source"])["source"].to_pylist())
            for table in (atoms, release.companion(atoms, EDGES))
        ]

    assert sources() == [set("ABC")] * 2
    api.ingest(small_release, lake=own_lake, settings=settings)
    assert sources() == [set("AB")] * 2
    with pytest.raises(api.InputError, match=r"made from earlier atoms\. Run `atomlink pairs`"):
        api.train(lake=own_lake)


def test_a_full_disk_leaves_the_previous_version(lake, tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        shutil.copytree(lake / "small", tmp_path / "small")
        with suppress(OSError):
            (tmp_path / "ballast").write_bytes(bytes(8 << 20))
        with pytest.raises(api.AtomlinkError, match="No space left on device"):
            api.pairs(lake=tmp_path, settings={"pairs.ratio": 1})
        assert rows(tmp_path, "small", "pairs") == rows(lake, "small", "pairs")
        (tmp_path / "ballast").unlink()
        summary = api.pairs(lake=tmp_path, settings={"pairs.ratio": 1})
        assert len(rows(tmp_path, "small", "pairs")) == 2 * summary["positives"]
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_second_writer_is_refused_where_there_are_locks(own_lake):
    with (
        release_in(own_lake).location.locked("pairs"),
        pytest.raises(api.InputError, match="Another `pairs` is writing"),
    ):
        api.pairs(lake=own_lake, settings={"seed": 5})


def test_interleaved_writers_without_locks_do_not_mix_their_tables(spark, own_lake, monkeypatch):
    release, overwrite = release_in(own_lake), commits._overwrite
    features = release.snapshot(FEATURES)
    frames = {
        FEATURES: commits.read(spark, features),
        VOCABULARY: commits.read(spark, release.companion(features, VOCABULARY)),
    }

    def write(size):
        recipe = Recipe(stage="features", inputs={}, settings={"size": size})
        commits.commit(
            release, {table: frame.limit(size) for table, frame in frames.items()}, Manifest(recipe=recipe)
        )

    def overtaken(*arguments):
        overwrite(*arguments)
        monkeypatch.undo()
        write(2)

    monkeypatch.setattr(commits, "_overwrite", overtaken)
    write(3)
    features = release.snapshot(FEATURES)
    assert len(rows(own_lake, "small", "vocabulary")) == 2
    assert len(features.read(["atom_id"])) == len(release.companion(features, VOCABULARY).read(["word"])) == 3


def test_a_table_that_another_program_changed_is_not_trusted(own_lake):
    DeltaTable(str(own_lake / "small/pairs")).delete("label = 0")
    with pytest.raises(api.InputError, match="last changed by another program"):
        release_in(own_lake).snapshot(PAIRS)


def test_a_stage_whose_files_are_gone_runs_again(own_lake):
    shutil.rmtree(own_lake / "small/vocabulary")
    assert not api.features(lake=own_lake)["skipped"]
    assert api.features(lake=own_lake)["skipped"]
