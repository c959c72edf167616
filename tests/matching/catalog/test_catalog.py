import numpy as np

from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.features.context_features import Family
from atomlink.text.names import Names

RNG = np.random.default_rng(0)
NAMES = Names.of(RNG.choice(["gout", "GOUT", "croup", "acne", "palsy", "(*)"], 400).tolist())
EDGES = RNG.integers(60, size=(2, 90))
CATALOG = Catalog(NAMES, RNG.random(400) < 0.3, RNG.integers(NONE, 60, 400), 60, EDGES)


def test_members_are_each_keys_first_name_with_the_preferred_ones_first():
    for concept in range(CATALOG.size):
        first, own = {}, np.flatnonzero(CATALOG.concept_of == concept)
        for name in sorted(own, key=lambda at: not CATALOG.preferred[at]):
            first.setdefault(NAMES.keys[name], name)
        first.pop(0, None)
        assert CATALOG.members.row(concept).tolist() == list(first.values())


def test_fewer_edges_give_some_concepts_the_same_family():
    concepts = np.arange(0, 60, 7)
    around = CATALOG.around(concepts)
    assert around.edges.size < CATALOG.edges.size
    np.testing.assert_equal(Family.of(around, concepts), Family.of(CATALOG, concepts))
