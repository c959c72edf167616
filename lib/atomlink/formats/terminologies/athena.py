"""OMOP's vocabularies, as Athena packs them. As in Usagi, each name leads to its standard concept."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.curies import table_identity
from atomlink.formats.limits import MAX_NAME, check_name
from atomlink.formats.ontology.source_concepts import SourceConcept, Vocabulary, tidied
from atomlink.formats.terminologies.downloads import companions, header_of, read_batches
from atomlink.numeric.arrays import Array, Ragged, look_up
from atomlink.storage import Location

MAPS_TO, MAPS_TO_VALUE = "Maps to", "Maps to value"
_MAY_LACK = ("concept_class_id", "invalid_reason")  # as an extract from a database may
_COLUMNS = (
    "concept_id",
    "concept_name",
    "domain_id",
    "vocabulary_id",
    "standard_concept",
    "concept_code",
    *_MAY_LACK,
)
_ENGLISH = "4180186"


class Standing(StrEnum):
    """Of a code toward the concept that its names lead to."""

    STANDARD = "standard"
    MAPPED = "mapped"
    PARTLY_MAPPED = "partly mapped"  # It maps to several concepts, or to a value too.
    RETIRED = "retired"  # It is no answer, but its names still lead to one.
    UNMAPPED = "unmapped"


class Athena(NamedTuple):
    codes: pa.Table  # with `_COLUMNS`. The other members have rows of this.
    target: Array  # of each code: its standard concept, or else itself
    standing: pa.Array
    maps_to: pa.ListArray  # the ids of each code's standard concepts
    maps_to_value: pa.ListArray
    synonyms: pa.Table  # `row` and `text`
    edges: Array  # [2, edge]: child and parent
    dropped: Counter[str]


def is_athena(file: Location) -> bool:
    try:
        columns = header_of(file)[0]
    except (OSError, ValueError, LookupError):
        return False  # The reader of whole files says what is wrong with it.
    return set(_COLUMNS) - set(_MAY_LACK) <= set(columns)


def read_athena(file: Location, sources: Collection[str] = ()) -> Athena:
    """With `sources`, only their concepts are held in memory, and the standard ones that they lead to."""
    beside, dropped, parts = companions(file), Counter[str](), []
    for batch in read_batches(file, _COLUMNS, ["concept_id"], _MAY_LACK):
        is_wanted = pc.is_in(batch["vocabulary_id"], pa.array(sources, pa.string()))
        kept = batch.filter(pc.or_(is_wanted, pc.equal(batch["standard_concept"], "S"))) if sources else batch
        dropped["unlisted_source"] += len(batch) - len(kept)
        parts.append(kept)
    if not sum(map(len, parts)):
        raise InputError(f"{file} has no concept{' of the sources in ingest.sources' * bool(sources)}.")
    codes = pa.Table.from_batches(parts)
    if codes["concept_id"].null_count:
        raise InputError(f"{file} has a row without a concept_id.")
    ids = _Ids(codes["concept_id"].to_numpy())
    is_retired = pc.not_equal(codes["invalid_reason"], "").to_numpy()
    is_standard = pc.equal(codes["standard_concept"], "S").to_numpy() & ~is_retired

    maps, values, edges = _relationships(beside, ids)
    maps = maps[:, is_standard[maps[1]] & ~is_standard[maps[0]]]
    maps = maps[:, np.lexsort((-ids.values[maps[1]], maps[0]))]  # Of several targets, the lowest id stays.
    target = np.arange(len(codes))
    target[maps[0]] = maps[1]
    is_mapped = target != np.arange(len(codes))
    is_partial = np.bincount(np.append(maps[0], values[0]), minlength=len(codes)) > 1
    kinds = is_standard, is_mapped & is_partial, is_retired, is_mapped, True
    names = Standing.STANDARD, Standing.PARTLY_MAPPED, Standing.RETIRED, Standing.MAPPED, Standing.UNMAPPED
    standing = pa.array([own.value for own in names]).take(np.select(kinds, range(len(kinds))))

    is_in_use = is_mapped | ~is_retired
    is_own = ~is_mapped & ~is_retired  # A mapped code's parents need not be its standard concept's.
    dropped["obsolete"] += int((~is_in_use).sum())
    has_no_code = pc.is_in(codes["concept_code"], pa.array(["", "OMOP generated"]))
    changed = {
        "concept_name": pc.if_else(is_in_use, _trimmed(codes["concept_name"], file), ""),
        "concept_code": pc.if_else(has_no_code, codes["concept_id"].cast(pa.string()), codes["concept_code"]),
    }
    codes = pa.table({name: changed.get(name, codes[name]) for name in _COLUMNS})
    synonyms = _synonyms(beside.get("CONCEPT_SYNONYM", [])[:1], ids, is_in_use, dropped)
    maps = np.append(maps, np.tile(np.flatnonzero(is_standard).astype(np.int32), (2, 1)), axis=1)
    listed = ids.lists(maps), ids.lists(values[:, is_standard[values[1]]])
    return Athena(codes, target, standing, *listed, synonyms, edges[:, is_own[edges].all(0)], +dropped)


def as_vocabulary(athena: Athena, file: Location) -> Vocabulary:
    """Each code that is in use by itself, as `insert` and `align` take them."""
    columns = ("vocabulary_id", "concept_code", "concept_name", "invalid_reason")
    rows = list(zip(*(athena.codes[name].to_pylist() for name in columns), strict=True))
    entries = [
        SourceConcept(source, code, *table_identity(source, code), [name]) for source, code, name, _ in rows
    ]
    for row, text in zip(*athena.synonyms.to_pydict().values(), strict=True):
        entries[row].names.append(text)
    for child, parent in athena.edges.T.tolist():
        if entries[child].source == entries[parent].source:
            entries[child].parents.append(entries[parent].code)
    return tidied(file, (own for own, row in zip(entries, rows, strict=True) if not row[-1]), athena.dropped)


class _Ids:
    def __init__(self, values: Array) -> None:
        self.values, self._order = values, np.argsort(values)
        self._ascending = values[self._order]

    def rows(self, wanted: pa.Array) -> Array:
        """-1 for an id that is not there."""
        places = look_up(self._ascending, np.asarray(wanted.fill_null(-1)))
        return np.where(places < 0, -1, self._order[places]).astype(np.int32)

    def lists(self, pairs: Array) -> pa.ListArray:
        """For each row, the ids of the rows that it is paired with."""
        ids, offsets = Ragged.grouping(pairs[0], self.values[pairs[1]], len(self.values))
        return pa.ListArray.from_arrays(offsets.astype(np.int32), ids)


def _relationships(beside: dict[str, list[Location]], ids: _Ids) -> Iterator[Array]:
    """The valid pairs of rows of `Maps to`, of `Maps to value`, and of a child and its parent."""
    downward = [
        kind
        for file in beside.get("RELATIONSHIP", [])[:1]
        for batch in read_batches(file, ("relationship_id", "defines_ancestry"))
        for kind in batch[0].filter(pc.equal(batch[1], "1")).to_pylist()
        if kind != "Subsumes" and not kind.startswith("Map")
    ]
    wanted = [MAPS_TO], [MAPS_TO_VALUE], ["Is a"], downward
    found = [[np.zeros((2, 0), np.int32)] for _ in wanted]
    columns = "concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"
    for file in beside.get("CONCEPT_RELATIONSHIP", [])[:1]:
        for batch in read_batches(file, columns, columns[:2]):
            is_valid = pc.and_(pc.equal(batch["invalid_reason"], ""), pc.not_equal(batch[0], batch[1]))
            for kinds, parts in zip(wanted, found, strict=True):
                is_of_kind = pc.is_in(batch["relationship_id"], pa.array(kinds, pa.string()))
                pairs = np.array(
                    [ids.rows(batch[end].filter(pc.and_(is_valid, is_of_kind))) for end in (0, 1)]
                )
                parts.append(pairs[:, (pairs >= 0).all(0)])
    maps, values, upward, down = (np.concatenate(parts, axis=1) for parts in found)
    return iter((maps, values, np.append(upward, down[::-1], axis=1)))


def _synonyms(files: Sequence[Location], ids: _Ids, is_in_use: Array, dropped: Counter[str]) -> pa.Table:
    parts = [pa.table({"row": pa.array([], pa.int32()), "text": pa.array([], pa.string())})]
    for file in files:
        for batch in read_batches(
            file, ("concept_id", "concept_synonym_name", "language_concept_id"), ["concept_id"]
        ):
            rows, is_english = ids.rows(batch[0]), np.asarray(pc.equal(batch[2], _ENGLISH))
            is_used = (rows >= 0) & is_in_use[rows]
            dropped.update(obsolete=int((~is_used).sum()), foreign_synonym=int((is_used & ~is_english).sum()))
            parts.append(
                pa.table({"row": rows, "text": _trimmed(batch[1], file)}).filter(is_used & is_english)
            )
    return pa.concat_tables(parts)


def _trimmed(names: pa.Array, file: Location) -> pa.Array:
    for name in names.filter(pc.greater(pc.utf8_length(names), MAX_NAME)).to_pylist():
        check_name(name, file)
    return pc.utf8_trim_whitespace(names)
