import numpy as np
import pytest

from atomlink.evaluation.clusters import cluster_metrics

CLUSTERS, CONCEPTS = np.array([0, 0, 0, 1, 2]), np.array([0, 0, 1, 1, 2])


def test_pairwise_and_b_cubed_by_hand():
    figures = cluster_metrics(CLUSTERS, CONCEPTS, np.ones(5, bool))
    assert [figures[f"pairwise_{part}"] for part in ("precision", "recall", "f1")] == pytest.approx(
        [1 / 3, 1 / 2, 0.4]
    )
    assert [figures["b_cubed_precision"], figures["b_cubed_recall"]] == pytest.approx(
        [(2 / 3 + 2 / 3 + 1 / 3 + 2) / 5, 4 / 5]
    )


def test_a_merge_with_an_untested_concept_still_counts():
    assert cluster_metrics(CLUSTERS, CONCEPTS, CONCEPTS == 0)["pairwise_precision"] == 0.5
