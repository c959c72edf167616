import json
import statistics

import pytest

from atomlink import api


def test_a_tiny_grid_is_shared_between_jobs_and_resumes(own_lake, quick, tmp_path):
    grid = {"experiments": [1], "ratios": [1], "folds": [0, 1], "test_ratio": 3, "out": tmp_path / "grid"}
    options = grid | {"lake": own_lake, "config": "default", "settings": quick | {"train.epochs": 1}}
    assert api.experiments_yip(job=(2, 2), **options)["missing"] == ["experiment-1-ratio-1-fold-0"]
    (finished,) = (tmp_path / "grid" / "cells").iterdir()
    written = finished.stat().st_mtime_ns
    results = api.experiments_yip(**options)
    assert (results["missing"], finished.stat().st_mtime_ns) == ([], written)
    (row,), scores = results["means"], [cell["figures"]["f1"] for cell in results["cells"]]
    assert row["f1"] == pytest.approx({"mean": statistics.mean(scores), "sd": statistics.stdev(scores)})
    assert row["fp"] + row["tn"] == 3 * (row["tp"] + row["fn"])
    assert json.loads((tmp_path / "grid" / "yip.json").read_text())["means"] == results["means"]
    assert all(
        word in (tmp_path / "grid" / "yip.md").read_text()
        for word in (" ± ", "low_jaccard", "False negative")
    )


def test_an_unknown_experiment_is_refused(lake, tmp_path):
    with pytest.raises(api.InputError, match="--experiments is 7"):
        api.experiments_yip(out=tmp_path, experiments=[7], lake=lake)
