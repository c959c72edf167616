"""One term's answer as `link` gives it, and then its other candidates, with all that is known of each."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.limits import MAX_NAME
from atomlink.matching.catalog.codes import DETAILS
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.matching.tasks.link.linker import LinkOptions, TermLinker
from atomlink.matching.tasks.link.scope import Wanted


def lookup(linker: TermLinker, term: str, wanted: Wanted, top: int) -> dict[str, Any]:
    if len(term) > MAX_NAME:
        raise InputError(f"A term has {len(term):,} characters, and the limit is {MAX_NAME:,}.")
    (best,) = linker.link(pa.array([term]), LinkOptions(wanted, best_guess=True, top=top)).to_pylist()
    status, reason = best.pop("link_status"), best.pop("link_reason")
    others = linker.candidates([term], (), wanted, top + 1).drop_columns("row").to_pylist()
    shown = [best, *(row for row in others if row["link_concept"] != best["link_concept"])]
    candidates = [
        {key.removeprefix("link_"): value for key, value in row.items()}
        | _details(row["link_concept"], linker.dictionary, linker.scope(wanted).sources)
        for row in shown[:top]
        if row["link_concept"]
    ]
    return {"term": term, "status": status, "reason": reason, "candidates": candidates}


def _details(cui: str, dictionary: Dictionary, sources: list[int]) -> dict[str, Any]:
    catalog, codes = dictionary.catalog, dictionary.codes
    concept = pc.index(codes.cuis, cui).as_py()
    entries, parents = codes.entries(np.array([concept])).values, catalog.parents.row(concept)
    entries = entries[codes.has_code[entries] & (np.isin(codes.source[entries], sources) | (not sources))]
    return {
        "codes": [
            {
                "source": codes.source_of(own),
                "code": codes.code[own].as_py(),
                "name": codes.label[own].as_py(),
            }
            | {name: value for name in DETAILS if (value := getattr(codes, name)[own].as_py())}
            for own in entries.tolist()
        ],
        "names": catalog.names.texts.take(catalog.distinct.row(concept)).to_pylist(),
        "parents": pa.table(
            {"concept": codes.cuis.take(parents), "name": codes.labels_of(parents)}
        ).to_pylist(),
    }
