import numpy as np
import pytest

from atomlink.evaluation.rules import ANY_GROUP, RULES, Rules
from atomlink.text.names import Names

# Each atom's name, source concept and semantic group. The first two source concepts are of one source.
ATOMS = [
    ("Renal cyst", 0, 0),
    ("Kidney cyst", 0, 0),
    ("Cysts, renal", 1, 0),
    ("Nephrocyst", 1, 0),
    ("Nephrocyst", 2, ANY_GROUP),
    ("Sac in the kidney", 2, ANY_GROUP),
    ("Kidney cyst", 3, 1),
    ("?", 4, 0),
    ("!", 5, 0),
]


@pytest.mark.parametrize(
    ("left", "right", "saying_yes"),
    [
        (0, 1, "shared_name shared_name_across_sources uva_source_concept uva_either uva_closure"),
        (0, 2, "shared_name uva_name_and_group uva_either uva_closure"),
        (3, 4, "shared_name shared_name_across_sources uva_name_and_group uva_either uva_closure"),
        (1, 3, "shared_name uva_closure"),
        (1, 5, "uva_closure"),
        (1, 6, "shared_name shared_name_across_sources"),
        (7, 8, ""),
    ],
)
def test_each_rule_joins_what_it_says(left, right, saying_yes):
    texts, *numbers = zip(*ATOMS, strict=True)
    scores = Rules.of(Names.of(texts), np.maximum(numbers[0], 1), *map(np.array, numbers)).scores(
        np.array([left]), np.array([right])
    )
    assert [rule for rule in RULES if scores[rule][0]] == saying_yes.split()
