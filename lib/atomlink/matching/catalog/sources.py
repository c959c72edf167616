"""A release's names in their two groupings: by their sources' own concepts, and by CUIs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.numeric.arrays import Array


@dataclass(frozen=True)
class Sources:
    units: Catalog  # the source concepts, with their sources' hierarchies. No CUI goes into this.
    # For each name:
    source: Array
    concept: Array

    @cached_property
    def source_of_unit(self) -> Array:
        return self.source[self.units.label_rows]

    @cached_property
    def concept_of_unit(self) -> Array:
        """That of its preferred name."""
        return self.concept[self.units.label_rows]

    @cached_property
    def is_split(self) -> Array:
        """For each unit, whether the editors have put its names into several concepts."""
        strays = self.concept != self.concept_of_unit[self.units.concept_of]
        return np.bincount(self.units.concept_of[strays], minlength=self.units.size) > 0

    def concepts(self, without_source: int = NONE) -> Catalog:
        """The CUIs, with every source's edges between them."""
        of_unit = np.where(self.source_of_unit == without_source, NONE, self.concept_of_unit)
        grouped = self.units.regrouped(of_unit, int(self.concept.max()) + 1)
        of_name = np.where(self.source == without_source, NONE, self.concept)
        return Catalog(self.units.names, grouped.preferred, of_name, grouped.size, grouped.edges)

    def take(self, rows: Array) -> tuple["Sources", Array, Array]:
        """Some names, in their order. And the old numbers of their units, and of their concepts."""
        units, unit_of = np.unique(self.units.concept_of[rows], return_inverse=True)
        concepts, concept_of = np.unique(self.concept[rows], return_inverse=True)
        number = np.full(self.units.size, NONE)
        number[units] = np.arange(len(units))
        edges = number[self.units.edges]
        names, preferred = self.units.names.take(rows), self.units.preferred[rows]
        catalog = Catalog(names, preferred, unit_of, len(units), edges[:, (edges != NONE).all(0)])
        return Sources(catalog, self.source[rows], concept_of), units, concepts
