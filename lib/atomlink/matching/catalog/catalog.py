"""Names grouped into concepts, with a hierarchy: what is matched, and what it is matched against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from rapidfuzz import process
from rapidfuzz.distance import Indel

from atomlink.console import say
from atomlink.formats.ontology.source_concepts import SourceConcept, parent_places
from atomlink.formats.tabular.pair_files import CONTEXT_COLUMNS, Term
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.text.habits import Habit, Source, without_habits
from atomlink.text.names import Names

NONE = -1
_MAX_NAMES = 32


@dataclass(frozen=True)
class Catalog:
    names: Names
    preferred: Array  # for each name
    concept_of: Array  # for each name; NONE leaves it out
    size: int
    edges: Array  # [2, edge]: child and parent
    is_added: Array | None = None  # for each name, whether `apply` brought its source into the release

    @classmethod
    def of_names(cls, names: Sequence[Sequence[str]], edges: Sequence[tuple[int, int]] = ()) -> "Catalog":
        """A concept for each list of names, whose first is the preferred one."""
        concept_of = np.repeat(np.arange(len(names)), list(map(len, names)))
        flat = Names.of([name for own in names for name in own])
        preferred = np.diff(concept_of, prepend=NONE) != 0
        return cls(flat, preferred, concept_of, len(names), np.array(edges, int).reshape(-1, 2).T)

    @classmethod
    def of_entries(cls, entries: Sequence[SourceConcept]) -> "Catalog":
        edges = [(child, parent) for child, parent in parent_places(entries) if parent is not None]
        return cls.of_names([entry.names for entry in entries], edges)

    @classmethod
    def of_terms(cls, terms: Sequence[Term]) -> "Catalog":
        return cls.of_names([(term.text, *term.context[CONTEXT_COLUMNS.index("synonyms")]) for term in terms])

    def regrouped(self, group_of: Array, size: int) -> "Catalog":
        """Each concept becomes part of a group, or with NONE is left out, its edges too."""
        group_of = np.append(group_of, NONE)
        edges = group_of[self.edges]
        return Catalog(
            self.names, self.preferred, group_of[self.concept_of], size, edges[:, (edges != NONE).all(0)]
        )

    def only(self, concepts: Array) -> "Catalog":
        """Just the concepts of a mask, under their old numbers."""
        return self.regrouped(np.where(concepts, np.arange(self.size), NONE), self.size)

    def around(self, concepts: Array) -> "Catalog":
        """With just the edges that lead to these concepts' parents, grandparents and children."""
        (child, parent), is_near = self.edges, np.zeros(self.size, bool)
        is_near[concepts] = True
        leads_down = is_near[parent]
        is_near[parent[is_near[child]]] = True
        return replace(self, edges=self.edges[:, is_near[child] | leads_down])

    def without_habits(self, other: "Catalog", stage: str, known: Sequence[Habit] = ()) -> "Catalog":
        """Those that show against another catalog's names."""
        names, habits = without_habits(
            Source(self.names, self.concept_of), Source(other.names, other.concept_of), known
        )
        if habits:
            say(
                f"{stage}: many names match only without {' or '.join(map(str, habits))}, so that is "
                "ignored. To keep it, add --set matcher.habits=false."
            )
        return replace(self, names=names)

    def without(self, names: Array) -> "Catalog":
        return replace(self, concept_of=np.where(names, NONE, self.concept_of))

    @cached_property
    def distinct(self) -> Ragged:
        """Each concept's names with distinct keys, the preferred ones first."""
        return self.names.distinct_by(self.concept_of, self.preferred, self.size)

    @cached_property
    def members(self) -> Ragged:
        """The first of those, which are few enough to compare with each other."""
        return self.distinct.head(_MAX_NAMES)

    @cached_property
    def parents(self) -> Ragged:
        distinct = np.unique(self.edges[0].astype(np.int64) * self.size + self.edges[1])
        child, parent = np.divmod(distinct, max(self.size, 1))
        return Ragged.grouping(child[child != parent], parent[child != parent], self.size)

    @cached_property
    def children(self) -> Ragged:
        return Ragged.grouping(self.parents.values, self.parents.owners, self.size)

    @cached_property
    def label_rows(self) -> Array:
        """The name that stands for each concept. An added source does not rename a concept that it joins."""
        rows = np.flatnonzero(self.concept_of != NONE)
        labels = np.zeros(self.size, int)
        for eligible in [rows] if self.is_added is None else [rows, rows[~self.is_added[rows]]]:
            for chosen in (eligible, eligible[self.preferred[eligible]]):
                concepts, first = np.unique(self.concept_of[chosen], return_index=True)
                labels[concepts] = chosen[first]
        return labels

    @cached_property
    def atoms(self) -> Ragged:
        """All names of each concept, also those that repeat a key."""
        rows = np.flatnonzero(self.concept_of != NONE).astype(np.int32)
        return Ragged.grouping(self.concept_of[rows], rows, self.size)

    def written(self, concepts: Array) -> pa.ListArray:
        """All names of each of these concepts, as they were written. NONE has none."""
        names = self.atoms.take_or_none(concepts)
        return pa.ListArray.from_arrays(names.offsets.astype(np.int32), self.names.texts.take(names.values))

    def twins(self, names: Array) -> Ragged:
        """For each name, those of its concept that have its key. NONE has none."""
        others = self.atoms.take_or_none(np.where(names == NONE, NONE, self.concept_of[names]))
        kept = np.flatnonzero(self.names.keys[others.values] == self.names.keys[names][others.owners])
        return Ragged(others.values[kept], kept.searchsorted(others.offsets))

    def written_most_like(self, terms: pa.Array, names: Array) -> Array:
        """For each term, that twin of its name which is spelt most like it."""
        twins = self.twins(names)
        owners, distances = twins.owners, np.zeros(len(twins.values), np.int32)
        contested = np.flatnonzero(twins.lengths[owners] > 1)
        sides = terms.take(owners[contested]), self.names.texts.take(twins.values[contested])
        distances[contested] = process.cpdist(*(own.to_pylist() for own in sides), scorer=Indel.distance)
        return twins.values[ranks_by(owners, -distances) == 0]

    def descendants(self, concepts: Array) -> Array:
        """A mask of these concepts and all below them."""
        is_found = np.zeros(self.size, bool)
        while len(concepts):
            is_found[concepts] = True
            below = self.children.take(concepts).values
            concepts = np.unique(below[~is_found[below]])
        return is_found

    def label(self, concept: int) -> str:
        return self.text(self.label_rows[concept])

    def text(self, name: int) -> str:
        return self.names.texts[int(name)].as_py()
