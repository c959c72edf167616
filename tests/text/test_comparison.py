"""What separates two names, and what explains it. The right results are model-labelled."""

import random
import re
from itertools import compress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.text import comparison
from atomlink.text.comparison import closest_names, differences
from atomlink.text.differences import Explanation, show_a_near_miss, show_opposites, unexplained
from atomlink.text.parsing import is_plain_word
from atomlink.text.small_differences import differ_only_in_first_letters_case
from atomlink.text.usage import Usage
from meanings import APART, LOOK_ALIKES, OTHER_SPELLINGS, SAME_KEY
from releases import mistyped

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
    ("type 2 diabetes", "diabetes type II"),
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
    ("seventh cranial nerve", "cranial nerve VII"),
    ("cancer of head and neck", "head and neck cancer"),
    ("cyst of liver and stone of kidney", "kidney stone and liver cyst"),
    ("CT with and without contrast", "CT without and with contrast"),
    ("nicotine 21 mg/24 hr", "nicotine 21 MG/DAY"),
    ("heparin 5 mg/0.5 mL", "heparin 5000 mcg/500 uL"),
    ("warfarin ½ mg", "warfarin 1/2 mg"),
    ("pre- and postnatal care", "pre and postnatal care"),
    ("asthma - severe", "severe asthma"),
    ("hdl-c", "HDL-C"),
    ("hepatitis b", "Hepatitis B"),
    ("IGA NEPHROPATHY", "IgA nephropathy"),
    ("CT head w/contrast", "CT head with contrast"),
    ("81 mg aspirin", "aspirin 81 MG"),
    ("stage IIIb lung cancer", "lung cancer stage 3B"),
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
    ("fifth metatarsal fracture", "metatarsal fracture type 5"),
    ("cyst of liver and stone of kidney", "cyst of kidney and stone of liver"),
    ("cyst of liver and stone of kidney", "kidney cyst and liver stone"),
    ("diabetes in mother, asthma in father", "diabetes in father asthma in mother"),
    ("Gleason 3 and 4", "Gleason 4 and 3"),
    ("ratio of albumin and creatinine", "ratio of creatinine and albumin"),
    ("5 mg amlodipine and olmesartan", "amlodipine and olmesartan 5 mg"),
    ("penile and urethral cancer", "penile urethral cancer"),
    ("bone and marrow infection", "bone marrow and infection"),
    ("metastasis in lung", "metastasis of lung"),
    ("cyst in lobe of lung", "cyst of lobe in lung"),
    ("HEREDITARY AT DEFICIENCY", "hereditary deficiency"),
    ("DEFICIENCY OF AT", "deficiency"),
    ("methotrexate 17.5 mg/week", "methotrexate 2.5 mg/day"),
    ("enoxaparin 30 mg/0.3 mL", "enoxaparin 80 mg/0.8 mL"),
    ("heparin 2.500 IU", "heparin 2.5 IU"),
    ("heparin 2.500 IU", "heparin 2500 IU"),
    ("digoxin.25 mg", "digoxin 25 mg"),
    ("digoxin.25 mg", "digoxin 0.25 mg"),
    ("node- breast cancer", "node breast cancer"),
    ("ER - PR +", "ER PR +"),
    ("exons 45-50", "exons 45 and 50"),
    ("C3-C7 fusion", "C3, C7 fusion"),
    ("anti-c", "anti-C"),
    ("CO POISONING", "Co poisoning"),
    ("SERUM EGFR", "serum eGFR"),
    ("AIDS CARE", "aid care"),
]
# These may well mean the same, so the right answer must not be put last.
MAYBE_THE_SAME = [
    ("migraine, no aura", "migraine without aura"),
    ("non-ruptured aneurysm", "unruptured aneurysm"),
    ("heparin 10 000 units", "heparin 10000 units"),
    ("heparin 12 500 units", "heparin 12,500 units"),
    ("warfarin 1/2 mg", "warfarin 0.5 mg"),
    ("warfarin 2½ mg", "warfarin 2.5 mg"),
    ("albuterol 2.5 mg/3 mL", "albuterol 0.83 MG/ML"),
    ("KCl 20 mEq", "KCl 20 mmol"),
    ("vitamin D3 1000 IU", "vitamin D3 25 mcg"),
    ("TSH 5 MIU/L", "TSH 5 mIU/L"),
    ("amoxicillin/clavulanate", "clavulanate/amoxicillin"),
    ("F-18 FDG", "18F FDG"),
    ("I-131", "131I"),
    ("CD4+ CD25+ T cell", "CD25+ CD4+ T cell"),
    ("CA 15-3", "CA 15.3"),
    ("collagen X", "collagen 10"),
    ("p-cresol", "4-cresol"),
    ("rthritis", "arthritis"),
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


@pytest.mark.parametrize("pair", [("retina vein", "retinal vein"), ("scapula region", "scapular region")])
def test_a_noun_for_its_adjective_is_unexplained_but_no_near_miss(pair):
    assert all(unexplained(found) and not show_a_near_miss(found) for found in both_ways(pair))


@pytest.mark.parametrize("pair", SAME_KEY + OTHER_SPELLINGS + HARMLESS)
def test_general_rules_explain_what_is_harmless(pair):
    assert unexplained(differences(*pair)) == unexplained(differences(*pair, USAGE)) == []


@pytest.mark.parametrize("pair", UNEXPLAINED_AND_NO_OPPOSITES)
def test_what_no_rule_knows_stays_unexplained(pair):
    found = differences(*pair, USAGE)
    assert unexplained(found)
    assert not show_opposites(found)


@pytest.mark.parametrize("pair", MAYBE_THE_SAME)
def test_what_may_be_the_same_is_neither_explained_nor_opposite(pair):
    for found in both_ways(pair):
        assert unexplained(found)
        assert not show_opposites(found)


@pytest.mark.parametrize(
    ("term", "name", "wording"),
    [
        ("levothyroxine 100 mcg", "levothyroxine 100 MG", ["dose differs: 100 mcg, 100 MG"]),
        ("glucose 5 mM", "glucose 5 mm", ["words differ: 5 mM, 5 mm"]),
        ("urine, 24 hour", "urine, 12 h", ["quantity differs: 24 hour, 12 h"]),
        ("iron 5 mg/g", "iron 5 mL/L", ["quantity may differ: 5 mg/g, 5 mL/L"]),
        ("vitamin D 25.000 IU", "vitamin D 25 IU", ["words differ: 25.000, 25"]),
        ("heparin 12 500 IU", "heparin 12 250 IU", ["dose differs: 500 IU, 250 IU"]),
        (
            "second degree block type 1",
            "first degree block type 2",
            ["number or symbol differs: second 1, first 2"],
        ),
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
    at_once = differ_only_in_first_letters_case(*(pa.chunked_array([own]) for own in (cased, names)))
    assert at_once.any()
    assert not any(unexplained(differences(*pair, USAGE)) for pair in compress(pairs, at_once))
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


@pytest.mark.parametrize("number", ["1" + ",000" * 1500, "1,000." + "5" * 5000], ids=["groups", "decimals"])
def test_a_number_of_any_length_can_be_compared(number):
    assert unexplained(differences(f"asthma {number} mg", "asthma 5 mg"))


def test_very_long_names_must_be_equal():
    name = " ".join(f"word{at}" for at in range(2000))
    assert not differences(name, name)
    assert unexplained(differences(name, " ".join(reversed(name.split()))))


def test_a_type_s_is_no_plural():
    assert unexplained(differences("Antigen S", "Antigens"))
    assert not unexplained(differences("Crohn s disease", "Crohns disease"))
