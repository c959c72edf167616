"""Accepted links as OMOP's `source_to_concept_map`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.links import Link
from atomlink.formats.sources import known_source
from atomlink.formats.terminologies.athena import Standing

OMOP = "OMOP"  # the source of a code that is a concept id
KEYS = ("source_code", "source_vocabulary_id")  # by which the map joins a user's rows
_SCHEMA = pa.schema(
    (name, pa.int64() if name.endswith("concept_id") else pa.string())
    for name in """
        source_code source_concept_id source_vocabulary_id source_code_description target_concept_id
        target_vocabulary_id valid_start_date valid_end_date invalid_reason
    """.split()  # noqa: SIM905
)
_ALWAYS = "1970-01-01", "2099-12-31"
_CODE_LETTERS, _VOCABULARY_LETTERS, _DESCRIPTION_LETTERS = 50, 20, 255
_Code = tuple[str, str]  # a source, and a code in it


class StandardConcept(NamedTuple):
    id: int
    vocabulary: str
    name: str = ""
    domain: str = ""
    is_value: bool = False  # It says what was found, where the other target says what was looked at.


_UNMAPPED = StandardConcept(0, "None")  # as in OMOP's own tables, so that the CDM's keys hold


def standard_concepts(
    links: Sequence[Link], omop: pa.Table | None, synonymous: Mapping[str, Sequence[_Code]]
) -> dict[int, list[StandardConcept]]:
    """For the places of the links that have any. `omop` is the codes table of an Athena download.

    Where a link's own code has none, the `synonymous` codes of its concept are tried.
    """
    given = {
        at: int(link.code)
        for at, link in enumerate(links)
        if link.source == OMOP and link.code and link.code.isdecimal()
    }
    found = {at: [StandardConcept(own, "None", links[at].name or "")] for at, own in given.items()}
    if omop is None:
        return found
    tried = [
        [
            _in_omop(*code)
            for code in [(link.source or "", link.code or ""), *synonymous.get(link.concept or "", ())]
        ]
        for link in links
    ]
    wanted = pa.array({code for own in tried for _, code in own}, pa.string())
    rows = {
        (row["source"].casefold(), row["code"]): row
        for row in omop.filter(pc.is_in(omop["code"], wanted)).to_pylist()
    }
    ids = {*given.values(), *(own for row in rows.values() for own in row["maps_to"] + row["maps_to_value"])}
    concepts = {
        row["concept_id"]: StandardConcept(row["concept_id"], row["source"], row["name"], row["domain"])
        for row in omop.filter(pc.is_in(omop["concept_id"], pa.array(ids, pa.int64()))).to_pylist()
    }
    for at, codes in enumerate(tried):
        own, *others = (rows.get(code) for code in codes)
        # Another code that says more than its standard concept would add what the term does not say.
        whole = (row for row in others if row and row["standing"] != Standing.PARTLY_MAPPED)
        if row := next((row for row in (own, *whole, *others) if row and row["maps_to"]), None):
            found[at] = [concepts[target] for target in sorted(set(row["maps_to"]))]
            found[at] += [concepts[target]._replace(is_value=True) for target in row["maps_to_value"]]
    return found | {at: [concepts[own]] for at, own in given.items() if own in concepts}


def source_to_concept_map(
    links: Sequence[Link], omop: pa.Table | None, synonymous: Mapping[str, Sequence[_Code]]
) -> pa.Table:
    """Without OMOP's own codes, a last column holds the target's code."""
    standard, rows = standard_concepts(links, omop, synonymous), {}
    for at, link in enumerate(links):
        if len(link.own_code) > _CODE_LETTERS or len(link.own_source) > _VOCABULARY_LETTERS:
            raise InputError(
                f"--omop: OMOP holds {_CODE_LETTERS} characters of a code and {_VOCABULARY_LETTERS} "
                f"of a source, too few for {link.own_source}, {link.own_code}."
            )
        unmapped = StandardConcept(0, known_source(link.source or "").names[0]) if omop is None else _UNMAPPED
        for target in standard.get(at, [unmapped]):
            own = link.own_code, 0, link.own_source, link.term[:_DESCRIPTION_LETTERS]
            code = (link.code or link.concept) if omop is None else None
            rows[link.own_source, link.own_code, target.id or code] = *own, *target[:2], *_ALWAYS, None, code
    if omop is None:
        warn("--omop: without --athena, target_concept_id is 0. Join on the added target_concept_code.")
    elif unknown := [link for at, link in enumerate(links) if at not in standard]:
        warn(
            f"--omop: {len(unknown):,} code(s), such as {unknown[0].source} {unknown[0].code}, "
            "have no standard concept in these tables, and get the id 0."
        )
    schema = _SCHEMA.append(pa.field("target_concept_code", pa.string())) if omop is None else _SCHEMA
    return pa.table([[row[at] for row in rows.values()] for at in range(len(schema))], schema=schema)


def _in_omop(source: str, code: str) -> _Code:
    return known_source(source).names[0].casefold(), code.removeprefix(f"{source}:")
