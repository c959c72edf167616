import numpy as np

from atomlink import api
from atomlink.experiments.generic_set import generic_set
from atomlink.experiments.halves import stratified, string_disjoint
from atomlink.formats.tabular.pair_files import PairFile, Term
from atomlink.lake.schemas import ATOMS
from atomlink.text.tokens import plain
from releases import invented_pairs, release_in, rows


def test_a_tiny_grid(lake, quick, tmp_path):
    file = invented_pairs(tmp_path / "pairs_ma.tsv", 120)
    options = {
        "out": tmp_path / "out",
        "lake": lake,
        "training_pairs": 200,
        "settings": quick | {"train.epochs": 1},
    }
    results = api.experiments_fernandes(file, models=["matcher"], parts=["fine-tuning"], **options)
    baselines, cross_domain, plain_folds, _ = (cell["results"]["pairs_ma"] for cell in results["cells"])
    assert baselines["paper"]["levenshtein"]["recall"] == 1
    assert plain_folds["f1"] > cross_domain["f1"] + 0.3
    assert sum(plain_folds[key] for key in ("tp", "fp", "fn", "tn")) == 120
    assert "66.7 (66.3)" in results["markdown"]


def test_the_generic_set_is_balanced_right_and_free_of_test_strings(lake):
    concept = {row["text"]: row["cui"] for row in rows(lake, "small", "atoms")}
    excluded = {plain(name.upper()) for name in sorted(concept)[::3]}
    pairs = generic_set([release_in(lake).snapshot(ATOMS)], 601, excluded, 0)
    assert 601 >= len(pairs.labels) == 2 * sum(pairs.labels) > 300
    assert pairs.labels == [
        concept[a.text] == concept[b.text] for a, b in zip(pairs.left, pairs.right, strict=True)
    ]
    assert not excluded & {plain(term.text) for term in pairs.left + pairs.right}


def test_disjoint_folds_share_no_string_and_plain_ones_are_stratified():
    rng = np.random.default_rng(0)
    left, right = (
        [Term(form % number) for number in rng.integers(400, size=300)] for form in ("name %d", "Name-%d")
    )
    pairs = PairFile(left, right, [0, 0, 1] * 100)
    half = string_disjoint(pairs, 0)
    one, other = (
        {plain(side[row].text) for side in (left, right) for row in np.flatnonzero(half == at)}
        for at in (0, 1)
    )
    assert not one & other
    assert min((half == 0).sum(), (half == 1).sum()) > 100
    assert np.bincount(stratified(pairs, 0), pairs.labels).tolist() == [50, 50]
