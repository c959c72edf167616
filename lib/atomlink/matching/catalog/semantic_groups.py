"""The semantic groups of terms and of a release's names. Those that differ cannot be synonyms."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import Settings
from atomlink.errors import InputError
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.lake.schemas import SEMANTIC_TYPES
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.catalog.release_view import ReleaseView
from atomlink.numeric.arrays import Array

# NLM's groups: the abbreviation, the name, and the numbers of their semantic types.
_GROUPS = """
    ACTI: activities and behaviors: 51 52 53 54 55 56 57 64 66
    ANAT: anatomy: 17 18 21 22 23 24 25 26 29 30 31
    CHEM: chemicals and drugs: 103 104 109 110 111 114 115 116 118 119 120 121 122 123 124 125 126 127
    CHEM: chemicals and drugs: 129 130 131 192 195 196 197 200
    CONC: concepts and ideas: 77 78 79 80 81 82 89 102 169 170 171 185
    DEVI: devices: 74 75 203
    DISO: disorders: 19 20 33 37 46 47 48 49 50 184 190 191
    GENE: genes and molecular sequences: 28 85 86 87 88
    GEOG: geographic areas: 83
    LIVB: living beings: 1 2 4 5 7 8 10 11 12 13 14 15 16 96 97 98 99 100 101 194 204
    OBJC: objects: 71 72 73 167 168
    OCCU: occupations: 90 91
    ORGA: organizations: 92 93 94 95
    PHEN: phenomena: 34 38 67 68 69 70
    PHYS: physiology: 32 39 40 41 42 43 44 45 201
    PROC: procedures: 58 59 60 61 62 63 65
"""
_ROWS = [line.strip().split(": ") for line in _GROUPS.strip().splitlines()]
_NAME_OF = {short.lower(): name for short, name, _ in _ROWS}
_OF_TYPE = {f"T{int(number):03}": name for _, name, numbers in _ROWS for number in numbers.split()}


def semantic_groups(
    entries: Sequence[SourceConcept], atoms: ReleaseView, settings: Settings, is_judged: bool = False
) -> tuple[Array, Array]:
    """Numbers for each entry and each atom. NONE is compatible with all.

    An atom has its concept's group, or else its source's. One that `is_judged` gets nothing by its CUI.
    """
    of_source, known = settings.features.source_groups, dict[str, int]()

    def numbers(groups: Sequence[str]) -> Array:
        return np.array([known.setdefault(_plain(own), len(known)) if own else NONE for own in groups], int)

    numbers(list(of_source.values()))
    theirs = numbers([of_source.get(own, "") for own in atoms.source.dictionary.to_pylist()])[
        atoms.sources.source
    ]
    # Groups of the user's own naming cannot be compared with NLM's.
    uses_types = not is_judged and known.keys() <= set(_NAME_OF.values())
    if uses_types and SEMANTIC_TYPES.name in atoms.companions:
        types = atoms.table(SEMANTIC_TYPES)
        places = {
            "concept": pc.index_in(types["cui"], atoms.cui.dictionary),
            "type": pc.index_in(types["tui"], pa.array(_OF_TYPE)),
        }
        concept, kind = (own.to_numpy() for own in pa.table(places).drop_null().columns)
        group, of_concept = numbers(list(_OF_TYPE.values()))[kind], np.full(len(atoms.cui.dictionary), NONE)
        of_concept[concept] = group
        of_concept[concept[of_concept[concept] != group]] = NONE  # It has several.
        has_type = np.bincount(concept, minlength=len(of_concept)) > 0
        theirs = np.where(has_type[atoms.sources.concept], of_concept[atoms.sources.concept], theirs)
    if known and (unknown := [own for own in entries if own.group and _plain(own.group) not in known]):
        raise InputError(
            f"{unknown[0].code} has the group {unknown[0].group}, which the release does not have. "
            f"Its groups are: {', '.join(sorted(known))}."
        )
    return numbers([entry.group or of_source.get(entry.source, "") for entry in entries]), theirs


def _plain(group: str) -> str:
    name = " ".join(group.casefold().replace("&", "and").split())
    return _NAME_OF.get(name, name)
