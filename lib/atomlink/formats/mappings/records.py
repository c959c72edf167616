"""The last cell of a row that people may edit: what atomlink wrote there, and the verdicts that stand on it.

With it, a file says by itself what a person has changed, wherever it is copied and however it is sorted.
"""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.mappings.verdicts import COLUMNS, Verdict, Word

_TYPES = tuple(type(default) for default in Verdict(verdict="")[: len(COLUMNS)])


class Record(NamedTuple):
    row: str
    release: str
    status: str
    concept: str
    target_source: str
    target_code: str
    verdicts: Sequence[Verdict] = ()


def to_records(written: Sequence[pa.Array], standing: Mapping[int, Sequence[Verdict]]) -> pa.Array:
    """`written` has a column for each field of a `Record` but the last."""
    listed = [""] * len(written[0])
    for row, verdicts in standing.items():
        listed[row] = json.dumps(
            [own[: len(COLUMNS)] for own in verdicts], ensure_ascii=False, separators=(",", ":")
        )
    cells = (
        pc.replace_substring(pc.replace_substring(own.fill_null(""), "%", "%25"), "|", "%7C")
        for own in written
    )
    return pc.binary_join_element_wise(*cells, pa.array(listed, pa.string()), "|")


def read_record(cell: str, place: str) -> Record:
    try:
        row, release, status, concept, source, code, listed = cell.split("|", len(Record._fields) - 1)
        verdicts = (
            [Verdict._make((*fields, place, "", False)) for fields in json.loads(listed)] if listed else ()
        )
        for verdict in verdicts:
            if tuple(map(type, verdict[: len(COLUMNS)])) != _TYPES or Word(verdict.verdict) is None:
                raise ValueError
    except (ValueError, TypeError):
        raise InputError(
            f"{place}: the record is damaged. Copy that cell from the file as it was written."
        ) from None
    if "%" in cell:
        release, concept, source, code = map(unquote, (release, concept, source, code))
    return Record(row, release, status, concept, source, code, verdicts)
