import numpy as np
import pytest
from atomlink.matching.retrieval.token_index import TokenIndex
from hypothesis import given
from hypothesis import strategies as st

from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.rules import closure, insert_by_equal_names, insert_by_rules
from atomlink.text.names import Names, rarity


def catalog(*concepts):
    return Catalog.of_entries(
        [SourceConcept("S", str(at), str(at), "", list(names)) for at, names in enumerate(concepts)]
    )


@pytest.mark.parametrize(
    ("left", "right", "is_same"),
    [
        ("Cysts of the Breast", "breast cyst", True),
        ("Tumours, haemangioma type IIa", "hemangioma 2A tumor", True),
        ("First_Rib", "rib 1", True),
        ("nonmalignant β-cell", "non-malignant beta cell", True),
        ("1q2 deletion", "2q1 deletion", False),
        ("CD4+ cell", "CD4 cell", False),
        ("hepatitis A", "hepatitis", False),
    ],
)
def test_keys_ignore_form_and_keep_meaning(left, right, is_same):
    assert (len(set(Names.of([left, right]).keys)) == 1) == is_same


@given(st.lists(st.sets(st.sampled_from("bcdefghjklmn"), max_size=5), min_size=2, max_size=12))
def test_the_token_index_agrees_with_brute_force(sets):
    names, allowed = Names.of([" ".join(sorted(words)) for words in sets]), np.arange(len(sets)) > 0
    index = TokenIndex(names)
    _, scores = index.similar(names, index.restricted(allowed), 3)

    def weight(words):
        return sum(rarity(np.array(sum(word in other for other in sets)), len(sets)) for word in words)

    for ours, found in zip(sets, scores, strict=True):
        dice = [
            2 * weight(ours & theirs) / (weight(ours) + weight(theirs))
            for theirs in sets[1:]
            if ours & theirs
        ]
        assert found == pytest.approx(sorted([*dice, 0, 0, 0], reverse=True)[:3], abs=1e-5)


def test_the_rules_close_transitively_within_compatible_groups():
    concepts = catalog(["cold", "coryza"], ["Coryzas", "rhinitis"], ["rhinitis"], ["COLD"], ["?"], ["?"])
    unknown = closure([concepts], [np.full(8, NONE)])
    assert len(set(unknown[:4])) == 1
    assert len(set(unknown)) == 3
    grouped = closure([concepts], [np.array([0, 0, 0, 0, NONE, 1, 0, 0])])
    assert grouped[0] == grouped[2] != grouped[3]


def test_the_insertion_baselines():
    queries, targets = (
        catalog(["Gout", "podagra"], ["podagra"], ["cysts"], ["new"]),
        catalog(["cyst"], ["gout"]),
    )
    assert insert_by_equal_names(queries, targets).tolist() == [1, NONE, NONE, NONE]
    assert insert_by_rules(queries, targets, [np.full(5, NONE), np.full(2, NONE)]).tolist() == [1, 1, 0, NONE]
