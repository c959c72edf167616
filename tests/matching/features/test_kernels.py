"""The re-ranker's features against hand calculations, rapidfuzz and NumPy."""

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.special import logit

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features import concept_features, context_features
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.text.names import Names
from releases import untrained_encoder

TAUGHT = Names.of(["renal cyst", "kidney cyst", "renal stone", "kidney stone", "liver stone"])
LEXICON = Lexicon.learn(TAUGHT, *np.array([[0, 2, 2], [1, 3, 4], [1, 1, 0], [0, 1, 1]]))
# With no weights, every word is as rare as any: 1.
WORDS = WordModel(untrained_encoder(TAUGHT), LEXICON, IdfWeights.of(Names.of(["once"])))


def features(left, right):
    catalog = Catalog.of_names([left, right])
    (row,) = concept_features.compare(WORDS, catalog, catalog, np.array([0]), np.array([1])).features
    return dict(zip(concept_features.FEATURES, row.tolist(), strict=True))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (
            "left renal artery 2",
            "renal arteritis",
            {
                "dice": 2 / 6,
                "shared_words": 1,
                "unshared_words": 4,
                "left_own_words": 3,
                "left_own_numbers": 1,
                "left_own_sides": 1,
                "left_own_negations": 0,
                "left_letters": 16,
                "right_own_rarity": 1,
                "closest_spelling": Levenshtein.normalized_similarity("artery", "arteritis"),
                "its_common_prefix": 5 / 6,
                "spelling_of_the_rest": Levenshtein.normalized_similarity("leftartery2", "arteritis"),
            },
        ),
        ("renal tumor", "kidney tumor", {"swap_seen_within": 2, "difference_log_odds": np.log(2.5 / 0.5)}),
        ("liver stone", "renal stone", {"pair_seen_apart": 1, "swap_seen_within": 0, "same_last_word": 1}),
        ("CKD stage", "chronic kidney disease stage", {"left_abbreviates": 1, "right_abbreviates": 0}),
    ],
)
def test_features_of_two_names(left, right, expected):
    found = features([left], [right])
    assert {name: found[f"best_{name}"] for name in expected} == pytest.approx(expected)


def test_features_of_two_concepts():
    found = features(["gouty joint", "podagra"], ["gouty toe 1", "Podagra"])
    a, b = WORDS.encoder.name_vectors(Names.of(["gouty joint", "gouty toe 1"]))
    expected = {
        "equal_keys_of_synonyms": 1,
        "equal_keys_of_both_preferred": 0,
        "longest_equal_name": 7,
        "best_dice_of_both_preferred": 2 / 5,
        "best_cosine_of_both_preferred": a @ b,
        "left_label_words": 1,
        "right_label_words": 2,
        "right_label_marks": 1,
        "best_equal_keys": 1,
        "preferred_equal_keys": 0,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_features_of_a_candidate_among_the_others():
    family = Catalog.of_names([["parent"], ["child"], ["sibling"]], [(1, 0), (2, 0)])
    query, concept = np.array([[0, 1, 1, 2], [0, 1, 2, 2]])
    shortlist = context_features.Shortlist.of(family, family, query, concept)
    logits = np.array([logit(0.9), np.log(3), 0, logit(0.8)])
    rows = context_features.context_features(shortlist, logits, logits)
    found = {name: rows[name].tolist() for name in context_features.FEATURES}

    assert found["share"] == pytest.approx([0.9, 3 / 5, 1 / 5, 0.8])
    assert found["parents_agree"] == pytest.approx([0, 0.9, 0.9, 0.9])
    assert found["children_agree"] == pytest.approx([1.6, 0, 0, 0])
    assert found["rival"] == pytest.approx([0, 0, 0.8, 1 / 5])
    assert (found["rank"], found["siblings_agree"]) == ([0, 0, 1, 0], [0, 1, 1, 1])
