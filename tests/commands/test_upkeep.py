import shutil

import pytest

from atomlink import api
from atomlink.errors import InputError
from releases import atom, rows, write_release


def test_clean_frees_only_what_no_model_points_to(own_lake, quick, tmp_path):
    def states():
        release = api.releases(lake=own_lake)["releases"]["small"]
        return {model["model"]: model["state"] for model in release["models"]}

    api.clean(lake=own_lake)  # Spark leaves an uncommitted file for an empty table.
    settings = quick | {"train.epochs": 1}
    api.train(model="lstm", out=tmp_path / "outside", lake=own_lake, settings=settings)
    figures = api.evaluate(tmp_path / "outside", lake=own_lake, settings=settings)
    assert states()["lstm"] == states()["cnn-lstm"] == "current"
    for folder in ("models", "results"):
        shutil.rmtree(own_lake / "small" / folder)
    for note in (own_lake / "small/pins").iterdir():
        if str(tmp_path) not in note.read_text():  # Other tests' models, trained on the shared lake.
            note.unlink()
    api.pairs(lake=own_lake, settings={"pairs.ratio": 1})
    assert states() == {"lstm": "stale"}
    assert api.clean(lake=own_lake)["releases"]["small"]["files"] == 0
    assert api.evaluate(tmp_path / "outside", lake=own_lake, settings=settings) == figures

    current, moved = rows(own_lake, "small", "pairs"), shutil.move(tmp_path / "outside", tmp_path / "moved")
    assert api.clean(lake=own_lake, keep=moved)["releases"]["small"]["files"] == 0
    planned, before = api.clean(lake=own_lake, dry_run=True)["releases"], set(own_lake.rglob("*.parquet"))
    assert api.clean(lake=own_lake)["releases"] == planned
    assert len(before - set(own_lake.rglob("*.parquet"))) == planned["small"]["files"] > 0
    assert rows(own_lake, "small", "pairs") == current
    assert api.pairs(lake=own_lake, settings={"pairs.ratio": 1})["skipped"]


def test_a_replaced_model_is_kept_until_clean(own_lake, quick):
    folder, pairs = own_lake / "small/models/cnn-lstm", [("organ1 illness1", "viscus1 malady1")]
    before = api.score(folder, pairs)
    api.train(lake=own_lake, settings=quick | {"train.epochs": 1, "model.dimensions": 8})
    assert api.score(folder, pairs) != before
    api.restore(folder, lake=own_lake)
    assert api.score(folder, pairs) == before
    assert f"1 replaced model(s) in {folder}" in api.clean(lake=own_lake)["releases"]["small"]["loses"]
    assert api.score(folder, pairs) == before
    with pytest.raises(InputError, match="keeps no model"):
        api.restore(folder, lake=own_lake)


def test_replaced_atoms_can_be_put_back_and_clean_spares_other_files(spark, tmp_path):
    lake = tmp_path / "lake"
    for name in ("first", "second"):
        api.ingest(write_release(tmp_path / name, [atom("A1", "C1", name)]), lake=lake, release="ours")
    api.restore(lake=lake)
    assert [row["text"] for row in rows(lake, "ours", "atoms")] == ["first"]
    (own := lake / "ours/atoms/labelled/mine.csv").parent.mkdir()
    own.write_text("a,b\n")
    assert "1 atoms" in api.clean(lake=lake)["releases"]["ours"]["loses"][0]
    assert (own.exists(), [row["text"] for row in rows(lake, "ours", "atoms")]) == (True, ["first"])
    with pytest.raises(InputError, match="keeps no atoms"):
        api.restore(lake=lake)
