import shutil

from atomlink import api
from releases import rows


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
