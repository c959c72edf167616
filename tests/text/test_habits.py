import numpy as np
import pytest

from atomlink.text.habits import Habit, Source, without_habits
from atomlink.text.names import Names

DISEASES = [f"{a}{b}osis" for a in ("ba", "do", "fi", "gu") for b in "lmnrt"]


def learned(ours, theirs):
    """Our names' stems, and the habits found. Every name is a concept of its own."""
    names, habits = without_habits(*(Source(Names.of(side), np.arange(len(side))) for side in (ours, theirs)))
    return [" ".join(stems) for stems in names.stems().to_pylist()], names.keys, habits


@pytest.mark.parametrize(
    ("form", "habit"),
    [
        ("{} (disorder)", Habit(("disorder",), True)),
        ("{}, otherwise specified", Habit(("otherwise", "specified"), True)),
        ("zorp {}", Habit(("zorp",), False)),
    ],
)
def test_a_word_that_only_stands_in_the_way_is_ignored(form, habit):
    stems, keys, habits = learned([*map(form.format, DISEASES), "gout"], DISEASES[:12])
    assert (stems, habits) == ([*DISEASES, "gout"], [habit])
    assert keys.tolist() == Names.of([*DISEASES, "gout"]).keys.tolist()


def test_each_of_several_habits_is_found_and_a_name_known_as_it_is_stays():
    ours = [f"{name}{', unspecified' if at % 2 else ' (finding)'}" for at, name in enumerate(DISEASES)]
    stems, _, habits = learned([*ours, "incidental finding"], [*DISEASES, "incidental finding"])
    assert (stems, len(habits)) == ([*DISEASES, "incidental finding"], 2)


FAMILIAL = [f"familial {name}" for name in DISEASES]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (FAMILIAL + DISEASES, DISEASES),  # We tell concepts apart by it.
        (FAMILIAL[:12], DISEASES + FAMILIAL[12:]),  # They do.
        (FAMILIAL, FAMILIAL[:12] + DISEASES[12:]),  # They write it too.
        (FAMILIAL, ["gout"]),  # Nothing is gained.
        ([f"left {name}" for name in DISEASES], DISEASES),
    ],
)
def test_a_word_that_may_mean_something_stays(ours, theirs):
    stems, _, habits = learned(ours, theirs)
    assert (stems, habits) == (ours, [])
