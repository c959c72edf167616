import numpy as np
import pytest
import xgboost

from atomlink.matching.linking.ranking_trees import RankingTrees


def test_the_arrays_predict_what_xgboost_does():
    features = np.random.default_rng(0).normal(size=(500, 6)).round(1).astype(np.float32)
    rows = xgboost.DMatrix(features, features[:, 0] * features[:, 1])
    booster = xgboost.train({"max_depth": 5, "base_score": 0, "min_child_weight": 20}, rows, 10)
    assert RankingTrees.of(booster).corrections(features) == pytest.approx(booster.predict(rows), abs=1e-5)
