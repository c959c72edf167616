"""`embed`: a user's terms in, and their vectors out."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from atomlink.formats.limits import check_name
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array
from atomlink.results import Json, stage_result
from atomlink.storage import Location
from atomlink.text.free_text import UNTAGGED
from atomlink.text.names import Names

_VECTORS_AT_ONCE = 20_000


def vectors_of(terms: pa.Array, encoder: SubwordEncoder) -> Array:
    """At unit length, or all zero for a term without a word."""
    for row in np.flatnonzero(pc.greater(pc.utf8_length(terms), 1000)).tolist():
        check_name(terms[row].as_py(), f"Term {row + 1}")
    names = Names.of(terms, UNTAGGED)
    return (encoder.name_vectors(names) * (names.keys != 0)[:, None]).astype(np.float32)


def embed(terms: pa.Array, encoder: SubwordEncoder, out: Location) -> Json:
    started, width = time.monotonic(), encoder.shape.width
    schema = pa.schema({"term": pa.string(), "vector": pa.list_(pa.float32(), width)})
    with out.replacing() as stream, pq.ParquetWriter(stream, schema) as writer:
        for start in range(0, len(terms), _VECTORS_AT_ONCE):
            own = terms[start : start + _VECTORS_AT_ONCE]
            vectors = pa.FixedSizeListArray.from_arrays(vectors_of(own, encoder).ravel(), width)
            writer.write(pa.table([own, vectors], schema=schema))
    return {
        **stage_result("embed", False, started),
        "rows": len(terms),
        "dimensions": width,
        "path": str(out),
    }
