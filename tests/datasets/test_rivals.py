import numpy as np

from atomlink.datasets import rivals
from atomlink.distributed.ranks import Ranks
from atomlink.numeric.arrays import unit
from atomlink.text.names import Names
from atomlink.training.rival_lists import RivalLists
from releases import untrained_encoder


def test_rivals_are_the_nearest_names_of_other_concepts_that_can_be_told_apart():
    names = Names.of(["renal cyst", "kidney cyst", "Cysts, renal", "renal cystic disease", "renal failure"])
    vectors, concept = untrained_encoder(names).name_vectors(names), np.array([0, 0, 1, 2, 3])
    found = rivals.nearest_rivals(vectors.__getitem__, concept, names.keys, np.arange(5) == 0, 3, Ranks())
    assert found.tolist() == [[3, 4, rivals.NO_RIVAL]]


def test_a_search_by_clusters_mostly_finds_the_very_nearest(monkeypatch):
    monkeypatch.setattr(rivals, "_CLUSTER_NAMES", 100)
    monkeypatch.setattr(rivals, "_LARGEST_CLUSTER", 200)
    monkeypatch.setattr(rivals, "_EXACT_UP_TO", 0)
    rng, rows = np.random.default_rng(0), np.arange(2000)
    vectors = unit((rng.normal(size=(200, 16))[rows % 200] + 0.2 * rng.normal(size=(2000, 16))).astype("f4"))
    found = rivals.nearest_rivals(vectors.__getitem__, rows, rows, rows >= 0, 1, Ranks())
    assert 0.6 < (found[:, 0] == (vectors @ vectors.T - np.eye(2000)).argmax(1)).mean() < 1


def test_listed_negatives_are_each_others_rivals():
    lists = RivalLists.of_pairs(np.array([[1, 4], [2, 1]]))
    assert lists.chosen(np.array([1, 1, 1, 4, 0, 99]), np.array([0, 1, 2, 1, 0, 0]), 0).tolist() == [
        4,
        2,
        4,
        1,
        -1,
        -1,
    ]
