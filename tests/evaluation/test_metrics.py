import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from atomlink.evaluation.baselines import THRESHOLDS, Baselines, LabelledPairs, cosines
from atomlink.evaluation.metrics import Tally
from atomlink.evaluation.slices import Origins, slices
from atomlink.evaluation.synonym_tfidf import weighted_words

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=500)
SCORES = np.round(np.clip(RNG.normal(0.4 + 0.2 * LABELS, 0.2), 0, 1), 2)


def test_a_merged_tally_agrees_with_scikit_learn():
    found = (Tally.of(SCORES[:123], LABELS[:123]) + Tally.of(SCORES[123:], LABELS[123:])).metrics(0.5)
    said = SCORES >= 0.5
    assert [found[key] for key in ("tn", "fp", "fn", "tp")] == metrics.confusion_matrix(
        LABELS, said
    ).ravel().tolist()
    specificity = metrics.recall_score(LABELS, said, pos_label=0)
    expected = {
        "accuracy": metrics.accuracy_score(LABELS, said),
        "precision": metrics.precision_score(LABELS, said),
        "recall": metrics.recall_score(LABELS, said),
        "sensitivity": metrics.recall_score(LABELS, said),
        "f1": metrics.f1_score(LABELS, said),
        "specificity": specificity,
        "false_positive_rate": 1 - specificity,
        "average_precision": metrics.average_precision_score(LABELS, SCORES),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_no_threshold_beats_the_best():
    best = max(metrics.f1_score(LABELS, threshold <= SCORES) for threshold in np.unique(SCORES))
    assert metrics.f1_score(LABELS, Tally.of(SCORES, LABELS).best_threshold() <= SCORES) == best


def test_without_positives_there_is_no_average_precision():
    found = Tally.of(np.array([0.2]), np.array([0])).metrics(0.5)
    assert (found["average_precision"], found["f1"], found["specificity"]) == (None, 0, 1)


def test_the_context_baseline_weighs_each_word_of_a_source_concept_once():
    tokens = pa.array([["lung", "cancer"], ["lung"], ["lung", "cyst"], ["skin", "cancer"], [], ["cancer"]])
    words = weighted_words(tokens, np.array([0, 0, 1, 2, 3, 4]))
    lung, cancer, once = (1 + np.log(6 / (1 + holders)) for holders in (2, 3, 1))
    by_lung = lung**2 / np.hypot(lung, cancer) / np.hypot(lung, once)
    by_cancer = cancer**2 / np.hypot(lung, cancer) / np.hypot(cancer, once)
    assert cosines(words, np.zeros(4, int), np.arange(4)) == pytest.approx([1, by_lung, by_cancer, 0])


def test_baselines_and_slices_by_hand():
    names = pa.array(["Nail", "nail", "nails", "xyz"])
    pairs = LabelledPairs(
        np.array([0, 0, 0]), np.array([1, 2, 3]), np.array([0, 1, 0]), np.array([1, 0.6, 0.59])
    )
    scores = Baselines(names).scores(pairs)
    assert scores["equal_strings"].tolist() == [True, False, False]
    assert (np.round(scores["low_jaccard"], 6) >= THRESHOLDS["low_jaccard"]).tolist() == [False, False, True]
    same, plural, unrelated = scores["tuned_char_tfidf"]
    assert same == pytest.approx(1)
    assert same > plural > 0.4 > unrelated
    masks = slices(pairs, scores, Origins(np.array([0, 1, 0, 0]), np.array([0, 1, 0, 2])))
    assert {name: np.flatnonzero(mask).tolist() for name, mask in masks.items() if mask.any()} == {
        "all": [0, 1, 2],
        "cross_source": [0],
        "same_source_concept": [1],
        "homonyms": [0],
        "jaccard_0.3_to_0.6": [2],
        "jaccard_from_0.6": [0, 1],
    }
