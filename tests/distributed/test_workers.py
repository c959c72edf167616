"""Two real Horovod ranks: what they compute, and how they fail."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import psutil
import pyarrow as pa
import pytest

from atomlink import api
from atomlink.config import load_settings
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks
from atomlink.lake.schemas import PAIRS
from atomlink.model_store import load_model
from atomlink.numeric.arrays import unit
from atomlink.storage import Location
from atomlink.training import budget
from rank_jobs import Accident, FinalStates, OnHost, SharedWork, SlowStaging, SlowWrite, plan
from releases import command, loose_snapshot, rows


@pytest.fixture(scope="module")
def lstm(quick):
    return quick | {"model.name": "lstm", "train.checkpoint_seconds": 0}


@pytest.fixture(scope="module")
def two_ranks(lake, quick, lstm, tmp_path_factory):
    out = tmp_path_factory.mktemp("two")
    pairs = sum(row["left_fold"] > 1 for row in rows(lake, "small", "pairs"))
    # With this batch size an epoch is one full step, and then a single pair that leaves one rank idle.
    one_step = {
        "train.batch_size": (pairs - 1) // 2,
        "train.epochs": 1,
        "train.schedule": "constant",
    }
    chosen = {"lstm": lstm, "cnn-lstm": quick | {"train.checkpoint_seconds": 0}}
    chosen["wide lstm"] = lstm | one_step
    jobs = [plan(lake, out / name, settings) for name, settings in chosen.items()]
    states = launch(FinalStates([job for job, _ in jobs]), 2, jobs[0][1])
    return out, dict(zip(chosen, states, strict=True)), chosen


def assert_same_model(left, right):
    left, right = (load_model(Location.of(folder)) for folder in (left, right))
    assert left.card.threshold == right.card.threshold
    np.testing.assert_equal((left.weights, left.vectors), (right.weights, right.vectors))


@pytest.mark.parametrize("model", ["lstm", "cnn-lstm"])
def test_ranks_end_with_identical_weights(two_ranks, model):
    first, second = two_ranks[1][model]
    np.testing.assert_equal(first, second)
    assert np.abs(first["name_lstm.bias"][:30]).min() > 0  # They started at 0.


def test_two_ranks_step_as_one_rank_does_on_the_joint_batch(lake, two_ranks, tmp_path):
    states, wide = two_ranks[1]["wide lstm"], two_ranks[2]["wide lstm"]
    job, settings = plan(lake, tmp_path, wide | {"train.batch_size": 2 * wide["train.batch_size"]})
    ((alone,),) = launch(FinalStates([job]), 1, settings)
    for name, weight in states[0].items():
        # Adam magnifies rounding where a gradient is near 0. A wrong one would differ by a step of 3e-3.
        np.testing.assert_allclose(weight, alone[name], atol=5e-4, err_msg=name)


def test_the_default_step_stays_on_a_gpu_but_for_its_two_exchanges(lake, quick, tmp_path):
    job, settings = plan(lake, tmp_path, quick)
    strays, exchanges, has_nccl = launch(OnHost(job), 2, settings)
    assert sorted(exchanges) == ["HorovodAllgather", "HorovodAllreduce"]
    assert set(strays) == {
        "Unique",
        *(() if has_nccl else exchanges),
    }  # The first counts the rows of all ranks.


def test_doctor_times_steps_and_stores_nothing(lake, quick):
    before = set(lake.rglob("*"))
    checks = {own["name"]: own for own in api.doctor(time_steps=5, lake=lake, settings=quick)["checks"]}
    pairs = json.loads((lake / "small/models/cnn-lstm/model.json").read_text())["summary"]["training_pairs"]
    assert f"on 1 worker(s), so the steps for {2 * pairs:,} pairs take" in checks["Training"]["found"]
    assert set(lake.rglob("*")) == before


@pytest.mark.parametrize("model", ["lstm", "cnn-lstm"])
def test_a_killed_rank_ends_the_job_which_resumes_exactly(lake, two_ranks, tmp_path, capfd, model):
    job, settings = plan(lake, tmp_path, chosen := two_ranks[2][model])
    with pytest.raises(api.AtomlinkError, match="Worker 1 was killed by SIGKILL"):
        launch(Accident(job, "SIGKILL", 6), 2, settings)
    api.train(lake=lake, out=tmp_path, workers=2, settings=chosen)
    assert "resuming in epoch 1" in capfd.readouterr().err
    assert_same_model(tmp_path, two_ranks[0] / model)


@pytest.mark.parametrize("what", ["SIGSTOP", "stuck"])
def test_a_frozen_or_stuck_rank_ends_the_job(lake, lstm, tmp_path, capfd, what):
    job, settings = plan(lake, tmp_path, lstm | {"workers.timeout_seconds": 15})
    before = set(psutil.Process().children())
    with pytest.raises(api.AtomlinkError, match="Run the same command to resume") as failure:
        launch(Accident(job, what, 5), 2, settings)
    assert "made no progress for 15 s" in capfd.readouterr().err or "lost contact" in str(failure.value)
    assert set(psutil.Process().children()) == before


def test_a_node_that_stages_for_three_timeouts_is_waited_for_unless_it_is_frozen(lake, lstm, tmp_path):
    impatient = lstm | {"workers.timeout_seconds": 10, "train.epochs": 1, "workers.cache_dir": tmp_path}
    job, settings = plan(lake, tmp_path / "slow", impatient)
    assert launch(SlowStaging(job, 30), 2, settings)["epochs"] == 1
    job, settings = plan(lake, tmp_path / "frozen", impatient)
    with pytest.raises(api.AtomlinkError, match="lost contact"):
        launch(SlowStaging(job, 0, freezes=True), 2, settings)


@pytest.mark.slow
def test_ranks_share_the_reading_and_the_mining_and_get_what_one_would(tmp_path):
    ids = np.arange(1000)
    columns = [ids, ids + 1, ids % 4 == 0, ids / 1e4, ["x"] * 1000, ids % 5, ids % 5, ids % 4]
    table = pa.table(columns, names=PAIRS.schema.names).cast(PAIRS.schema)
    pairs = loose_snapshot(tmp_path, PAIRS, [table[at : at + 250] for at in range(0, 1000, 250)], 50)
    job = SharedWork(pairs, unit(np.random.default_rng(0).normal(size=(24_000, 8)).astype(np.float32)))
    ((*alone, files, names),) = job.run(Ranks(), None)
    for *shared, own_files, own_names in launch(job, 2, load_settings()):
        np.testing.assert_equal(shared, alone)
        assert own_files <= 0.6 * files
        assert own_names <= 0.6 * names


@pytest.mark.slow
def test_a_write_that_outlasts_the_timeout_is_no_standstill():
    assert launch(SlowWrite(14), 2, load_settings(overrides={"workers.timeout_seconds": 10})) == [14, 14]


def test_sigterm_saves_and_another_number_of_workers_resumes(lake, lstm, tmp_path, capfd):
    settings = lstm | {"train.batch_size": 4, "train.checkpoint_seconds": 1000}
    arguments = command("train", "--lake", lake, "--out", tmp_path, "--workers", 2, settings=settings)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as training:
        while training.poll() is None and not (tmp_path / "metrics.jsonl").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        training.send_signal(signal.SIGTERM)
        message = training.communicate(timeout=60)[1].splitlines()[-1]
    assert training.returncode == 1
    steps = int(message.removeprefix("Error: Stopped on request after ").split()[0].replace(",", ""))
    summary = api.train(lake=lake, out=tmp_path, settings=settings)
    assert f"resuming in epoch 2, after {steps:,} steps" in capfd.readouterr().err
    pairs = summary["training_pairs"]
    left = pairs - 8 * (steps - -(-pairs // 8))
    assert summary["steps"] == steps + -(-left // 4)


def test_a_run_keeps_its_default_budget_when_other_workers_resume_it(lake, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_PAIRS_PER_ROOT", 50)  # Workers that we start keep the real, larger one.
    chosen = quick | {"train.epochs": 0, "train.patience": 100, "train.checkpoint_seconds": 0}
    job, settings = plan(lake, tmp_path, chosen)
    with pytest.raises(api.AtomlinkError, match="Stopped on request"):
        launch(Accident(job, "SIGTERM", 3), 2, settings)
    summary = api.train(lake=lake, out=tmp_path, settings=chosen)
    assert summary["pairs_seen"] == 2 * round(50 * summary["training_pairs"] ** 0.5)


def test_two_workers_count_each_pair_once(own_lake, small_run, quick):
    shutil.rmtree(own_lake / "small" / "results")
    alone = small_run[1]["evaluate"]
    shared = api.evaluate(own_lake / "small/models/cnn-lstm", workers=2, settings=quick)
    assert [shared[key] for key in ("tp", "fp", "fn", "tn", "baselines")] == [
        alone[key] for key in ("tp", "fp", "fn", "tn", "baselines")
    ]
