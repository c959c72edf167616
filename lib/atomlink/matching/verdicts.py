"""Editors' verdicts, tied to the terms and to the release's concepts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.console import say
from atomlink.errors import InputError
from atomlink.formats.ontology import Entry
from atomlink.formats.reviews import NEW, Verdict
from atomlink.matching.catalog import NONE


@dataclass
class Review:
    """Concepts by number, with NONE for NEW."""

    accepted: dict[int, int] = field(default_factory=dict)
    rejected: set[tuple[int, int]] = field(default_factory=set)

    def covers(self, other: "Review") -> bool:
        """Whether this review has a verdict on all that the other has."""
        open_rejections = {pair for pair in other.rejected - self.rejected if pair[0] not in self.accepted}
        return other.accepted.keys() <= self.accepted.keys() and not open_rejections


def resolve(
    files: Sequence[Sequence[Verdict]], entries: Sequence[Entry], cuis: pa.Array, retired: pa.Table
) -> Review:
    """A later file's verdicts win over an earlier one's. Within a file, they must agree."""
    query_of: dict[tuple[str, str], set[int]] = {}
    for query, entry in enumerate(entries):
        for key in ((entry.source, entry.code), ("", entry.code), ("", entry.curie)):
            query_of.setdefault(key, set()).add(query)
    # The rejection of a concept that is gone for good has done its work.
    named = pa.array([verdict.concept for file in files for verdict in file], pa.string())
    gone = retired.filter((pc.field("relation") == "DEL") & pc.field("cui").isin(named))["cui"].to_pylist()
    files = [[v for v in file if v.is_accepted or v.concept not in gone] for file in files]
    concept_of = _concepts([verdict for file in files for verdict in file], cuis, retired)
    review = Review()
    for file in files:
        own = Review()
        for verdict in file:
            queries = query_of.get((verdict.source, verdict.code), set())
            if len(queries) != 1:
                problem = "several sources have" if queries else "the terms have no"
                raise InputError(
                    f"{verdict.place}: {problem} code {f'{verdict.source} {verdict.code}'.strip()}."
                )
            (query,), concept = queries, concept_of[verdict.concept]
            if verdict.is_accepted:
                is_contradicted = (
                    own.accepted.setdefault(query, concept) != concept or (query, concept) in own.rejected
                )
                review.accepted[query] = concept
                review.rejected.discard((query, concept))
            else:
                is_contradicted = own.accepted.get(query) == concept
                own.rejected.add((query, concept))
                review.rejected.add((query, concept))
                if review.accepted.get(query) == concept:
                    del review.accepted[query]
            if is_contradicted:
                raise InputError(f"{verdict.place}: this contradicts an earlier verdict on {verdict.code}.")
    return review


def _concepts(verdicts: Sequence[Verdict], cuis: pa.Array, retired: pa.Table) -> dict[str, int]:
    """A CUI that has since been merged stands for its successor."""
    first = {verdict.concept: verdict for verdict in reversed(verdicts) if verdict.concept != NEW}
    found = {NEW: NONE}
    if not first:
        return found
    merges = retired.filter(pc.field("relation") == "SY")
    successor = dict(zip(merges["cui"].to_pylist(), merges["successor"].to_pylist(), strict=True))
    chains = {name: _successors(name, successor) for name in first}
    wanted = list({cui for chain in chains.values() for cui in chain})
    place_of = dict(zip(wanted, pc.index_in(pa.array(wanted, pa.string()), cuis).to_pylist(), strict=True))
    followed = 0
    for name, chain in chains.items():
        current = next((cui for cui in chain if place_of[cui] is not None), None)
        if current is None:
            is_retired = pc.index(retired["cui"], chain[-1]).as_py() >= 0
            fate = "has been retired" if is_retired else "is not in the release"
            raise InputError(
                f"{first[name].place}: the concept {name} {fate}. Write a current CUI, or {NEW}."
            )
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
