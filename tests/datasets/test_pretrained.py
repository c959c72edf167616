"""These download a small model from the hub."""

import numpy as np
import pytest

from atomlink import api
from atomlink.api._arguments import settings_of
from atomlink.config import ModelSettings
from atomlink.datasets import pretrained
from atomlink.model_store import load_encoder
from atomlink.storage import Location
from atomlink.text.names import Names
from releases import invented_pairs, write_tsv

pytestmark = pytest.mark.slow
MINI = {"model.pretrained": "sentence-transformers/all-MiniLM-L6-v2", "model.pooling": "mean"}


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_a_folder_gives_the_hub_models_states_whatever_the_padding(pooling, tmp_path):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = (kind.from_pretrained(MINI["model.pretrained"]) for kind in (AutoTokenizer, AutoModel))
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path)
    with torch.inference_mode():
        states = model(**tokenizer("gout", return_tensors="pt")).last_hidden_state[0].numpy()
    expected = states[0] if pooling == "cls" else states.mean(0)

    settings = ModelSettings(pretrained=str(tmp_path), pooling=pooling)
    _, found = pretrained.encode(["a far longer name, which pads the other", "gout"], settings)
    assert found == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)


def test_a_frozen_encoder_is_trained_stored_and_scored_like_any_model(tmp_path):
    pairs = invented_pairs(tmp_path / "p.tsv", 200)
    folder = api.train(model="pretrained", pairs=pairs, out=tmp_path / "m", settings=MINI)["path"]
    asked = (
        ("heart attack", "myocardial infarction"),
        ("heart attack", "skin rash"),
        ("hepatitis B", "hepatitis C"),
    )
    same, other, contradicted = (
        score for *_, score in api.score(folder, write_tsv(tmp_path / "s.tsv", *asked))
    )
    assert same > 10 * other
    assert contradicted <= 0.02
    assert api.evaluate(folder, pairs=pairs)["average_precision"] > 0.7


def test_a_frozen_encoder_is_evaluated_on_a_release(lake, quick, tmp_path):
    api.train(model="pretrained", lake=lake, out=tmp_path, settings=quick | MINI | {"train.epochs": 1})
    figures = api.evaluate(tmp_path, lake=lake, settings=quick)
    assert figures["average_precision"] > figures["baselines"]["always_yes"]["average_precision"] + 0.05
    assert figures["retrieval"]["accuracy_at_5"] > 0.3


def test_the_small_encoder_starts_with_what_the_pretrained_one_knows(tmp_path):
    pairs, cosines = invented_pairs(tmp_path / "p.tsv", 40), []
    for name, start in (("plain", {}), ("started", MINI)):
        frozen = start | {"train.update_vectors": False, "train.epochs": 1, "model.subword_rows": 4096}
        folder = api.train(model="cnn-lstm", pairs=pairs, out=tmp_path / name, settings=frozen)["path"]
        kidney, renal = load_encoder(Location.of(folder)).name_vectors(Names.of(["kidney", "renal"]))
        cosines.append(kidney @ renal)
    assert cosines[1] > cosines[0] + 0.15


@pytest.mark.parametrize(
    ("name", "message"), [("", "needs --set model.pretrained"), (".", "cannot be loaded")]
)
def test_no_model_or_a_folder_without_one_is_refused(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=message):
        api.train(
            model="pretrained",
            pairs=invented_pairs(tmp_path / "p.tsv", 20),
            settings={"model.pretrained": name},
        )


def test_a_model_pools_as_its_own_config_says_unless_told():
    for given, pooling in (({}, "mean"), ({"model.pooling": "cls"}, "cls")):
        settings = settings_of("default", {"model.pretrained": MINI["model.pretrained"]} | given)
        assert settings.model.pooling == pooling
