"""The policy, on tables of answers that no model made."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.decisions import decide, without_names
from atomlink.text.usage import Usage
from meanings import APART, LOOK_ALIKES

SURE = {"term": "asthma", "name": "Asthma", "confidence": 0.99}
CASES = [
    ({}, "accepted", 'same as "Asthma"'),
    ({"term": "astma"}, "accepted", 'read as "Asthma"'),
    ({"confidence": 0.97}, "review", 'unsure: close to "Asthma"'),
    ({"confidence": 0.5, "rival": "Wheeze"}, "review", 'ambiguous: also "Wheeze"'),
    ({"is_calibrated": False}, "review", "unsure, as the model is not calibrated"),
    ({"confidence": 0.9, "was_accepted": True}, "accepted", "same as"),
    ({"term": "?asthma", "was_accepted": True}, "review", 'doubt or denial: "?"'),
    ({"term": "iodine 100 mcg", "name": "iodine 100 MG"}, "review", "dose differs: 100 mcg, 100 MG"),
    ({"term": "wheezes", "names": ["Asthma", "Wheeze"]}, "accepted", 'same as "Wheeze"'),
    ({"term": "puffs", "terms": ["puffs", "ASTHMA"], "names": ["Asthma"]}, "accepted", 'same as "Asthma"'),
    ({"term": "CF", "name": "CF"}, "review", "ambiguous abbreviation"),
    ({"term": "annual check-up", "is_close": False}, "no_match", "no name is close"),
    ({"term": "severe asthma", "is_close": False}, "review", "broader, as only the term has: severe"),
    ({"term": "puffs", "name": "puffs", "basis": Basis.SAME_EXAMPLE}, "accepted", "same as an example"),
    ({"term": "?asthma", "basis": Basis.SIMILAR_EXAMPLE}, "review", "doubt or denial"),
    ({"basis": Basis.DESCENDANT}, "review", 'broader: "Asthma" has no code'),
    ({"basis": Basis.BARE_CODE}, "review", "unsure: it may be the code"),
    ({"basis": Basis.KNOWN_CODE}, "accepted", "the release has this code already"),
    (
        {"term": "lung cancer", "basis": Basis.KNOWN_CODE},
        "review",
        "the release has this code already, under",
    ),
    ({"term": "zebra fever", "basis": Basis.NEW}, "accepted", "no candidate is likely"),
    ({"term": "zebra fever", "basis": Basis.NEW, "confidence": 0.9}, "review", "no candidate is likely"),
    ({"basis": Basis.NEW}, "review", "no candidate is likely, although a concept has the name"),
    ({"name": "", "basis": Basis.NONE}, "no_match", "no name is close"),
    ({"objection": "another row has it"}, "review", "another row has it"),
    ({"term": "puffs", "verdict": "reviewed"}, "reviewed", "a reviewer decided this"),
]


def decided(*cases, precision=0.98):
    """Each case is what its row has other than a sure answer with the same name."""
    tables = [answer_table(**{key: [value] for key, value in (SURE | case).items()}) for case in cases]
    names = pa.concat_tables(tables)["name"].combine_chunks()
    return decide(pa.concat_tables(tables), precision, Usage.learn(names, np.arange(len(names)))).to_pylist()


@pytest.mark.parametrize(("case", "status", "wording"), CASES)
def test_each_answer_gets_its_status_and_reason(case, status, wording):
    (row,) = decided(case)
    assert (row["status"], row["wording"][: len(wording)]) == (status, wording)


def test_no_row_has_a_say_in_another():
    cases = [case for case, *_ in CASES]
    assert decided(*cases, *[{}] * 200)[: len(cases)] == [decided(case)[0] for case in cases]


def test_no_confidence_and_no_precision_lets_a_near_miss_through():
    cases = [{"term": term, "name": name, "confidence": 1} for term, name in APART + LOOK_ALIKES]
    assert {(row["status"], row["is_near_miss"]) for row in decided(*cases, precision=0.01)} == {
        ("review", True)
    }


def test_a_reason_can_be_shown_without_restricted_names():
    for row in decided(*(case | {"name": "Secret 5 mg", "rival": "Secret"} for case, *_ in CASES)):
        assert "Secret" not in without_names(row["wording"])
        assert "5 mg" not in without_names(row["wording"])


WORDS = st.sampled_from(["warfarin", "fracture", "albumin", "carcinoma", "Creatinine", "SHUNT", "zorbolane"])
NUMBERS = st.integers(1, 999).map(str) | st.sampled_from(["0.5", "2.5", "12.5", "0.25"])
SIDES = st.sampled_from(
    [("left", "right"), ("lt", "rt"), ("upper", "lower"), ("left", "bilateral"), ("left", "")]
)
DENIALS = st.sampled_from(
    ["no {}", "not {}", "non-{}", "non{}", "un{}", "without {}", "w/o {}", "{}?", "{} absent"]
)


def two(strategy):
    return st.lists(strategy, min_size=2, max_size=2, unique=True)


def in_form(forms, parts):
    return st.builds(lambda form, pair: [form.format(part) for part in pair], st.sampled_from(forms), parts)


CHANGES = {
    "number": in_form(["{} mg", "type {}", "{}%", "grade {}", "CD{}"], two(NUMBERS)),
    "unit": in_form(
        ["5 {}", "0.5{}", "20 {}/mL"], two(st.sampled_from(["mg", "mcg", "g", "ng", "mmol", "mEq", "IU"]))
    ),
    "sign": in_form(["CD4{}", "({})", "{}20"], two(st.sampled_from(["+", "-", "±", "<", ">"]))),
    "side": SIDES,
    "order": st.builds(
        lambda form, pair: (form.format(*pair), form.format(*pair[::-1])),
        st.sampled_from(
            ["{}/{}", "{}+{}", "{}-{}", "{}:{}", "{} to {}", "{} per {}", "{} due to {}", "{} in {}"]
        ),
        two(WORDS) | two(NUMBERS),
    ),
    "denial": st.builds(lambda form, word: (form.format(word), word), DENIALS, WORDS),
}


@pytest.mark.parametrize("change", CHANGES)
@given(data=st.data())
def test_a_changed_name_is_never_accepted_as_that_name(change, data):
    before, after = (" ".join(data.draw(st.lists(WORDS, max_size=2))) for _ in range(2))
    term, name = (
        f"{before} {part} {after}".strip() for part in data.draw(st.permutations(data.draw(CHANGES[change])))
    )
    term = data.draw(st.sampled_from([str, str.lower, str.upper]))(term)
    changed, same = decided(
        {"term": term, "name": name or "x"}, {"term": f"{name} pain", "name": f"{name} pain"}
    )
    assert (changed["status"], same["status"]) == ("review", "accepted")
