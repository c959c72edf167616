"""What a user gets for a concept: its codes in each source, their names, and what else is known of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.terminologies.athena import Standing
from atomlink.lake.schemas import CODES
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.hashing import HashIndex, pair_hashes, text_hashes

DETAILS = ("iri", "standing", "domain", "concept_class")
_NO_CODE = ("", "NOCODE")
_MOST_WITH_ONE_CODE = 24


def numbers_among(wanted: Sequence[str], known: list[str], option: str, noun: str) -> list[int]:
    """Whatever their case."""
    folded = [own.casefold() for own in known]
    if unknown := [own for own in wanted if own.casefold() not in folded]:
        listed = (
            f"It has {', '.join(sorted(filter(None, known)))}."
            if any(known)
            else "Only OMOP's vocabularies do."
        )
        raise InputError(f"{option}: the release has no {noun} {unknown[0]}. {listed}")
    return [known.index(own) if own in known else folded.index(own.casefold()) for own in wanted]


@dataclass(frozen=True)
class ConceptCodes:
    """An entry is one code of one source in one concept."""

    cuis: pa.Array
    sources: pa.Array
    offsets: Array  # where each concept's entries start: a standard one, or else the one with the most atoms
    entry_of: Array  # each name's
    by_code: HashIndex
    # For each entry:
    source: Array
    code: pa.Array
    label: pa.Array
    has_code: Array
    is_restricted: Array  # whether its label is
    iri: pa.DictionaryArray  # This and the rest are empty where its file did not say.
    standing: pa.DictionaryArray
    domain: pa.DictionaryArray
    concept_class: pa.DictionaryArray

    @classmethod
    def of(cls, atoms: ReleaseView, concepts: Catalog) -> "ConceptCodes":
        code, source = atoms.column("code").fill_null(""), np.asarray(atoms.source.indices)
        identity = text_hashes(code, 0) + pair_hashes(source, source, np.uint64(0))
        order = np.lexsort((~concepts.preferred, identity, concepts.concept_of))
        is_first = np.append(
            True, (np.diff(identity[order]) != 0) | (np.diff(concepts.concept_of[order]) != 0)
        )
        first, run = order[is_first], np.cumsum(is_first, dtype=np.int32) - 1
        details = _details(atoms, identity[first])
        is_standard = _has(details["standing"], Standing.STANDARD)
        best_first = np.lexsort((first, -np.bincount(run), ~is_standard, concepts.concept_of[first]))
        entry_of = np.empty(len(order), np.int32)
        entry_of[order] = np.argsort(best_first)[run]
        first, details = first[best_first], {name: own.take(best_first) for name, own in details.items()}
        codes = code.take(first)
        return cls(
            atoms.cui.dictionary,
            atoms.source.dictionary,
            concepts.concept_of[first].searchsorted(np.arange(concepts.size + 1)),
            entry_of,
            HashIndex.of(text_hashes(pc.utf8_upper(codes), 0), np.arange(len(codes))),
            source[first],
            codes,
            concepts.names.texts.take(first),
            ~np.asarray(pc.is_in(codes, pa.array(_NO_CODE))) & ~_has(details["standing"], Standing.RETIRED),
            np.asarray(atoms.column("restriction_level").fill_null(0))[first] > 0,
            **details,
        )

    @property
    def is_omop(self) -> bool:
        return any(self.standing.dictionary.to_pylist())

    def concept_of(self, entries: Array) -> Array:
        return self.offsets.searchsorted(entries, "right") - 1

    def entries_with(self, codes: pa.Array) -> Ragged:
        """For each code, whatever its case."""
        return self.by_code.find(text_hashes(pc.utf8_upper(codes), 0), _MOST_WITH_ONE_CODE)

    def source_of(self, entry: int) -> str:
        return self.sources[self.source[entry]].as_py()

    def labels_of(self, concepts: Array) -> pa.Array:
        return self.label.take(self.offsets[concepts])

    def concepts_with(self, entries: Array) -> Array:
        """From a mask of entries, one of concepts."""
        return np.logical_or.reduceat(entries, self.offsets[:-1])

    def entries(self, concepts: Array) -> Ragged:
        starts = self.offsets[concepts]
        return Ragged.spans(starts, self.offsets[concepts + 1] - starts)

    def chosen(self, concepts: Array, sources: Sequence[int], names: Ragged, named: Array) -> Array:
        """An entry of each concept: in the earliest source, the `named` one, or else one with the `names`.

        In OMOP that is the standard one, unless the name is of a code that says more than that one does.
        """
        entries, turn = self.entries(concepts), np.zeros(len(self.sources), int)
        turn[list(sources[::-1])] = np.arange(1, len(sources) + 1)
        owners, standing = entries.owners, self.standing.take(entries.values)
        has_name = np.isin(owners << 32 | entries.values, names.owners << 32 | self.entry_of[names.values])
        reasons = (  # from the weakest
            has_name,
            _has(standing, Standing.STANDARD),
            has_name & _has(standing, Standing.STANDARD, Standing.PARTLY_MAPPED),
            entries.values == named[owners],
            (turn[self.source[entries.values]] + 1) * self.has_code[entries.values],
        )
        merit = np.sum([reason * 2**weight for weight, reason in enumerate(reasons)], axis=0)
        return entries.values[ranks_by(owners, merit) == 0]

    def entries_in(self, answers: pa.Table) -> Array:
        """The entry that each row of `link`'s columns shows, or NONE."""
        found = self.entries_with(answers["link_code"].fill_null("").combine_chunks())
        entry, row = found.values, found.owners
        ours = (
            self.code.take(entry),
            self.sources.take(self.source[entry]),
            self.cuis.take(self.concept_of(entry)),
        )
        theirs = (answers[f"link_{name}"].take(row).fill_null("") for name in ("code", "source", "concept"))
        is_same = np.all([np.asarray(pc.equal(*both)) for both in zip(ours, theirs, strict=True)], axis=0)
        entries = np.full(len(answers), NONE)
        entries[row[is_same]] = entry[is_same]
        return entries

    def details(self, answers: pa.Table) -> dict[str, pa.Array]:
        """For `link`'s rows, those of `iri`, `domain` and `class` that the release has for any code."""
        columns = {"iri": self.iri, "domain": self.domain, "class": self.concept_class}
        columns = {name: own for name, own in columns.items() if len(own.dictionary) > 1}
        entries = self.entries_in(answers) if columns else np.zeros(0, int)
        return {
            name: own.take(pa.array(entries, mask=entries == NONE)).dictionary_decode()
            for name, own in columns.items()
        }

    def all_of(self, cuis: pa.Array) -> dict[str, list[tuple[str, str]]]:
        """The sources and codes of each of these concepts."""
        concepts = np.flatnonzero(pc.is_in(self.cuis, cuis))
        entries, found = self.entries(concepts).values, defaultdict[str, list[tuple[str, str]]](list)
        entries = entries[self.has_code[entries]]
        columns = (
            self.cuis.take(self.concept_of(entries)),
            self.sources.take(self.source[entries]),
            self.code.take(entries),
        )
        for cui, source, code in zip(*(own.to_pylist() for own in columns), strict=True):
            found[cui].append((source, code))
        return found

    def lead_to_standard(self) -> Array:
        return self.concepts_with(_has(self.standing, *set(Standing) - {Standing.UNMAPPED}))


def _has(column: pa.DictionaryArray, *values: str) -> Array:
    return np.isin(column.dictionary.to_pylist(), values)[np.asarray(column.indices)]


def _details(atoms: ReleaseView, identities: Array) -> dict[str, pa.DictionaryArray]:
    """The codes table's `DETAILS` for each of these hashes of a source and a code."""
    table, rows = atoms.table(CODES, ["source", "code", *DETAILS]), np.full(len(identities), -1)
    if len(table):
        source = pc.index_in(table["source"], atoms.source.dictionary).fill_null(len(atoms.source.dictionary))
        known = text_hashes(table["code"], 0) + pair_hashes(
            source.to_numpy(), source.to_numpy(), np.uint64(0)
        )
        rows = HashIndex.of(known, np.arange(len(known))).find(identities, 1).padded(1, -1)[:, 0]
    columns = (pa.chunked_array([pa.array([""]), *table[name].fill_null("").chunks]) for name in DETAILS)
    return {
        name: own.combine_chunks().dictionary_encode().take(rows + 1)
        for name, own in zip(DETAILS, columns, strict=True)
    }
