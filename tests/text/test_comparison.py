"""What separates two names, and what explains it. The right results are model-labelled."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.matching.linking.synthetic_terms import mistyped
from atomlink.text import comparison
from atomlink.text.comparison import closest_names, differences
from atomlink.text.differences import Explanation, show_a_near_miss, show_opposites, unexplained
from atomlink.text.parsing import is_plain_word
from atomlink.text.usage import Usage
from meanings import APART, LOOK_ALIKES, OTHER_SPELLINGS, SAME_KEY

ALL = APART + LOOK_ALIKES + SAME_KEY + OTHER_SPELLINGS
USAGE = Usage.learn(pa.array([name for _, name in ALL]), np.arange(len(ALL)))
HARMLESS = [
    ("PAIN IN LEGS", "Pain in leg"),
    ("pain in knee", "knee pain"),
    ("ASTHMA", "asthma"),
    ("copd", "COPD"),
    ("g6pd deficiency", "G6PD Deficiency"),
    ("NSAIDs", "NSAID"),
    ("diabetes type II", "Type 2 Diabetes"),
    ("warfarin 5.0 mg", "warfarin 5 MG"),
    ("haloperidol 0,5 mg", "haloperidol 0.5 mg"),
    ("haloperidol 0·5 mg", "haloperidol 500 µg"),
    ("heparin 1,000 IU", "heparin 1000 UNT"),
    ("glucose 5 mM", "glucose 5 mmol/L"),
    ("Ca2+", "Ca++"),
    ("Ca²⁺", "Ca2+"),
    ("collagen X", "collagen type X"),
    ("left hand and right foot", "right foot and left hand"),
    ("Asthma (disorder)", "Asthma"),
    ("aspirin", "Aspirin (substance)"),
    ("diabetes mellitus (DM)", "Diabetes Mellitus"),
    ("\u201casthma\u201d.\u200b", "asthma"),
    ("Crohns disease", "Crohn\u2019s disease"),
    ("partial or complete block", "complete or partial block"),
    ("head aches", "headache"),
]
UNEXPLAINED_AND_NO_OPPOSITES = [
    ("upper lobe", "superior lobe"),
    ("hemoglobin alpha chain", "hemoglobin A chain"),
    ("CD4+ cell", "CD4 cell"),
    ("syndrome V", "syndrome 5"),
    ("benign deep tumor", "deep benign tumor"),
    ("Yellow No. 5", "Yellow 5"),
    ("P. acnes", "C. acnes"),
    ("Guillain-Barre syndrome", "Barre-Guillain syndrome"),
    ("olmesartan 20 mg / amlodipine 5 mg", "amlodipine 5 mg / olmesartan 20 mg"),
    ("Diabetes (DI)", "diabetes"),
    ("hepatitis B (product)", "hepatitis B"),
    ("hepatitis B (product)", "Hepatitis B (disorder)"),
    ("history of gout", "gout"),
    ("on warfarin", "warfarin"),
    ("a typical seizure", "atypical seizure"),
    ("acute on chronic pain", "acute and chronic pain"),
    ("kinase of inhibitor", "inhibitor of kinase"),
    ("receptor kinase", "kinase receptor"),
    ("interleukin 2 receptor", "interleukin receptor 2"),
    ("loss of 2 fingers", "loss of second finger"),
    ("asthma -", "asthma"),
    ("a\u0336s\u0336thma", "asthma"),
    ("RT dermatitis", "right dermatitis"),
    ("---", "..."),
]


def both_ways(pair):
    return differences(*pair, USAGE), differences(*pair[::-1], USAGE)


@pytest.mark.parametrize("pair", APART)
def test_order_marks_doses_and_opposites_keep_names_apart(pair):
    assert all(map(show_opposites, both_ways(pair)))
    assert show_opposites(differences(*pair))


@pytest.mark.parametrize("pair", LOOK_ALIKES)
def test_a_look_alike_is_a_near_miss_and_no_opposite(pair):
    found = differences(*pair, USAGE)
    assert show_a_near_miss(found)
    assert not show_opposites(found)


@pytest.mark.parametrize("pair", SAME_KEY + OTHER_SPELLINGS + HARMLESS)
def test_general_rules_explain_what_is_harmless(pair):
    assert unexplained(differences(*pair)) == unexplained(differences(*pair, USAGE)) == []


@pytest.mark.parametrize("pair", UNEXPLAINED_AND_NO_OPPOSITES)
def test_what_no_rule_knows_stays_unexplained(pair):
    found = differences(*pair, USAGE)
    assert unexplained(found)
    assert not show_opposites(found)


@pytest.mark.parametrize(
    ("term", "name", "wording"),
    [
        ("levothyroxine 100 mcg", "levothyroxine 100 MG", ["dose differs: 100 mcg, 100 MG"]),
        ("glucose 5 mM", "glucose 5 mm", ["words differ: 5 mM, 5 mm"]),
        ("urine, 24 hour", "urine, 12 h", ["quantity differs: 24 hour, 12 h"]),
        ("iron 5 mg/g", "iron 5 mL/L", ["quantity differs: 5 mg/g, 5 mL/L"]),
        ("vitamin D 25.000 IU", "vitamin D 25 IU", ["number or symbol differs: 25.000, 25"]),
        ("10² cells", "102 cells", ["number or symbol differs: 10^2, 102"]),
        ("Gleason 4+3", "Gleason 3+4", ["order is reversed: 4+3, 3+4"]),
        ("?left gout", "gout", ['doubt or denial: "?"', "broader, as only the term has: left"]),
        (
            "unstable angina",
            "stable angina pectoris",
            ["opposites: unstable, stable", "narrower, as only the name has: pectoris"],
        ),
        ("S. aureus", "Staphylococcus aureus", ["ambiguous abbreviation: S, Staphylococcus"]),
    ],
)
def test_each_difference_is_named(term, name, wording):
    assert list(map(str, unexplained(differences(term, name)))) == wording


def test_codes_are_judged_by_their_closest_two_names():
    terms, names = ["wheezing illness", "Asthma, Bronchial"], ["asthma", "bronchial asthma", "airway disease"]
    term, name, found = closest_names((terms[0], names[0]), terms, names, None)
    assert (term, name, unexplained(found)) == (terms[1], names[1], [])


def test_the_quick_look_agrees_with_parsing(monkeypatch):
    rng = random.Random(0)
    names = [name for _, name in ALL + HARMLESS] * 20
    terms = [mistyped(name, rng) if rng.random() < 0.7 else name for name in names]
    cased = [rng.choice([str, str.lower, str.upper, str.title])(term) for term in terms]
    pairs = list(zip(cased, names, strict=True))
    quick = [comparison.case_or_one_edit(*pair, USAGE) for pair in pairs]
    monkeypatch.setattr(comparison, "case_or_one_edit", lambda *_: None)
    answered = [(pair, found) for pair, found in zip(pairs, quick, strict=True) if found]
    assert len(answered) > len(pairs) / 3
    for pair, found in answered:
        parsed = unexplained(differences.__wrapped__(*pair, USAGE))
        # Parsing drops tags and reads some words as signs or numbers, so it misses slips in those.
        if found.explanation != Explanation.SLIP or (
            is_plain_word(found.in_name) and not re.search(r"\(|caused", pair[1])
        ):
            assert bool(parsed) == (found.explanation is None), pair


@given(st.text(max_size=30), st.text("aAsS1205.,/%+-()' mgé", max_size=20))
def test_any_texts_can_be_compared(one, other):
    for term, name in ((one, other), (other, other[::-1]), (other, other + one)):
        assert all(str(difference) for difference in differences(term, name, USAGE))


def test_very_long_names_must_be_equal():
    name = " ".join(f"word{at}" for at in range(2000))
    assert not differences(name, name)
    assert unexplained(differences(name, " ".join(reversed(name.split()))))
