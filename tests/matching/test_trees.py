import numpy as np
from scipy.special import expit

from atomlink.matching.trees import NAMES
from atomlink.models.trees import Trees


def test_trees_find_the_odds_where_the_prior_is_sure_and_wrong():
    rng = np.random.default_rng(0)
    # No pair shares a word, so the prior is -7.5, yet half are synonyms.
    features = np.zeros((10_000, len(NAMES.directions)), np.float32)
    features[:, -20:] = rng.integers(2, size=(len(features), 20))
    truth = np.where(features[:, -1] == 1, 0.8, 0.2)
    trees = Trees(NAMES).fit(features, rng.random(len(truth)) < truth, 0, monotone=False)
    assert np.abs(expit(trees.logits(features)) - truth).mean() < 0.1
