import numpy as np
import pytest
import xgboost
from scipy.special import expit

from atomlink.errors import InputError
from atomlink.matching.features.columns import named
from atomlink.models.trees import Stage, Trees, shares

STAGE = Stage(lambda features: np.full(len(features), -7.5, np.float32), {"a": 0, "b": 0, "c": 0}, 130, 4)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    matrix = rng.integers(2, size=(5000, 3)).astype(np.float32)
    matrix[::7, 1] = np.nan
    truth = np.where(matrix[:, 0] == 1, 0.8, 0.2)
    return matrix, truth, Trees(STAGE).fit(named("abc", matrix), rng.random(5000) < truth, 0, monotone=False)


def test_trees_find_the_odds_where_the_prior_is_sure_and_wrong(fitted):
    matrix, truth, trees = fitted
    assert np.abs(expit(trees.logits(named("abc", matrix))) - truth).mean() < 0.05


def test_they_predict_what_xgboost_does(fitted):
    matrix, _, trees = fitted
    rows = xgboost.DMatrix(matrix, base_margin=np.full(len(matrix), -7.5), feature_names=list("abc"))
    expected = xgboost.Booster(model_file=bytearray(trees.grown)).predict(rows, output_margin=True)
    assert trees.logits(named("abc", matrix)) == pytest.approx(expected, abs=1e-4)


def test_stored_trees_read_features_by_name(fitted):
    matrix, _, trees = fitted
    later = Stage(STAGE.prior_logit, dict.fromkeys("xcba", 0), 130, 4)
    reordered = named("xcba", np.ones(len(matrix)), matrix[:, ::-1])
    assert (Trees.load(later, trees.export()).logits(reordered) == trees.logits(named("abc", matrix))).all()
    with pytest.raises(InputError, match="read a, which is unknown"):
        Trees.load(Stage(STAGE.prior_logit, dict.fromkeys("bc", 0), 130, 4), trees.export())


def test_lists_share_their_probability_with_none():
    probability, of_none = shares(np.array([0, 0, 2]), np.log([2, 1, 3]), 3)
    assert [*probability, *of_none] == pytest.approx([0.5, 0.25, 0.75, 0.25, 1, 0.25])
