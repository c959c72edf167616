import pytest

from atomlink.evaluation.string_measures import MEASURES


@pytest.mark.parametrize(
    ("measure", "left", "right", "expected"),
    [
        ("levenshtein", "kitten", "sitting", 1 - 5 / 13),  # two deletions and three insertions
        ("jaro_winkler", "martha", "marhta", 0.9611),  # Winkler's own examples
        ("jaro_winkler", "dwayne", "duane", 0.84),
        ("jaccard", "left lung lobe", "right lung", 1 / 4),
        ("cosine", "a a b", "a c", 2 / (5**0.5 * 2**0.5)),
        ("monge_elkan", "martha xx", "marhta", (0.9611 / 2 + 0.9611) / 2),
        # "stor" is common: 8/12, less (1/5 * 3/7) / (0.6 + 0.4 * 19/35), plus 0.4 * (1 - 8/12).
        ("i_sub", "store", "storage", 0.6951),
        ("i_sub", "Num_Pages", "num pages", 1),
        ("i_sub", "abc", "xyz", -1),
    ],
)
def test_published_and_hand_calculated_values(measure, left, right, expected):
    assert [MEASURES[measure](left, right), MEASURES[measure](right, left)] == pytest.approx(
        [expected] * 2, abs=1e-4
    )
