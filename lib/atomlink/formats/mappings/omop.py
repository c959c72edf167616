"""Accepted links as OMOP's `source_to_concept_map`."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import warn
from atomlink.errors import InputError
from atomlink.formats.mappings.links import Link
from atomlink.formats.terminologies.downloads import companions, main_file, read_rows
from atomlink.storage import Location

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


def source_to_concept_map(links: Sequence[Link], athena: Location | None) -> pa.Table:
    """Only Athena's tables know OMOP's concept ids. Without them, a last column holds the target's code."""
    standard = _standard_concepts(athena, {_code(link) for link in links}) if athena else {}
    rows = {}
    for link in links:
        if len(link.own_code) > _CODE_LETTERS or len(link.own_source) > _VOCABULARY_LETTERS:
            raise InputError(
                f"--omop: OMOP holds {_CODE_LETTERS} characters of a code and {_VOCABULARY_LETTERS} "
                f"of a source, too few for {link.own_source}, {link.own_code}."
            )
        for target in standard.get(_code(link), [(0, _vocabulary(link))]):
            own = link.own_code, 0, link.own_source, link.term[:_DESCRIPTION_LETTERS]
            code = link.code or link.concept
            rows[link.own_source, link.own_code, target[0] or code] = *own, *target, *_ALWAYS, None, code
    if not athena:
        warn("--omop: without --athena, target_concept_id is 0. Join on the added target_concept_code.")
    elif unknown := [link for link in links if _code(link) not in standard]:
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


def _standard_concepts(folder: Location, codes: Collection[_Code]) -> dict[_Code, list[tuple[int, str]]]:
    """Each code's own concept if that is a standard one, and else those that it maps to."""

    main = main_file(folder)
    files = companions(main) | {"CONCEPT": main} if main else {}
    if "CONCEPT_RELATIONSHIP" not in files:
        raise InputError(f"--athena: {folder} needs CONCEPT.csv and CONCEPT_RELATIONSHIP.csv.")

    def rows(table: str, columns: str, wanted: Collection[str]) -> list[tuple[str, ...]]:
        """Those whose first column is wanted."""
        values = pa.array(wanted, pa.string())
        return read_rows(files[table], columns.split(), lambda batch: pc.is_in(batch[0], values))

    code_of, targets = {}, defaultdict[_Code, list[tuple[int, str]]](list)
    for code, vocabulary, concept, kind in rows(
        "CONCEPT", "concept_code vocabulary_id concept_id standard_concept", [code for _, code in codes]
    ):
        if (own := (vocabulary.lower(), code)) in codes and kind == "S":
            targets[own].append((int(concept), vocabulary))
        elif own in codes:
            code_of[concept] = own
    if code_of:
        related = rows(
            "CONCEPT_RELATIONSHIP", "concept_id_1 concept_id_2 relationship_id invalid_reason", code_of
        )
        mapped = [(one, other) for one, other, kind, retired in related if kind == "Maps to" and not retired]
        vocabulary_of = {
            row[0]: row[1] for row in rows("CONCEPT", "concept_id vocabulary_id", [b for _, b in mapped])
        }
        for one, other in mapped:
            if other in vocabulary_of:
                targets[code_of[one]].append((int(other), vocabulary_of[other]))
    return targets
