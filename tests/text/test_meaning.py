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
    ("olmesartan 20 mg / amlodipine 5 mg", "amlodipine 5 mg / olmesartan 20 mg"),
]


def judged(pair):
    """Whether the keys are equal, and whether the names contradict each other, in each order."""
    names = Names.of(pair)
    return names.keys[0] == names.keys[1], *contradictions(names, np.array([0, 1]), names, np.array([1, 0]))


@pytest.mark.parametrize("pair", APART)
def test_order_marks_and_opposites_keep_names_apart(pair):
    assert judged(pair) == (False, True, True)


@pytest.mark.parametrize("pair", SAME_KEY)
def test_form_alone_changes_no_key(pair):
    assert judged(pair) == (True, False, False)


@pytest.mark.parametrize("pair", COMPATIBLE + OTHER_SPELLINGS)
def test_other_differences_are_left_to_the_model(pair):
    assert judged(pair) == (False, False, False)
