"""What a catalog shows of swaps, edits and slips. Its names are synthetic."""

import numpy as np
import pyarrow as pa
import pytest

from atomlink.text.comparison import differences
from atomlink.text.differences import Explanation
from atomlink.text.usage import Usage

THINGS = ("cyst", "stone", "abscess", "failure", "injury")


def usage_of(*concepts):
    owners = np.array([at for at, names in enumerate(concepts) for _ in names], int)
    return Usage.learn(pa.array([name for names in concepts for name in names], pa.string()), owners)


def explanations(term, name, usage):
    return [difference.explanation for difference in differences(term, name, usage)]


def test_a_swap_is_harmless_once_several_concepts_show_it_and_none_is_parted_by_it():
    shown = [(f"renal {thing}", f"{thing} of the kidney") for thing in THINGS]
    pair = "renal tumor", "kidney tumor"
    assert explanations(*pair, usage_of(*shown)) == [Explanation.CATALOG]
    assert explanations(*pair, usage_of(*shown[:2])) == [None]
    assert explanations(*pair, usage_of(*shown, ["renal pain"], ["kidney pain"])) == [None]
    assert explanations(*pair, usage_of().taught(usage_of(*shown).swaps)) == [Explanation.EXAMPLES]


@pytest.mark.parametrize(
    ("one", "other"), [("left ", "right "), ("type 1 ", "type 2 "), ("old ", ""), ("no ", "a ")]
)
def test_a_catalog_that_merges_subtypes_explains_no_side_number_or_missing_word(one, other):
    usage = usage_of(*((one + thing, other + thing) for thing in THINGS))
    assert None in explanations(f"{one}pain", f"{other}pain", usage)


def test_an_edit_that_parts_concepts_is_no_slip():
    usual = [[f"zorbolane {thing}"] for thing in THINGS * 3]
    parted = [[root + ending] for root in ("blim", "vurt", "drok") for ending in ("ane", "ene")]
    assert explanations("zorbolene", "zorbolane", usage_of(*usual)) == [Explanation.SLIP]
    assert explanations("zorbolene", "zorbolane", usage_of(*usual, *parted)) == [None]
    assert explanations("zorbloane", "zorbolane", usage_of(*usual, *parted)) == [Explanation.SLIP]


def test_a_plural_that_names_a_class_is_not_harmless():
    parted = [[root + ending] for root in ("blim", "vurt", "drok") for ending in ("ine", "ines")]
    assert explanations("pyridines", "pyridine", usage_of()) == [Explanation.WRITING]
    assert explanations("pyridines", "pyridine", usage_of(*parted)) == [None]


@pytest.mark.parametrize(
    ("term", "name", "is_slip"),
    [
        ("astma", "asthma", True),
        ("diabetis mellitus", "diabetes mellitus", True),
        ("Pnuemonia, viral", "Viral Pneumonia", True),
        ("velcqotinib", "velcotinib", True),
        ("velcatinib", "velcotinib", False),  # It might be another drug.
        ("velmotinib", "velcotinib", False),
        ("methanol", "ethanol", False),
        ("aphagia", "aphasia", False),
        ("pdgfra", "pdgfrb", False),
        ("MRSX infection", "MRSA infection", False),
        ("acute CXPD", "acute copd", False),
        ("adiabetic coma", "diabetic coma", False),
        ("mcrocytic anemia", "macrocytic anemia", False),  # Each is as near to another word.
        ("uretheral stricture", "ureteral stricture", False),
        ("adbuction", "abduction", False),
    ],
)
def test_a_slip_makes_no_other_word_even_if_the_catalog_lacks_that(term, name, is_slip):
    assert (None not in explanations(term, name, usage_of([name]))) == is_slip
