"""The one table in which every ranker hands its best answers to `decide`."""

from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa


class Basis(IntEnum):
    """What an answer rests on."""

    NAME = 0
    SIMILAR_EXAMPLE = 1
    SAME_EXAMPLE = 2
    DESCENDANT = 3  # The name is of a concept below the answer.
    CODE = 4  # The term is a code with its source, or a code with its name.
    BARE_CODE = 5
    KNOWN_CODE = 6  # The row's own code is in the release.
    NEW = 7  # The answer is a new concept. The name is the nearest, if any.
    NONE = 8  # There is no answer. The name is the nearest, if any.


# All texts are as they were written.
ANSWERS = pa.schema(
    {
        "row": pa.int64(),
        "basis": pa.int8(),
        "confidence": pa.float64(),
        "term": pa.string(),
        "name": pa.string(),  # the one that the ranker found closest
        "terms": pa.list_(pa.string()),  # all names of the row's own code
        "names": pa.list_(pa.string()),  # all names of the concept
        "rival": pa.string(),  # the name of a second concept that fits
        "is_close": pa.bool_(),  # whether the ranker thinks it worth a person's look
        "is_calibrated": pa.bool_(),  # whether the confidence is known to mean what it says
        "was_accepted": pa.bool_(),  # whether an earlier run accepted this same answer
        "verdict": pa.string(),  # the status that a person gave it, if any
        "objection": pa.string(),  # what the task knows against it, or why it has no answer
    }
)
_DEFAULTS: dict[str, object] = {
    "basis": Basis.NAME,
    "rival": "",
    "is_close": True,
    "is_calibrated": True,
    "was_accepted": False,
    "verdict": "",
    "objection": "",
    "terms": [],
    "names": [],
}


def answer_table(**columns: Any) -> pa.Table:
    """It needs `term`, `name` and `confidence`. Rows are numbered from 0, unless `row` is given."""
    size = len(columns["term"])
    columns = {"row": np.arange(size)} | columns
    for name in _DEFAULTS.keys() - columns.keys():
        columns[name] = pa.array([_DEFAULTS[name]], ANSWERS.field(name).type).take(np.zeros(size, int))
    return pa.table(columns, schema=ANSWERS)
