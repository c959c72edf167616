import numpy as np
import pytest

from atomlink.text.meaning import contradictions
from atomlink.text.names import Names
from meanings import APART, OTHER_SPELLINGS, SAME_KEY

COMPATIBLE = [
    ("upper lobe", "superior lobe"),
    ("hemoglobin alpha chain", "hemoglobin A chain"),
    ("pain in knee", "knee pain"),
    ("CD4+ cell", "CD4 cell"),
    ("eye", "Eyes"),
    ("PAIN IN LEGS", "Pain in leg"),
    ("warfarin 5.0 mg", "warfarin 5 mg"),
    ("digoxin 0.250 mg", "digoxin 0.25 mg"),
    ("heparin 1,000 IU", "heparin 1000 IU"),
    ("Ca2+", "Ca++"),
    ("collagen X", "collagen type X"),
    ("Yellow No. 5", "Yellow 5"),
    ("olmesartan 20 mg / amlodipine 5 mg", "amlodipine 5 mg / olmesartan 20 mg"),
]


def judged(pair):
    """Whether the keys are equal, and whether the names contradict each other, in each order."""
    names = Names.of(pair)
    return names.keys[0] == names.keys[1], *contradictions(names, np.array([0, 1]), names, np.array([1, 0]))


@pytest.mark.parametrize("pair", APART)
def test_order_marks_and_opposites_keep_names_apart(pair):
    assert judged(pair) == (False, True, True)


def test_sides_belong_to_the_words_after_them():
    assert judged(("left hand and right foot", "right hand and left foot"))[1:] == (True, True)
    assert judged(("left hand and right foot", "right foot and left hand"))[1:] == (False, False)


@pytest.mark.parametrize("pair", SAME_KEY)
def test_form_alone_changes_no_key(pair):
    assert judged(pair) == (True, False, False)


@pytest.mark.parametrize("pair", COMPATIBLE + OTHER_SPELLINGS)
def test_other_differences_are_left_to_the_model(pair):
    assert judged(pair) == (False, False, False)
