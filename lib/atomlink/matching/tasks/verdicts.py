"""Editors' verdicts, tied to the terms and to the release's concepts."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.mappings.reviews import IGNORE, NEW, Verdict
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.data.catalog import NONE
from atomlink.text.free_text import as_typed

IGNORED = -2  # in place of a concept
_PROBLEMS_SHOWN = 20
_DATE_OR_ROUNDED = re.compile(r"\d+([-/.]\d+){2}|\d+-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d+|[\d.,]+E\+\d+")


@dataclass
class Review:
    """Concepts by number, with NONE for NEW, or IGNORED."""

    accepted: dict[int, int] = field(default_factory=dict)
    rejected: set[tuple[int, int]] = field(default_factory=set)
    new_concepts: dict[int, str] = field(default_factory=dict)
    comments: dict[int, str] = field(default_factory=dict)

    def add(self, query: int, concept: int, is_accepted: bool) -> None:
        """A verdict that wins over those before it."""
        if is_accepted:
            self.accepted[query] = concept
            self.rejected.discard((query, concept))
        else:
            self.rejected.add((query, concept))
            if self.accepted.get(query) == concept:
                del self.accepted[query]

    def covers(self, other: "Review") -> bool:
        """Whether this review has a verdict on all that the other has."""
        open_rejections = {pair for pair in other.rejected - self.rejected if pair[0] not in self.accepted}
        still_open = {query for query, _ in other.accepted.items() - self.rejected}
        return still_open <= self.accepted.keys() and not open_rejections


def resolve(
    files: Sequence[Sequence[Verdict]], entries: Sequence[SourceConcept], cuis: pa.Array, retired: pa.Table
) -> Review:
    """A later file's verdicts win over an earlier one's. Within a file, they must agree."""
    verdicts = [verdict for file in files for verdict in file]
    queries_of, concept_of = _Codes(entries), concept_numbers({v.concept for v in verdicts}, cuis, retired)
    problems = [problem for v in verdicts if (problem := _problem(v, queries_of, concept_of, retired))]
    if problems:
        more = f"\nAnd {len(problems) - _PROBLEMS_SHOWN:,} more." * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN]) + more)
    if spent := sum(verdict.concept not in concept_of for verdict in verdicts):
        say(f"insert: {spent:,} rejected concept(s) are not in the release, so those verdicts are left out")

    review = Review()
    for file in files:
        accepted: dict[int, int] = {}
        # Each run numbers its new concepts afresh, so such a number means something only within one file.
        mark = hashlib.sha256(repr([own.code for own in file]).encode()).hexdigest()[:6]
        said: dict[tuple[int, str], bool] = {}
        # Acceptances go last: where two concepts have since merged, they win over a rejection of the other.
        for verdict in sorted((v for v in file if v.concept in concept_of), key=attrgetter("is_accepted")):
            (query,), concept = queries_of(verdict), concept_of[verdict.concept]
            agrees = said.setdefault((query, verdict.concept), verdict.is_accepted) == verdict.is_accepted
            if not agrees or (verdict.is_accepted and accepted.setdefault(query, concept) != concept):
                raise InputError(f"{verdict.place}: this contradicts another verdict on {verdict.code}.")
            review.add(query, concept, verdict.is_accepted)
            if verdict.is_accepted:
                review.new_concepts[query] = re.sub(r"^NEW\d{6}$", rf"\g<0>-{mark}", verdict.new_concept) * (
                    concept == NONE
                )
            if verdict.comment:
                review.comments[query] = verdict.comment
    return review


class _Codes:
    """The entries that a verdict may be on. A spreadsheet makes 250 of 250.00, so its term has a say."""

    def __init__(self, entries: Sequence[SourceConcept]) -> None:
        self.entries = entries
        self.by_code, self.by_term = (defaultdict[tuple[str, str], set[int]](set) for _ in range(2))
        self.by_value: dict[tuple[str, object], set[int]] = defaultdict(set)
        for query, entry in enumerate(entries):
            self.by_code["", entry.curie].add(query)
            for source in (entry.source, ""):
                self.by_code[source, entry.code].add(query)
                self.by_value[source, _value(entry.code)].add(query)
                for name in entry.names:
                    self.by_term[source, as_typed(name)].add(query)

    def __call__(self, verdict: Verdict) -> set[int]:
        exact = self.by_code[verdict.source, verdict.code]
        named = self.by_term[verdict.source, as_typed(verdict.term)]
        alike = exact | self.by_value[verdict.source, _value(verdict.code)]
        if not verdict.term or exact & named:
            return exact & named or exact
        if not alike and _DATE_OR_ROUNDED.fullmatch(verdict.code):
            return named
        return alike & named or (alike if exact else set())


def _value(code: str) -> object:
    return Decimal(code.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?", code, re.ASCII) else code


def _problem(
    verdict: Verdict,
    queries_of: _Codes,
    concept_of: dict[str, int],
    retired: pa.Table,
) -> str:
    if len(queries := queries_of(verdict)) != 1:
        codes = sorted({queries_of.entries[query].code for query in queries})
        if len(codes) > 1:
            return (
                f"{verdict.place}: the code {verdict.code} may be {' or '.join(codes[:5])}, as a spreadsheet "
                "changes such codes. Review in report.html, or import the codes as text."
            )
        lack = "several sources have" if queries else "the terms have no"
        return f"{verdict.place}: {lack} code {f'{verdict.source} {verdict.code}'.strip()}."
    if verdict.is_accepted and verdict.concept not in concept_of:
        is_retired = pc.index(retired["cui"], _successors(verdict.concept, {})[-1]).as_py() >= 0
        fate = "has been retired" if is_retired else "is not in the release"
        return f"{verdict.place}: the concept {verdict.concept} {fate}. Write a current CUI, or {NEW}."
    return ""


def concept_numbers(names: set[str], cuis: pa.Array, retired: pa.Table) -> dict[str, int]:
    """The numbers of those that the release has. A CUI that has been merged stands for its successor."""
    found = {NEW: NONE, IGNORE: IGNORED}
    if not (names := names - found.keys()):
        return found
    merges = retired.filter(pc.field("relation") == "SY")
    successor = dict(zip(merges["cui"].to_pylist(), merges["successor"].to_pylist(), strict=True))
    chains = {name: _successors(name, successor) for name in names}
    wanted = list({cui for chain in chains.values() for cui in chain})
    place_of = dict(zip(wanted, pc.index_in(pa.array(wanted, pa.string()), cuis).to_pylist(), strict=True))
    followed = 0
    for name, chain in chains.items():
        if current := next((cui for cui in chain if place_of[cui] is not None), None):
            found[name] = place_of[current]
            followed += current not in chain[:2]
    if followed:
        say(f"insert: {followed:,} reviewed concept(s) have been merged, and their verdicts follow")
    return found


def _successors(name: str, successor: Mapping[str, str]) -> list[str]:
    """The name, the same without the prefix that SSSOM gives a CUI, and what that was merged into in turn."""
    chain = [name, name.removeprefix("UMLS:").removeprefix("CUI:")]
    while (later := successor.get(chain[-1])) and later not in chain:
        chain.append(later)
    return chain
