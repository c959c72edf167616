import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from atomlink import api
from atomlink.config import load_settings
from atomlink.distributed.launch import launch
from atomlink.distributed.ranks import Ranks
from atomlink.model_store import ModelCard, load_model
from atomlink.storage import Location
from rank_jobs import Accident, FinalStates, plan
from releases import invented_pairs, rows


@pytest.fixture(scope="module")
def lstm(quick):
    return quick | {"model.name": "lstm"}


def history(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_the_model_learns_synonyms_that_no_baseline_can(lake, lstm, tmp_path):
    api.train(lake=lake, out=tmp_path, settings=lstm | {"train.epochs": 8, "train.learning_rate": 0.01})
    figures = api.evaluate(tmp_path, lake=lake, settings=lstm)
    best = max(baseline["average_precision"] for baseline in figures["baselines"].values())
    assert figures["average_precision"] > best + 0.2


@pytest.mark.parametrize(
    ("chosen", "rate"),
    [
        ({}, 0.006),
        ({"model.subwords": False}, 0.0003),
        ({"model.word_sum": False}, 0.003),
        ({"model.name": "lstm"}, 0.003),
        ({"train.learning_rate": 0.5}, 0.5),
    ],
)
def test_the_learning_rate_suits_the_model_unless_it_is_chosen(chosen, rate):
    assert ModelCard.plan(load_settings(overrides=chosen), {}, None).train.learning_rate == rate


def test_early_stopping_keeps_the_best_epoch(lake, lstm, tmp_path):
    noisy = {
        "train.epochs": 50,
        "train.patience": 1,
        "train.schedule": "constant",
        "train.learning_rate": 0.05,
    }
    summary = api.train(lake=lake, out=tmp_path, settings=lstm | noisy)
    scores = [row["validation_f1"] for row in history(tmp_path)]
    assert summary["best_epoch"] + 1 == summary["epochs"] == len(scores) < 50
    assert summary["validation_f1"] == max(scores)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("validation_f1")] == pytest.approx(scores)
    assert not (tmp_path / "checkpoints").exists()


def test_the_papers_protocol_has_no_validation_and_frozen_vectors_stay(lake, lstm, tmp_path):
    fixed = {"train.validation": False, "train.loss": "mse", "train.update_vectors": False, "train.ratio": 1}
    summary = api.train(lake=lake, out=tmp_path, settings=lstm | fixed)
    model, pairs = load_model(Location.of(tmp_path)), rows(lake, "small", "pairs")
    assert (model.card.threshold, summary["best_epoch"]) == (0.5, 2)
    assert summary["training_pairs"] == sum(row["left_fold"] != 0 and row["min_ratio"] <= 1 for row in pairs)
    assert model.vectors.tolist() == [row["vector"] for row in rows(lake, "small", "vectors")]


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_learns(lake, quick, tmp_path, precision):
    api.train(
        lake=lake,
        out=tmp_path,
        settings=quick | {"train.precision": precision, "train.ratio": 1, "train.batch_size": 128},
    )
    first, second = (row["loss"] for row in history(tmp_path))
    assert second < first


def test_the_default_model_has_one_size_for_any_vocabulary_and_beats_the_baselines(
    small_run, model_dir, quick, tmp_path
):
    api.train(
        model="cnn-lstm", pairs=invented_pairs(tmp_path / "p.tsv", 40), out=tmp_path / "m", settings=quick
    )
    models = [load_model(Location.of(folder)) for folder in (model_dir, tmp_path / "m")]
    ours, theirs = ({name: own.shape for name, own in model.encoder().weights.items()} for model in models)
    assert ours == theirs
    assert [(model.words, model.vectors.size) for model in models] == [([], 0)] * 2
    figures = small_run[1]["evaluate"]
    rivals = figures["baselines"] | figures["context_baselines"]
    assert figures["average_precision"] > 0.1 + max(own["average_precision"] for own in rivals.values())
    assert (
        figures["retrieval"]["accuracy_at_5"]
        > figures["retrieval"]["baselines"]["char_tfidf"]["accuracy_at_5"]
    )


def test_negatives_are_mined_among_other_concepts_of_the_training_folds(lake, quick, tmp_path):
    job, settings = plan(lake, tmp_path, quick)
    step = job.trainer(Ranks(), settings.workers).train_step
    step.start_epoch(0)
    state, fold = step.state(), {row["aui"]: row["fold"] for row in rows(lake, "small", "folds")}
    atoms = {row["atom_id"]: row for row in rows(lake, "small", "atoms")}
    lists = enumerate(state["rivals"][state["list_of_atom"]])
    mined = [(atoms[a], atoms[b]) for a, own in lists for b in own if b >= 0]
    assert {fold[atom["aui"]] for pair in mined for atom in pair} == {2, 3, 4}
    assert all(a["cui"] != b["cui"] for a, b in mined)
    ours, theirs = ([set(atom["tokens"]) for atom in side] for side in zip(*mined, strict=True))
    shuffled = np.random.default_rng(0).permutation(theirs)
    nearest, any_other = (sum(map(bool, map(set.intersection, ours, side))) for side in (theirs, shuffled))
    assert nearest > 2 * any_other


def test_the_encoder_learns_from_training_synonyms_and_the_head_from_other_concepts(lake, quick, tmp_path):
    job, settings = plan(lake, tmp_path, quick)
    data, pairs = job.data(Ranks(), settings.workers), rows(lake, "small", "pairs")
    encoders, heads = (
        sorted(map(tuple, np.concatenate(list(own.shuffled(0, 0)))))
        for own in (data.training, data.head_pairs)
    )
    in_fold = [((row["left_id"], row["right_id"], row["label"]), row["left_fold"]) for row in pairs]
    assert encoders == sorted(pair for pair, fold in in_fold if fold > 1 and pair[2])
    assert heads == sorted(pair for pair, fold in in_fold if fold == 1)


@pytest.mark.parametrize("model", ["lstm", "cnn-lstm"])
def test_a_budget_of_pairs_is_spent_exactly_even_within_an_epoch(lake, quick, tmp_path, model):
    chosen = quick | {"train.epochs": 0, "train.pairs": 1234}
    summary = api.train(model=model, lake=lake, out=tmp_path, settings=chosen)
    assert summary["pairs_seen"] == 1234 != summary["epochs"] * summary["training_pairs"]
    assert len(history(tmp_path)) == summary["epochs"]
    assert api.train(model=model, lake=lake, out=tmp_path, settings=chosen)["skipped"]


def test_a_budget_of_minutes_ends_the_run(lake, quick, tmp_path):
    chosen = quick | {"train.epochs": 0, "train.minutes": 0.02, "train.patience": 10**6}
    summary = api.train(lake=lake, out=tmp_path, settings=chosen)
    assert summary["pairs_seen"] / summary["pairs_per_second"] >= 1.2


def test_the_encoder_is_kept_from_the_epoch_that_retrieves_best(lake, quick, tmp_path):
    noisy = {"train.epochs": 200, "train.patience": 1, "train.schedule": "constant"}
    summary = api.train(lake=lake, out=tmp_path, settings=quick | noisy)
    scores = [row["validation_retrieval"] for row in history(tmp_path)]
    assert summary["best_epoch"] + 1 == summary["epochs"] == len(scores) < 200
    assert summary["validation_retrieval"] >= max(scores)  # The start may be the best.


def test_without_the_contrastive_loss_only_the_head_is_fitted(lake, quick, tmp_path):
    summary = api.train(lake=lake, out=tmp_path, settings=quick | {"train.contrast": False})
    assert (summary["steps"], summary["best_epoch"]) == (0, 0)
    assert summary["validation_f1"] > 0
    assert [row["epoch"] for row in history(tmp_path)] == [0]


def test_overwriting_the_table_changes_nothing_for_a_started_job(own_lake, lstm, tmp_path):
    (first, settings), (second, _) = (plan(own_lake, tmp_path / name, lstm) for name in "ab")
    before = launch(FinalStates([first]), 1, settings)
    figures = api.evaluate(tmp_path / "a", lake=own_lake, settings=lstm)
    api.pairs(lake=own_lake, settings={"seed": 1, "pairs.ratio": 1})
    np.testing.assert_equal(launch(FinalStates([second]), 1, settings), before)
    shutil.rmtree(own_lake / "small" / "results")
    # The new folds would leak, so evaluation too stays with the pinned version.
    assert api.evaluate(tmp_path / "a", lake=own_lake, settings=lstm) == figures
    assert len(plan(own_lake, tmp_path, lstm)[0].tables.pairs.read(["label"])) == len(
        rows(own_lake, "small", "pairs")
    )


@pytest.mark.parametrize(
    ("what", "message"), [("nan", "loss is not a number"), ("collapse", "encoder has collapsed")]
)
def test_a_broken_model_stops_the_run_and_leaves_the_last_good_checkpoint(
    lake, lstm, tmp_path, what, message
):
    job, settings = plan(lake, tmp_path, lstm | {"train.checkpoint_seconds": 0})
    with pytest.raises(api.AtomlinkError, match=message):
        launch(Accident(job, what, 7), 1, settings)
    with np.load(next(tmp_path.glob("checkpoints/*/latest.npz"))) as saved:
        assert json.loads(str(saved["position"]))["steps"] == 6
        assert 0 < np.abs(saved["variable_0"]).max() < 10
    assert not (tmp_path / "model.json").exists()


def test_a_ratio_beyond_the_table_is_refused(lake, lstm, tmp_path):
    with pytest.raises(api.InputError, match=r"pairs\.ratio=9"):
        api.train(lake=lake, out=tmp_path, settings=lstm | {"train.ratio": 9})
