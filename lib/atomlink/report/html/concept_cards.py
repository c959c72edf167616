"""What a reviewer sees of a concept."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.formats.ontology.source_concepts import SourceConcept, parent_places
from atomlink.lake.schemas import RESTRICTED
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.numeric.arrays import Array, Ragged

_MOST = 8


class Card(NamedTuple):
    names: list[str]  # the preferred one first
    codes: list[str]
    parents: list[str]


def release_cards(atoms: ReleaseView, cuis: Collection[str], hidden: Array) -> dict[str, Card]:
    catalog, wanted = atoms.concepts(), sorted(cuis)
    concepts = np.asarray(pc.index_in(pa.array(wanted, pa.string()), atoms.cui.dictionary))
    rows = np.flatnonzero(np.isin(catalog.concept_of, concepts))
    is_label = rows == catalog.label_rows[catalog.concept_of[rows]]
    rows = rows[np.lexsort((~catalog.preferred[rows], ~is_label, hidden[rows]))]
    members, parents = (
        Ragged.grouping(catalog.concept_of[rows], rows, catalog.size).take(concepts),
        catalog.parents.take(concepts),
    )

    def texts(own: Array) -> list[str]:
        return pc.if_else(hidden[own], RESTRICTED, catalog.names.texts.take(own)).to_pylist()

    sources, codes = (
        column.take(members.values).to_pylist() for column in (atoms.source, atoms.column("code"))
    )
    columns = (
        (texts(members.values), members.offsets),
        ([_curie(source, code) for source, code in zip(sources, codes, strict=True)], members.offsets),
        (texts(catalog.label_rows[parents.values]), parents.offsets),
    )
    return {
        cui: Card(*(_few(own[ends[at] : ends[at + 1]]) for own, ends in columns))
        for at, cui in enumerate(wanted)
    }


def entry_cards(entries: Sequence[SourceConcept]) -> list[Card]:
    cards = [Card(_few(own.names), [_curie(own.source, own.code)] * own.has_code, []) for own in entries]
    for child, parent in parent_places(entries):
        if parent is not None and len(cards[child].parents) < _MOST:
            cards[child].parents.append(entries[parent].names[0])
    return cards


def _curie(source: str, code: str) -> str:
    return code if ":" in code else f"{source}:{code}"


def _few(texts: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(text.casefold(), text)
    return list(first.values())[:_MOST]
