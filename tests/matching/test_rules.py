import numpy as np

from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.rules import closure, insert_by_equal_names, insert_by_rules


def catalog(*concepts):
    return Catalog.of_entries(
        [SourceConcept("S", str(at), str(at), "", list(names)) for at, names in enumerate(concepts)]
    )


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
