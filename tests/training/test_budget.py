import math

import pytest

from atomlink.config import TrainSettings
from atomlink.training.budget import Budget


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"epochs": 2}, (2000, math.inf)),
        ({"pairs": 5000}, (5000, math.inf)),
        ({"pairs": 5000, "epochs": 2}, (2000, math.inf)),
        ({"minutes": 2}, (math.inf, 120)),
        ({"minutes": 2, "pairs": 10}, (10, 120)),
    ],
)
def test_the_first_limit_counts_whatever_the_workers(chosen, expected):
    assert {Budget.of(TrainSettings(**chosen), 1000, workers) for workers in (1, 8)} == {expected}


def test_the_default_grows_with_the_release_and_the_workers_until_it_would_only_repeat_itself():
    def pairs(epoch, workers):
        return Budget.of(TrainSettings(), epoch, workers).pairs

    assert pairs(10**5, 1) < pairs(10**6, 1) < pairs(10**7, 1) == pairs(10**7, 8) / 8
    assert pairs(1000, 1) == pairs(1000, 8) <= 20_000


def test_a_budget_is_as_spent_as_its_nearest_limit():
    assert [Budget(100, 60).spent(*done) for done in ((10, 30), (75, 30), (0, 90))] == [0.5, 0.75, 1]
