"""Terms that are a code, with or without its source and its name: `MSH:D001249`, `J45 Asthma`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.text.comparison import closest_names
from atomlink.text.differences import unexplained

_CODED = re.compile(r"((?:([A-Za-z]\w*):)?((?=[\w.-]*\d)[\w.-]+)):?(?:(?: [-:|])? (.+))?")


class CodedTerm(NamedTuple):
    term: int
    entry: int
    name: str
    is_bare: bool  # with neither source nor name, so that it may only look like that code


def coded_terms(terms: Sequence[str], dictionary: Dictionary) -> Iterator[CodedTerm]:
    codes = dictionary.codes
    matches = [(at, match) for at, term in enumerate(terms) if (match := _CODED.fullmatch(term))]
    if not matches:
        return
    # Some sources' codes have their prefix in them, and others' do not.
    whole, local = (codes.entries_with(pa.array([match[part] for _, match in matches])) for part in (1, 3))
    for place in np.flatnonzero(whole.lengths + local.lengths).tolist():
        at, (_, source, _, rest) = matches[place][0], matches[place][1].groups()
        of_source = [
            entry for entry in local.row(place) if codes.source_of(entry).upper() == str(source).upper()
        ]
        for entry in [*whole.row(place), *of_source]:
            name = codes.label[entry].as_py()
            if rest:
                names = dictionary.catalog.written(codes.concept_of(np.array([entry])))[0].as_py()
                _, name, found = closest_names((rest, name), [], names, dictionary.usage)
                if unexplained(found):
                    continue
            yield CodedTerm(at, int(entry), name, not (source or rest))
