"""What a user gets for a concept: its codes in each source, their names, and its parents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.matching.data.catalog import NONE, Catalog
from atomlink.matching.data.release_view import ReleaseView
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.hashing import HashIndex, text_hashes

_NO_CODE = ("", "NOCODE")
_MOST_GENERATIONS = 3
_MOST_WITH_ONE_CODE = 24


def source_numbers(wanted: Sequence[str], known: list[str]) -> list[int]:
    folded = [source.casefold() for source in known]
    if unknown := [source for source in wanted if source.casefold() not in folded]:
        raise InputError(f"--to: the release has no source {unknown[0]}. It has {', '.join(sorted(known))}.")
    return [known.index(own) if own in known else folded.index(own.casefold()) for own in wanted]


@dataclass(frozen=True)
class ConceptCodes:
    """An entry is one code of one source in one concept."""

    cuis: pa.Array
    sources: pa.Array
    parents: Ragged
    offsets: Array  # where each concept's entries start, the one with the most atoms first
    source: Array
    code: pa.Array
    label: pa.Array
    has_code: Array
    is_restricted: Array  # whether its label is
    by_code: HashIndex
    entries_of_name: Ragged  # for each row of the release's NameSet

    @classmethod
    def of(cls, atoms: ReleaseView, concepts: Catalog, row_of_atom: Array) -> "ConceptCodes":
        code, source = (
            atoms.column("code").fill_null("").dictionary_encode(),
            np.asarray(atoms.source.indices),
        )
        order = np.lexsort((~concepts.preferred, np.asarray(code.indices), source, concepts.concept_of))
        columns = np.stack([concepts.concept_of, source, np.asarray(code.indices)])[:, order]
        is_first = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(0))
        first, run = order[is_first], np.cumsum(is_first) - 1
        by_size = np.lexsort((-np.bincount(run), concepts.concept_of[first]))
        first, entry, row = first[by_size], np.argsort(by_size)[run], row_of_atom[order]
        codes = code.dictionary.take(code.indices.take(first))
        return cls(
            atoms.cui.dictionary,
            atoms.source.dictionary,
            concepts.parents,
            Ragged.grouping(concepts.concept_of[first], first, concepts.size).offsets,
            source[first],
            codes,
            concepts.names.texts.take(first),
            ~np.asarray(pc.is_in(codes, pa.array(_NO_CODE))),
            np.asarray(atoms.column("restriction_level").fill_null(0))[first] > 0,
            HashIndex.of(text_hashes(pc.utf8_upper(codes), 0), np.arange(len(codes))),
            Ragged.grouping(row[row >= 0], entry[row >= 0], row.max() + 1),
        )

    def concept_of(self, entries: Array) -> Array:
        return self.offsets.searchsorted(entries, "right") - 1

    def entries_with(self, codes: pa.Array) -> Ragged:
        """For each code, whatever its case."""
        return self.by_code.find(text_hashes(pc.utf8_upper(codes), 0), _MOST_WITH_ONE_CODE)

    def source_of(self, entry: int) -> str:
        return self.sources[self.source[entry]].as_py()

    def labels_of(self, concepts: Array) -> pa.Array:
        return self.label.take(self.offsets[concepts])

    def source_numbers(self, wanted: Sequence[str]) -> list[int]:
        return source_numbers(wanted, self.sources.to_pylist())

    def concepts_in(self, sources: Sequence[int]) -> Array:
        """Whether each concept has a code in one of them."""
        return np.logical_or.reduceat(np.isin(self.source, sources) & self.has_code, self.offsets[:-1])

    def entries(self, concepts: Array) -> Ragged:
        starts = self.offsets[concepts]
        return Ragged.spans(starts, self.offsets[concepts + 1] - starts)

    def chosen(self, concepts: Array, sources: Sequence[int], names: Array, named: Array) -> Array:
        """An entry of each concept: in the earliest source, the `named` one, or else one with the name."""
        entries, with_name = self.entries(concepts), self.entries_of_name.take_or_none(names)
        turn = np.zeros(len(self.sources), int)
        turn[list(sources[::-1])] = np.arange(1, len(sources) + 1)
        has_name = np.isin(entries.owners << 32 | entries.values, with_name.owners << 32 | with_name.values)
        merit = (turn[self.source[entries.values]] + 1) * self.has_code[entries.values] * 4
        merit += 2 * (entries.values == named[entries.owners]) + has_name
        return entries.values[ranks_by(entries.owners, merit) == 0]

    def nearest_ancestors(self, concepts: Array, allowed: Array) -> Array:
        """For each concept, an allowed one a few generations above it, or NONE."""
        found, origin = np.full(len(concepts), NONE), np.arange(len(concepts))
        for _ in range(_MOST_GENERATIONS):
            parents = self.parents.take(concepts)
            origin, concepts = origin[parents.owners], parents.values
            reached, first = np.unique(origin[allowed[concepts]], return_index=True)
            found[reached] = concepts[allowed[concepts]][first]
            origin, concepts = origin[found[origin] == NONE], concepts[found[origin] == NONE]
        return found
