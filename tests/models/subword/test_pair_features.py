import numpy as np
import pytest

from atomlink.config import load_settings
from atomlink.datasets.subword_inputs import of_terms
from atomlink.formats.tabular.pair_files import Term
from atomlink.model_store import ModelCard
from atomlink.models.subword.pair_features import IS_SHARED, SAME_SOURCE, pair_features
from atomlink.models.subword.pair_head import PairHead
from releases import untrained_encoder


def term(text, *synonyms, source=""):
    return Term(text, (synonyms, ("cystic disease",), (), (), (), ()), source)


TERMS = [
    term("renal cyst", "kidney cyst", source="A"),
    term("nephrocyst", "Cysts, kidney", source="B"),
    term("kidney cyst", "sac in the kidney", source="A"),
    term("gout"),
    Term("?"),
]
ATOMS = of_terms(TERMS, ModelCard.plan(load_settings(overrides={"model.subword_rows": 256}), {}, None))
ENCODER = untrained_encoder(ATOMS.names)
LEFT, RIGHT = np.array([[0, 0, 0, 3], [1, 2, 3, 4]])


def test_to_swap_a_pair_only_swaps_its_sides():
    for one, other in zip(
        *(pair_features(ENCODER, ATOMS, *ends) for ends in ((LEFT, RIGHT), (RIGHT, LEFT))), strict=True
    ):
        np.testing.assert_allclose(one, other[::-1], atol=1e-6)


def test_shared_names_and_sources_are_seen_and_the_names_can_be_hidden():
    seen, hidden = (pair_features(ENCODER, ATOMS, LEFT, RIGHT, hides)[1][0] for hides in (False, True))
    assert seen[:, IS_SHARED].tolist() == [1, 1, 0, 0]
    assert not hidden[:, IS_SHARED].any()
    assert seen[:, SAME_SOURCE] == pytest.approx([0, 1, np.nan, np.nan], nan_ok=True)


def test_a_head_that_has_learned_nothing_is_the_shared_name_rule():
    assert (PairHead().scores(ENCODER, ATOMS, LEFT, RIGHT) > 0.5).tolist() == [True, True, False, False]
