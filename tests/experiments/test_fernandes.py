import numpy as np
import pytest

from atomlink import api
from atomlink.experiments import fernandes_tables
from atomlink.experiments.generic_set import generic_set
from atomlink.experiments.halves import stratified, string_disjoint
from atomlink.experiments.string_baselines import string_baselines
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
    untuned = invented_pairs(tmp_path / "few.tsv", 4, seed=1)
    results = api.experiments_fernandes(
        file, untuned, models=["matcher"], parts=["fine-tuning"], fine_tune_on=["pairs_ma"], **options
    )
    assert [cell["set"] for cell in results["cells"] if "set" in cell] == ["pairs_ma"] * 2
    baselines, cross_domain, plain_folds, _ = (cell["results"]["pairs_ma"] for cell in results["cells"])
    assert baselines["paper"]["levenshtein"]["recall"] == 1
    assert plain_folds["f1"] > cross_domain["f1"] + 0.3
    assert sum(plain_folds[key] for key in ("tp", "fp", "fn", "tn")) == 120
    assert "66.7 (66.3)" in results["markdown"]
    assert " / ".join(str(plain_folds[key]) for key in ("tp", "fp", "fn", "tn")) in results["markdown"]


def test_fine_tuning_on_a_set_that_was_not_given_is_refused(lake, tmp_path):
    file = invented_pairs(tmp_path / "ours.tsv", 8)
    with pytest.raises(api.InputError, match=r"--fine-tune-on is theirs\. Choose among ours"):
        api.experiments_fernandes(file, out=tmp_path / "out", lake=lake, fine_tune_on=["theirs"])


def pair_file(*rows):
    left, right, labels = zip(*rows, strict=True)
    return PairFile(list(map(Term, left)), list(map(Term, right)), list(labels))


def test_a_measure_is_tuned_on_the_generic_set_and_also_on_the_tests():
    generic = pair_file(("a b c", "a b c d", 1), ("a b", "a c", 0))
    test = pair_file(("a b", "a c", 1), ("a b", "c d", 0))
    ways = string_baselines(generic, {"test": test}, {})["test"]
    assert (ways["generic"]["jaccard"]["f1"], ways["tests"]["jaccard"]["f1"]) == (0, 1)
    assert ways["generic"]["always_yes"]["f1"] == pytest.approx(2 / 3)


def test_the_spread_is_that_of_the_folds_or_of_resampled_pairs():
    counts = {"tp": 400, "fp": 150, "fn": 100, "tn": 350}
    figures = counts | {"f1": 800 / 1050}
    cells = [
        {"part": "cross-domain", "model": "bigru", "pairs": 10, "results": {"set": figures}},
        {
            "part": "fine-tuning",
            "model": "bigru",
            "folds": "plain",
            "results": {"set": figures | {"f1_by_fold": [0.7, 0.8]}},
        },
    ]
    tables = fernandes_tables.tables({"cells": cells, "sets": {"set": {}}, "validation": {}})
    tp, fp, fn, _ = np.random.default_rng(0).multinomial(1000, np.array([*counts.values()]) / 1000, 20_000).T
    assert f"76.2 ± {np.std(200 * tp / (2 * tp + fp + fn)):.1f}" in tables["cross-domain"]
    assert "76.2 ± 7.1" in tables["plain"]


def test_the_generic_set_is_balanced_right_and_free_of_test_strings(lake):
    concept = {row["text"]: row["cui"] for row in rows(lake, "small", "atoms")}
    excluded = {plain(name.upper()) for name in sorted(concept)[::3]}
    pairs = generic_set([release_in(lake).snapshot(ATOMS)], 601, excluded, 0)
    assert 601 >= len(pairs.labels) == 2 * sum(pairs.labels) > 300
    assert len({frozenset(pair) for pair in zip(pairs.left, pairs.right, strict=True)}) == len(pairs.labels)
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
