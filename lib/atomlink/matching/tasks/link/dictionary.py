"""A dictionary: all that `link` knows of a release or of some vocabulary files, before any term comes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from atomlink.errors import InputError
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.codes import ConceptCodes
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.matching.index.index import Index, unspaced
from atomlink.matching.tasks.link.readings import long_forms_in
from atomlink.numeric.arrays import Array, run_offsets
from atomlink.text.spelling import spelling_hashes
from atomlink.text.usage import Usage

_SHORTEST_UNIQUE = 9  # letters. Shorter terms may be abbreviations, or near many names.
_MOST_SPELT_ALIKE = 24


@dataclass(frozen=True)
class Dictionary:
    catalog: Catalog
    codes: ConceptCodes
    usage: Usage
    abbreviations: pa.Array
    long_forms: pa.Array
    is_unique: Array  # for each name, whether no other concept has its key

    @classmethod
    def of(cls, atoms: ReleaseView) -> "Dictionary":
        catalog = atoms.concepts()
        if not catalog.names.keys.any():
            raise InputError("No name of this release has a letter or a digit, so nothing can be linked.")
        catalog = replace(catalog, edges=catalog.edges.astype(np.int32))
        usage, long_forms = Usage.learn(catalog.names.texts, catalog.concept_of), long_forms_in(catalog)
        pa.default_memory_pool().release_unused()
        codes = ConceptCodes.of(atoms, catalog)
        # These are stored with it, and so cost a later call nothing.
        _ = catalog.members, catalog.atoms, catalog.parents, catalog.label_rows
        return cls(
            catalog,
            codes,
            usage,
            pa.array(long_forms, pa.string()),
            pa.array(long_forms.values(), pa.string()),
            _are_unique(catalog),
        )

    @cached_property
    def long_form_of(self) -> dict[str, str]:
        return dict(zip(self.abbreviations.to_pylist(), self.long_forms.to_pylist(), strict=True))

    def unique_names(self, terms: pa.Array, index: Index) -> tuple[Array, Array]:
        """The terms that are spelt as one concept's name, or one edit from it alone, and so need no ranking.

        With each comes that name. Whether an edit is a slip is for `decide` to say.
        """
        letters = unspaced(terms)
        equal = index.by_spelling.known.find(spelling_hashes(*letters), _MOST_SPELT_ALIKE)
        is_long = letters.lengths >= _SHORTEST_UNIQUE
        misspelt = np.flatnonzero((equal.lengths == 0) & is_long)
        row, near, _ = index.by_spelling.near(letters.take(misspelt))
        term, name = np.append(equal.owners, misspelt[row]), np.append(equal.values, near)
        concept_of, chosen = self.catalog.concept_of, np.full(len(terms), NONE)
        chosen[term] = name
        chosen[term[(concept_of[name] != concept_of[chosen[term]]) | ~self.is_unique[name]]] = NONE
        found = np.flatnonzero(is_long & (chosen != NONE))
        names = self.catalog.written_most_like(terms.take(found), chosen[found])
        return found, names


def _are_unique(catalog: Catalog) -> Array:
    order = catalog.names.key_order
    runs, concepts = run_offsets(catalog.names.keys[order]), catalog.concept_of[order]
    has_one = np.minimum.reduceat(concepts, runs[:-1]) == np.maximum.reduceat(concepts, runs[:-1])
    is_unique = np.empty(len(order), bool)
    is_unique[order] = np.repeat(has_one, np.diff(runs))
    return is_unique & (catalog.names.keys != 0)
