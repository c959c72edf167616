"""Editors' verdicts, tied to the terms and to the release's concepts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.mappings.reviews import NEW, Verdict
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.data.catalog import NONE

_PROBLEMS_SHOWN = 20


@dataclass
class Review:
    """Concepts by number, with NONE for NEW."""

    accepted: dict[int, int] = field(default_factory=dict)
    rejected: set[tuple[int, int]] = field(default_factory=set)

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
        return other.accepted.keys() <= self.accepted.keys() and not open_rejections


def resolve(
    files: Sequence[Sequence[Verdict]], entries: Sequence[SourceConcept], cuis: pa.Array, retired: pa.Table
) -> Review:
    """A later file's verdicts win over an earlier one's. Within a file, they must agree."""
    verdicts = [verdict for file in files for verdict in file]
    queries_of, concept_of = _queries(entries), _concepts({v.concept for v in verdicts}, cuis, retired)
    problems = [problem for v in verdicts if (problem := _problem(v, queries_of, concept_of, retired))]
    if problems:
        more = f"\nAnd {len(problems) - _PROBLEMS_SHOWN:,} more." * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN]) + more)
    if spent := sum(verdict.concept not in concept_of for verdict in verdicts):
        say(f"insert: {spent:,} rejected concept(s) are not in the release, so those verdicts are left out")

    review = Review()
    for file in files:
        accepted: dict[int, int] = {}
        said: dict[tuple[int, str], bool] = {}
        # Acceptances go last: where two concepts have since merged, they win over a rejection of the other.
        for verdict in sorted((v for v in file if v.concept in concept_of), key=attrgetter("is_accepted")):
            (query,), concept = queries_of[verdict.source, verdict.code], concept_of[verdict.concept]
            agrees = said.setdefault((query, verdict.concept), verdict.is_accepted) == verdict.is_accepted
            if not agrees or (verdict.is_accepted and accepted.setdefault(query, concept) != concept):
                raise InputError(f"{verdict.place}: this contradicts another verdict on {verdict.code}.")
            review.add(query, concept, verdict.is_accepted)
    return review


def _queries(entries: Sequence[SourceConcept]) -> dict[tuple[str, str], set[int]]:
    """By source and code, or by the code or the CURIE alone."""
    found: dict[tuple[str, str], set[int]] = {}
    for query, entry in enumerate(entries):
        for key in ((entry.source, entry.code), ("", entry.code), ("", entry.curie)):
            found.setdefault(key, set()).add(query)
    return found


def _problem(
    verdict: Verdict,
    queries_of: dict[tuple[str, str], set[int]],
    concept_of: dict[str, int],
    retired: pa.Table,
) -> str:
    if len(queries := queries_of.get((verdict.source, verdict.code), ())) != 1:
        lack = "several sources have" if queries else "the terms have no"
        return f"{verdict.place}: {lack} code {f'{verdict.source} {verdict.code}'.strip()}."
    if verdict.is_accepted and verdict.concept not in concept_of:
        is_retired = pc.index(retired["cui"], _successors(verdict.concept, {})[-1]).as_py() >= 0
        fate = "has been retired" if is_retired else "is not in the release"
        return f"{verdict.place}: the concept {verdict.concept} {fate}. Write a current CUI, or {NEW}."
    return ""


def _concepts(names: set[str], cuis: pa.Array, retired: pa.Table) -> dict[str, int]:
    """The numbers of those that the release has. A CUI that has been merged stands for its successor."""
    found = {NEW: NONE}
    if not (names := names - {NEW}):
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
