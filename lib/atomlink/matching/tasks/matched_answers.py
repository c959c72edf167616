"""The matcher's answers, as the table that `decide` reads."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.answers import answer_table
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.ranker import Ranking
from atomlink.numeric.arrays import Array


def matched_answers(
    queries: Catalog, targets: Catalog, ranking: Ranking, asking: Array, concept: Array, **columns: Any
) -> pa.Table:
    """A row for each of the `asking` queries and its concept. One with NONE is set beside its nearest.

    The ranking may have had more names than these catalogs, borrowed from a background. Those never decide.
    """
    proposals = ranking.proposals
    pairs = pa.array(proposals.query.astype(np.int64) * targets.size + proposals.concept)
    wanted = pa.array(asking.astype(np.int64) * targets.size + concept)
    rows = np.where(concept == NONE, ranking.best()[asking], pc.index_in(wanted, pairs).fill_null(NONE))
    compared, query_name, concept_name = (
        np.append(column, NONE)[rows]
        for column in (proposals.concept, proposals.query_name, proposals.concept_name)
    )
    query_name = np.where(
        (rows != NONE) & (query_name < len(queries.names)), query_name, queries.label_rows[asking]
    )
    concept_name = np.where(concept_name < len(targets.names), concept_name, targets.label_rows[compared])
    return answer_table(
        row=asking,
        term=queries.names.texts.take(query_name),
        name=targets.names.texts.take(pa.array(concept_name, mask=rows == NONE)).fill_null(""),
        terms=queries.written(asking),
        names=targets.written(compared),
        **columns,
    )
