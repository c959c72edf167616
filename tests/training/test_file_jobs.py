import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from atomlink import api
from atomlink.model_store import load_model
from atomlink.numeric.arrays import unit
from atomlink.storage import Location
from releases import invented_pairs, vectors_for, write_tsv


@pytest.mark.slow
def test_the_default_model_is_the_matcher_and_learns_twins_on_two_workers(quick, tmp_path):
    train, test = (invented_pairs(tmp_path / f"{seed}.tsv", 200, seed) for seed in (1, 2))
    options = {"pairs": train, "lake": tmp_path / "lake", "settings": quick | {"train.epochs": 1}}
    summary = api.train(workers=2, **options)
    assert (summary["model"], summary["workers"], summary["path"]) == (
        "matcher",
        2,
        str(tmp_path / "lake/models/1-matcher"),
    )
    figures = api.evaluate(summary["path"], pairs=test)
    assert figures["f1"] > 0.95 > 0.8 > max(baseline["f1"] for baseline in figures["baselines"].values())
    both_ways = write_tsv(
        tmp_path / "s.tsv", ("liver cyst", "hepatic cyst"), ("hepatic cyst", "liver cyst"), ("?", "?")
    )
    one, other, nothing = (score for *_, score in api.score(summary["path"], both_ways))
    assert one == other > 0.5 > nothing == 0
    assert api.train(**options)["skipped"]


@pytest.mark.slow
def test_a_matcher_of_an_earlier_recipe_is_trained_again(quick, tmp_path, capfd):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "stored/version-2-pair-matchers/from-pairs", tmp_path / "m"
    )
    file = invented_pairs(tmp_path / "p.tsv", 40)
    assert not api.train(pairs=file, out=folder, settings=quick | {"train.epochs": 1})["skipped"]
    assert "now trains it in a better way" in " ".join(capfd.readouterr().err.split())


def test_fine_tuning_keeps_the_old_words_and_the_kind_of_model(word_model_dir, quick, tmp_path):
    options = {
        "pairs": invented_pairs(tmp_path / "p.tsv", 40),
        "from_model": word_model_dir,
        "out": tmp_path / "m",
        "settings": quick,
    }
    assert api.train(**options)["model"] == "cnn-lstm"
    old, new = (load_model(Location.of(folder)) for folder in (word_model_dir, tmp_path / "m"))
    assert "renal" in new.words
    assert vectors_for(new, old.words).tolist() == old.vectors.tolist()
    with pytest.raises(api.InputError, match="cannot change its shape"):
        api.train(model="lstm", **options)


@pytest.mark.parametrize("model", ["bigru", "r-transformer"])
def test_a_byte_model_fits_a_small_set(model, tmp_path):
    file = invented_pairs(tmp_path / "p.tsv", 200)
    chosen = {"train.epochs": 20, "train.validation": False, "workers.threads": 1}
    api.train(model=model, pairs=file, out=tmp_path / "m", settings=chosen)
    assert api.evaluate(tmp_path / "m", pairs=file)["accuracy"] > 0.95


def test_the_papers_r_transformer_lowers_its_loss_with_each_step(tmp_path):
    file = invented_pairs(tmp_path / "p.tsv", 32)
    chosen = {"train.epochs": 3, "train.learning_rate": 2e-6}
    api.train(pairs=file, out=tmp_path / "m", config="fernandes", settings=chosen)

    log = (tmp_path / "m" / "metrics.jsonl").read_text().splitlines()
    first, second, third = (json.loads(line)["loss"] for line in log)
    assert first > second > third
    # An epoch is one step over the whole file, so the stored model must do better on it still.
    scores = np.array([score for *_, score in api.score(tmp_path / "m", file)])
    assert log_loss(np.arange(32) % 2, scores) < third


def test_a_byte_model_learns_from_the_lake(lake, quick, tmp_path):
    settings = quick | {"train.ratio": 1, "model.inter_attention": True}
    api.train(model="bigru", lake=lake, out=tmp_path, settings=settings)
    figures = api.evaluate(tmp_path, lake=lake, settings=settings)
    assert figures["average_precision"] > figures["baselines"]["always_yes"]["average_precision"] + 0.05


def test_a_start_that_knows_the_test_fold_is_pointed_out(lake, model_dir, quick, tmp_path, capfd):
    api.train(
        lake=lake, from_model=model_dir, out=tmp_path, settings=quick | {"train.fold": 2, "train.epochs": 1}
    )
    assert api.evaluate(tmp_path, lake=lake, settings=quick)["may_have_seen_test_concepts"]
    assert "may have seen some of the test concepts" in capfd.readouterr().err


def test_the_default_model_starts_from_a_file_of_word_vectors(quick, tmp_path):
    twins = [("kidney", "renal"), ("liver", "hepatic"), ("heart", "cardiac")]
    lines = [f"{word} {' '.join(map(str, np.eye(3)[at]))}" for at, own in enumerate(twins) for word in own]
    (tmp_path / "v.txt").write_text("\n".join(["6 3", *lines]))
    frozen = quick | {"vectors.path": tmp_path / "v.txt", "train.update_vectors": False}
    api.train(
        model="cnn-lstm", pairs=invented_pairs(tmp_path / "p.tsv", 40), out=tmp_path / "m", settings=frozen
    )
    encoder = load_model(Location.of(tmp_path / "m")).encoder()
    kidney, renal, liver = unit(encoder.word_vectors(pa.array(["kidney", "renal", "liver"])))
    assert kidney @ renal > kidney @ liver + 0.2


def test_a_file_with_one_label_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="two other pairs"):
        api.train(pairs=write_tsv(tmp_path / "p.tsv", *[("a", "b", 1)] * 5), out=tmp_path / "m")
