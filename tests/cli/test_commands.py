import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from atomlink.cli import main
from releases import atom, command, rows, run_command, write_release

ROOT = Path(__file__).parents[2]
PLAIN_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command(*arguments)[1:]], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-500:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.slow
def test_help_needs_neither_spark_nor_tensorflow():
    assert not {"pyspark", "tensorflow"} & imported_by("--help")


@pytest.mark.slow
def test_data_stages_need_no_tensorflow_and_training_no_spark():
    for modules, banned in (
        (
            "api stages.ingest.build_atoms stages.pairs.build_pairs stages.features.build_features",
            "tensorflow",
        ),
        ("api training.trainer scoring.evaluation_jobs distributed.local_launcher", "pyspark"),
    ):
        imports = "; ".join(f"import atomlink.{module}" for module in modules.split())
        subprocess.run(
            [sys.executable, "-c", f"{imports}; import sys; assert {banned!r} not in sys.modules"], check=True
        )


def test_a_second_run_does_no_work_and_prints_one_json_object(lake, small_release, quick, capfd):
    main_with(0, *command("run", small_release, "--lake", lake, "--json", settings=quick)[3:])
    results = json.loads(capfd.readouterr().out)
    assert [results[stage]["skipped"] for stage in ("ingest", "pairs", "features", "vectors", "train")] == [
        True
    ] * 5
    keys = (
        "tp fp fn tn accuracy precision recall f1 specificity false_positive_rate average_precision threshold"
    )
    for figures in (
        results["evaluate"],
        results["evaluate"]["baselines"]["low_jaccard"],
        results["evaluate"]["slices"]["cross_source"],
    ):
        assert set(keys.split()) <= set(figures)


def test_evaluate_ends_in_a_table(model_dir, small_run, quick, capfd):
    main_with(0, *command("evaluate", model_dir, settings=quick)[3:])
    figures = small_run[1]["evaluate"]
    on_pairs, in_retrieval, nearest_name = (
        line for line in capfd.readouterr().out.splitlines() if line.startswith("cnn-lstm")
    )
    assert on_pairs.endswith(f"{figures['average_precision']:.3f}")
    assert in_retrieval.endswith(f"{figures['retrieval']['accuracy_at_5']:.3f}")
    assert nearest_name.endswith(f"{figures['nearest_name']['accuracy_at_5']:.3f}")


def test_score_prints_a_row_for_each_row_in_any_locale(word_model_dir, tmp_path):
    (tmp_path / "pairs.csv").write_text(
        "left,right\n\u03c1-crystallin,\u03c1-crystallin\n<b>x</b>,[red]\n", "utf-8"
    )
    model_dir = shutil.copytree(word_model_dir, tmp_path / "model")  # This locale could not name our lake.
    header, same, other = run_command(
        "score", model_dir, tmp_path / "pairs.csv", env=os.environ | PLAIN_LOCALE
    ).stdout.splitlines()
    assert (header, same) == ("left\tright\tscore", "\u03c1-crystallin\t\u03c1-crystallin\t1.000000")
    assert other.startswith("<b>x</b>\t[red]\t0.")


def main_with(status, *arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    assert ended.value.code == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ingest", "nowhere"], "nowhere: no such file or folder"),
        (["pairs"], "holds no release"),
        (["pairs", "--set", "pairs.ration=3"], "Did you mean pairs.ratio?"),
        (["pairs", "--set", "pairs.ratio"], "expected KEY=VALUE"),
        (["run", "--config", "papers"], "papers is neither a preset"),
        (["run", "--release", "../up"], "cannot name a release"),
        (["run", "--lake", "lake#1"], "cannot have # in their path"),
        (["run", "--workers", "0"], "must be at least 1"),
        (["run", "--set", "vectors.path=absent.bin"], "vectors.path: there is no file"),
        (["train", "--model", "bert"], "'pretrained' or 'matcher'"),
        (["evaluate", "."], "is not a model folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(tmp_path, monkeypatch, capfd, arguments, message):
    monkeypatch.chdir(tmp_path)
    main_with(2, *arguments)
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_bad_row_shows_no_stack_trace_from_spark(tmp_path):
    (tmp_path / "MRCONSO.RRF").write_text("C1|ENG|\n")
    done = run_command("ingest", tmp_path, "--lake", tmp_path / "lake")
    assert (done.returncode, done.stdout) == (2, "")
    assert "MRCONSO.RRF, line 1: 2 fields, expected 18" in done.stderr
    assert len(done.stderr.splitlines()) < 8


def test_several_releases_are_listed(own_lake, capfd):
    shutil.copytree(own_lake / "small", own_lake / "other")
    main_with(2, "pairs", "--lake", own_lake)
    assert "Choose with --release: other, small." in capfd.readouterr().err


@pytest.mark.slow
def test_doctor_stores_jars_that_spark_then_uses_in_any_locale(tmp_path):
    report = json.loads(run_command("doctor", "--store-jars", tmp_path / "jars", "--json").stdout)
    assert [check["name"] for check in report["checks"] if check["ok"]][:3] == [
        "Java",
        "Delta jars",
        "Horovod",
    ]
    release = write_release(tmp_path / "r", [atom("A1", "C1", "\u03c1-crystallin")])
    program = f"""
from atomlink import api
from atomlink.config import SparkSettings
from atomlink.lake.spark.session import open_spark
own = {{"spark.jars.packages": "io.delta:delta-storage:4.4.1", "spark.sql.shuffle.partitions": "3"}}
spark = open_spark(SparkSettings(jars_dir={str(tmp_path / "jars")!r}, conf=own))
assert all(spark.conf.get(key) == value for key, value in own.items())
api.ingest({str(release)!r}, lake={str(tmp_path)!r}, release="out")
"""
    subprocess.run(
        [sys.executable, "-c", program],
        check=True,
        env=os.environ | PLAIN_LOCALE | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
    )
    assert not (tmp_path / "cache/atomlink").exists()
    ((text, tokens),) = ((row["text"], row["tokens"]) for row in rows(tmp_path, "out", "atoms"))
    assert (text, tokens) == ("\u03c1-crystallin", ["\u03c1", "crystallin"])


@pytest.mark.slow
def test_make_names_a_missing_prerequisite(tmp_path):
    done = subprocess.run(
        ["make", "-C", ROOT, "prerequisites", f"JAVA_HOME={tmp_path}"], capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "Missing: Java 17" in done.stderr
