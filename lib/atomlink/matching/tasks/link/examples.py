"""A user's trusted mappings, with their codes looked up in the release."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.formats.mappings.verdicts import Verdict, Word
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.tasks.link.code_targets import CodeTargets
from atomlink.matching.verdicts.review import ABSENT, Bound, merged
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import as_typed


class Examples(NamedTuple):
    """Distinct pairs of a term, in the form of `as_typed`, and what it means."""

    terms: pa.Array
    written: pa.Array  # as one of the examples had the term
    concept: Array
    entry: Array  # the code that was given, or NONE for a concept
    uses: Array

    def take(self, rows: Array) -> "Examples":
        return Examples(
            self.terms.take(rows), self.written.take(rows), *(column[rows] for column in self[2:])
        )

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr([column.tolist() for column in self]).encode()).hexdigest()


Refusals = dict[str, set[int]]  # for a term, the concepts that it does not mean; with NONE, all


def resolve(
    files: Sequence[Sequence[Verdict]], targets: CodeTargets
) -> tuple[Examples, Refusals, dict[str, str]]:
    """Also the terms whose examples this release cannot follow, each with the reason."""
    votes, refusals, doubts = defaultdict[tuple[str, int], Counter[int]](Counter), Refusals(), {}
    # Verdicts on one row of a map replace each other. Every other example is a vote of its own.
    number: dict[object, int] = defaultdict(count().__next__)
    bound = [
        [
            Bound(number[verdict.row or object()], targets.target_of(verdict), verdict)
            for verdict in targets.as_edited(file)
            if verdict.term
        ]
        for file in files
    ]
    review, written = merged(bound), {}
    for row, standing in review.standing.items():
        written[term := as_typed(standing[0].verdict.term)] = standing[0].verdict.term.strip()
        for _, target, verdict in standing:
            if verdict.verdict == Word.REJECT and target.concept >= 0:
                refusals.setdefault(term, set()).add(target.concept)
        if row in review.objections:
            doubts[term] = review.objections[row]
        for _, target, _ in review.deciding.get(row, ())[:1]:
            if target.concept >= 0:
                votes[term, target.concept][target.entry] += 1
            elif target.concept != ABSENT:
                refusals.setdefault(term, set()).add(NONE)
    rows = [(*pair, own.most_common(1)[0][0], own.total()) for pair, own in sorted(votes.items())]
    numbers = np.array([row[1:] for row in rows], np.int64).reshape(-1, 3).T.copy()
    terms = [row[0] for row in rows]
    texts = (pa.array(own, pa.string()) for own in (terms, [written[term] for term in terms]))
    return Examples(*texts, *numbers), refusals, doubts
