"""Accepted links as OMOP's `source_to_concept_map`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.links import Link
from atomlink.formats.terminologies.downloads import companions, main_file, read_rows
from atomlink.storage import Location

OMOP = "OMOP"  # the source of a code that is a concept id
_SCHEMA = pa.schema(
    (name, pa.int64() if name.endswith("concept_id") else pa.string())
    for name in """
        source_code source_concept_id source_vocabulary_id source_code_description target_concept_id
        target_vocabulary_id valid_start_date valid_end_date invalid_reason
    """.split()  # noqa: SIM905
)
_ALWAYS = "1970-01-01", "2099-12-31"
_CODE_LETTERS, _VOCABULARY_LETTERS, _DESCRIPTION_LETTERS = 50, 20, 255
# Where OMOP's name of a vocabulary is not the UMLS's.
_VOCABULARY_OF = {
    "CPT": "CPT4",
    "LNC": "LOINC",
    "MDR": "MedDRA",
    "MSH": "MeSH",
    "NCI": "NCIt",
    "RXNORM": "RxNorm",
    "SNOMEDCT_US": "SNOMED",
}
_Code = tuple[str, str]  # a vocabulary, in small letters, and a code in it


class StandardConcept(NamedTuple):
    id: int
    vocabulary: str
    name: str
    domain: str


def standard_concepts(links: Sequence[Link], athena: Location | None) -> dict[int, list[StandardConcept]]:
    """For the places of the links that have any. Only Athena's tables know the id of a source's code."""
    by_code = _standard_concepts(athena, {_code(link) for link in links if link.code}) if athena else {}
    found = {at: by_code[_code(link)] for at, link in enumerate(links) if _code(link) in by_code}
    ids = {
        at: link.code
        for at, link in enumerate(links)
        if link.source == OMOP and link.code and link.code.isdecimal()
    }
    known = _concepts_by_id(athena, set(ids.values())) if athena and ids else {}
    return found | {
        at: [known.get(own) or StandardConcept(int(own), "None", links[at].name or "", "")]
        for at, own in ids.items()
    }


def source_to_concept_map(links: Sequence[Link], athena: Location | None) -> pa.Table:
    """Without Athena's tables, a last column holds the target's code."""
    standard, rows = standard_concepts(links, athena), {}
    for at, link in enumerate(links):
        if len(link.own_code) > _CODE_LETTERS or len(link.own_source) > _VOCABULARY_LETTERS:
            raise InputError(
                f"--omop: OMOP holds {_CODE_LETTERS} characters of a code and {_VOCABULARY_LETTERS} "
                f"of a source, too few for {link.own_source}, {link.own_code}."
            )
        for target in standard.get(at, [StandardConcept(0, _vocabulary(link), "", "")]):
            own = link.own_code, 0, link.own_source, link.term[:_DESCRIPTION_LETTERS]
            code = link.code or link.concept
            rows[link.own_source, link.own_code, target.id or code] = *own, *target[:2], *_ALWAYS, None, code
    if not athena:
        warn("--omop: without --athena, target_concept_id is 0. Join on the added target_concept_code.")
    elif unknown := [link for at, link in enumerate(links) if at not in standard]:
        warn(
            f"--omop: {len(unknown):,} code(s), such as {unknown[0].source} {unknown[0].code}, "
            "have no standard concept in these tables, and get the id 0."
        )
    schema = _SCHEMA if athena else _SCHEMA.append(pa.field("target_concept_code", pa.string()))
    return pa.table([[row[at] for row in rows.values()] for at in range(len(schema))], schema=schema)


def _vocabulary(link: Link) -> str:
    return _VOCABULARY_OF.get(link.source or "", link.source or "")


def _code(link: Link) -> _Code:
    return _vocabulary(link).lower(), (link.code or "").removeprefix(f"{link.source}:")


def _standard_concepts(folder: Location, codes: Collection[_Code]) -> dict[_Code, list[StandardConcept]]:
    """Each code's own concept if that is a standard one, and else those that it maps to."""
    code_of, pairs = {}, []
    columns = "concept_code vocabulary_id concept_id standard_concept"
    for code, vocabulary, concept, kind in _rows(folder, "CONCEPT", columns, [code for _, code in codes]):
        if (own := (vocabulary.lower(), code)) in codes and kind == "S":
            pairs.append((own, concept))
        elif own in codes:
            code_of[concept] = own
    columns = "concept_id_1 concept_id_2 relationship_id invalid_reason"
    for one, other, kind, retired in _rows(folder, "CONCEPT_RELATIONSHIP", columns, code_of):
        if kind == "Maps to" and not retired:
            pairs.append((code_of[one], other))
    concepts, targets = _concepts_by_id(folder, {concept for _, concept in pairs}), defaultdict(list)
    for own, concept in pairs:
        if concept in concepts:
            targets[own].append(concepts[concept])
    return dict(targets)


def _concepts_by_id(folder: Location, ids: Collection[str]) -> dict[str, StandardConcept]:
    rows = _rows(folder, "CONCEPT", "concept_id vocabulary_id concept_name domain_id", ids)
    return {row[0]: StandardConcept(int(row[0]), *row[1:]) for row in rows}


def _rows(folder: Location, table: str, columns: str, wanted: Collection[str]) -> list[tuple[str, ...]]:
    """Those whose first column is wanted."""
    main = main_file(folder)
    files = companions(main) | {"CONCEPT": main} if main else {}
    if "CONCEPT_RELATIONSHIP" not in files:
        raise InputError(f"--athena: {folder} needs CONCEPT.csv and CONCEPT_RELATIONSHIP.csv.")
    values = pa.array(wanted, pa.string())
    return (
        read_rows(files[table], columns.split(), lambda batch: pc.is_in(batch[0], values)) if wanted else []
    )
