"""The columns that `--top` adds to a map."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.tasks.link.linker import LinkOptions, TermLinker
from atomlink.numeric.arrays import Ragged


def runners_up(
    linker: TermLinker,
    terms: pa.Array,
    first: pa.ChunkedArray,
    rejected: Mapping[int, Collection[int]],
    options: LinkOptions,
) -> dict[str, pa.Array]:
    """The columns of each row's candidates after its `first`, such as link_code_2."""
    keys = [(term, tuple(rejected.get(row, ()))) for row, term in enumerate(terms.to_pylist())]
    number = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    found = linker.candidates(
        [term for term, _ in number], [own for _, own in number], options.wanted, options.top
    )
    listed = Ragged.grouping(found["row"].to_numpy(), np.arange(len(found)), len(number))
    listed = listed.take(np.array([number[key] for key in keys], int))
    is_other = (
        pc.not_equal(found["link_concept"].take(listed.values), first.take(listed.owners))
        .fill_null(True)
        .to_numpy()
    )
    places = Ragged.grouping(listed.owners[is_other], listed.values[is_other], len(terms)).padded(
        options.top - 1, NONE
    )
    return {
        f"{name}_{rank}": found[name].take(pa.array(place, mask=place == NONE))
        for rank, place in enumerate(places.T, 2)
        for name in LINK_COLUMNS.names[:5]
    }
