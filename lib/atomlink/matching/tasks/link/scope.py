"""Which concepts may be answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.mappings.omop import OMOP
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.codes import ConceptCodes, numbers_among
from atomlink.matching.index.index import Index
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.numeric.arrays import Array

_MOST_GENERATIONS = 3


@dataclass(frozen=True)
class Wanted:
    """Named as their options are. Of several values for one, any will do."""

    to: tuple[str, ...] = ()
    under: tuple[str, ...] = ()
    domain: tuple[str, ...] = ()
    concept_class: tuple[str, ...] = ()
    standard: bool = False


class Scope(NamedTuple):
    """No concept outside the limits is a candidate. One without a wanted code may lead to an ancestor."""

    sources: list[int]
    within_limits: Array  # for each concept
    allowed: Array  # those of them that have a code in the sources
    indexes: list[Index]  # of each of the two sets, if they differ

    @classmethod
    def of(cls, wanted: Wanted, dictionary: Dictionary, index: Index) -> "Scope":
        catalog, codes = dictionary.catalog, dictionary.codes
        within = np.ones(catalog.size, bool)
        for names, column, option, noun in (
            (wanted.domain, codes.domain, "--domain", "domain"),
            (wanted.concept_class, codes.concept_class, "--class", "concept class"),
        ):
            if numbers := numbers_among(names, column.dictionary.to_pylist(), option, noun):
                within &= codes.concepts_with(np.isin(column.indices, numbers))
        if wanted.standard and not codes.is_omop:
            raise InputError("--standard: only OMOP's vocabularies say which concepts are standard.")
        if wanted.standard:
            within &= codes.lead_to_standard()
        if wanted.under:
            within &= catalog.descendants(np.array([_concept(code, codes) for code in wanted.under]))
        sources = numbers_among(wanted.to, codes.sources.to_pylist(), "--to", "source")
        allowed = (
            within & codes.concepts_with(np.isin(codes.source, sources) & codes.has_code)
            if sources
            else within
        )
        if not allowed.any():
            raise InputError("No concept meets all of --to, --under, --domain, --class and --standard.")
        sets = [within] if np.array_equal(allowed, within) else [within, allowed]
        indexes = [index if own.all() else index.among(own[catalog.concept_of]) for own in sets]
        return cls(sources, within, allowed, indexes)

    def nearest_ancestors(self, concepts: Array, catalog: Catalog) -> Array:
        """For each concept, an allowed one a few generations above it, or NONE."""
        found, origin = np.full(len(concepts), NONE), np.arange(len(concepts))
        for _ in range(_MOST_GENERATIONS):
            parents = catalog.parents.take(concepts)
            origin, concepts = origin[parents.owners], parents.values
            reached, first = np.unique(origin[self.allowed[concepts]], return_index=True)
            found[reached] = concepts[self.allowed[concepts]][first]
            origin, concepts = origin[found[origin] == NONE], concepts[found[origin] == NONE]
        return found


def _concept(code: str, codes: ConceptCodes) -> int:
    """That of a concept's id, or of a code with or without its source."""
    source, _, local = code.partition(":")
    whole, by_local = (codes.entries_with(pa.array([own])).values for own in (code, local))
    entries = [*whole, *(own for own in by_local if codes.source_of(own).casefold() == source.casefold())]
    entries = [own for own in entries if codes.code[own].as_py() in (code, local)]  # Case may tell two apart.
    code = code.removeprefix(f"{OMOP}:")
    concepts = {pc.index(codes.cuis, code).as_py(), *codes.concept_of(np.array(entries, int)).tolist()} - {
        NONE
    }
    if not concepts:
        raise InputError(f"--under: the release has no code or concept {code!r}.")
    if (
        len(concepts) > 1
        and len({codes.source_of(own) for own in entries})
        + (code in codes.cuis.take(list(concepts)).to_pylist())
        > 1
    ):
        named = ", ".join(f"{codes.source_of(own)}:{code}" for own in entries)
        raise InputError(
            f"--under: {code} stands for several concepts. Write {named}, or {OMOP}:{code} for an id."
        )
    return min(concepts)
