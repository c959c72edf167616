"""A user's trusted mappings, with their codes looked up in the release."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.mappings.examples import Example
from atomlink.matching.data.catalog import NONE
from atomlink.matching.linking.concept_codes import ConceptCodes
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import as_typed


class Examples(NamedTuple):
    """Distinct pairs of a term, in the form of `as_typed`, and what it means."""

    terms: pa.Array
    concept: Array
    entry: Array  # the code that was given, or NONE for a concept
    uses: Array

    def take(self, rows: Array) -> "Examples":
        return Examples(self.terms.take(rows), *(column[rows] for column in self[1:]))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr([column.tolist() for column in self]).encode()).hexdigest()


class _Meaning(NamedTuple):
    concept: int
    entry: int
    source: str
    is_correction: bool = False


Refusals = dict[str, set[int]]  # for a term, the concepts that it does not mean; with NONE, all


def resolve(
    given: Sequence[Example], codes: ConceptCodes, sources: Sequence[str]
) -> tuple[Examples, Refusals]:
    """`sources` settle a code that several sources use."""
    book, votes = _CodeBook(given, codes, sources), defaultdict[tuple[str, int], Counter[int]](Counter)
    refusals: Refusals = {}
    for example in given:
        if example.verdict in ("new", "ignore"):
            refusals.setdefault(as_typed(example.term), set()).add(NONE)
        elif (meaning := book.meaning(example)) and example.verdict == "reject" and not meaning.is_correction:
            refusals.setdefault(as_typed(example.term), set()).add(meaning.concept)
        elif meaning:
            votes[as_typed(example.term), meaning.concept][meaning.entry] += 1
    rows = [(*pair, own.most_common(1)[0][0], own.total()) for pair, own in sorted(votes.items())]
    numbers = np.array([row[1:] for row in rows], np.int64).reshape(-1, 3).T.copy()
    return Examples(pa.array([row[0] for row in rows], pa.string()), *numbers), refusals


class _CodeBook:
    """What the codes that the examples use stand for."""

    def __init__(self, given: Sequence[Example], codes: ConceptCodes, sources: Sequence[str]) -> None:
        self.codes, self.preferred = codes, {source.casefold() for source in sources}
        used = {text for example in given for text in (example.code, example.concept)} - {""}
        wanted = pa.array([*used, *(text.partition(":")[2] for text in used)], pa.string())
        entries = np.flatnonzero(np.asarray(pc.is_in(codes.code, wanted)) & codes.has_code)
        self.by_code: dict[str, list[_Meaning]] = defaultdict(list)
        for entry, concept in zip(entries.tolist(), codes.concept_of(entries).tolist(), strict=True):
            source = codes.source_of(entry).casefold()
            self.by_code[codes.code[entry].as_py()].append(_Meaning(concept, entry, source))
        shown = pa.array({example.shown_name for example in given}, pa.string())
        self.labels = set(codes.label.filter(pc.is_in(codes.label, shown)).to_pylist())
        concepts = np.flatnonzero(pc.is_in(codes.cuis, wanted))
        self.by_cui = {codes.cuis[at].as_py(): _Meaning(at, NONE, "") for at in concepts.tolist()}

    def meaning(self, example: Example) -> _Meaning | None:
        """None for a row of `link`'s output that was not accepted, and that nobody has corrected."""
        of_code = self._of_code(example.code, example.source)
        of_concept = [self.by_cui[example.concept]] if example.concept in self.by_cui else []
        for text, found in ((example.code, of_code), (example.concept, of_concept)):
            # Another release may lack the concept of an earlier output, and still have its code.
            if text and not found and not (found is of_concept and self._is_shown(of_code, example)):
                raise InputError(
                    f"{example.place}: the release has no code or concept {text!r}. "
                    "Correct or remove this example."
                )
        agreed = [own for own in of_code if of_concept and own.concept == of_concept[0].concept]
        # Where a reviewer changed one of the two, the name that was shown belongs to the other.
        is_changed = of_concept and of_code and not agreed and self._is_shown(of_code, example)
        found = agreed or (of_concept if is_changed else of_code) or of_concept
        is_correction = self._is_correction(example, found, bool(of_code and of_concept and not agreed))
        if example.verdict in ("review", "no_match") and not is_correction:
            return None
        if len({own.concept for own in found}) > 1:
            found = [own for own in found if own.source in self.preferred] or found
        if len({own.source for own in found}) > 1 and len({own.concept for own in found}) > 1:
            named = [self.codes.source_of(own.entry) for own in found]
            raise InputError(
                f"{example.place}: the code {example.code} means different things in {', '.join(named)}. "
                f"Write it as {named[0]}:{example.code}, or add a source column."
            )
        return found[0]._replace(is_correction=is_correction)

    def _is_correction(self, example: Example, found: Sequence[_Meaning], ends_differ: bool) -> bool:
        """Its code and concept differ, its name is another's, or it had none and was filled in."""
        if not example.shown_name:
            return ends_differ or (example.verdict == "no_match" and not example.was_guessed)
        return ends_differ or (example.shown_name in self.labels and not self._is_shown(found, example))

    def _of_code(self, code: str, source: str) -> list[_Meaning]:
        prefix, _, local = code.partition(":")
        found = self.by_code.get(code) or [
            own for own in self.by_code.get(local, ()) if own.source == prefix.casefold()
        ]
        cui = local if prefix in ("UMLS", "CUI") else code
        found = found or ([self.by_cui[cui]] if cui in self.by_cui else [])
        return [own for own in found if own.source == source.casefold()] or found

    def _is_shown(self, meanings: Sequence[_Meaning], example: Example) -> bool:
        entries = self.codes.entries(np.array([own.concept for own in meanings], int)).values
        return example.shown_name in [label.strip() for label in self.codes.label.take(entries).to_pylist()]
