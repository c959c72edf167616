import numpy as np
import pytest

from atomlink.evaluation import retrieval


@pytest.mark.parametrize("ranks", [1, 3])
def test_accuracies_agree_with_brute_force_on_any_number_of_ranks(ranks, monkeypatch):
    monkeypatch.setattr(retrieval, "_NAMES_AT_ONCE", 250)
    rng = np.random.default_rng(0)
    unit = rng.integers(400, size=900)
    concept = unit // 2
    vectors = rng.normal(size=(200, 8))[concept] + 0.7 * rng.normal(size=(900, 8))
    task = retrieval.Retrieval.of(concept, unit, np.flatnonzero(concept < 40), 2000, 0)
    shares = [task.nearest(vectors.__getitem__, rank, ranks) for rank in range(ranks)]

    places = []
    for query in task.queries:
        ranked = [atom for atom in np.argsort(-vectors @ vectors[query]) if unit[atom] != unit[query]]
        places.append(list(dict.fromkeys(concept[ranked])).index(concept[query]))
    expected = {f"accuracy_at_{cut}": np.mean(np.array(places) < cut) for cut in (1, 5)}
    assert task.accuracies(shares) == pytest.approx(expected)
    assert 0 < expected["accuracy_at_1"] < expected["accuracy_at_5"] < 1
