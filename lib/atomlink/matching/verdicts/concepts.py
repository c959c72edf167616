"""What the CUIs in verdicts are in this release. One that has been merged stands for its successor."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.mappings.verdicts import NEW, Verdict, Word
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.verdicts.review import ABSENT, IGNORED, Target


class Concepts:
    def __init__(self, names: Collection[str], cuis: pa.Array, retired: pa.Table, release: str) -> None:
        """`names` are all that will be asked for, and `retired` is MRCUI."""
        self.release = release
        merges = retired.filter(pc.field("relation") == "SY")
        successor = dict(zip(merges["cui"].to_pylist(), merges["successor"].to_pylist(), strict=True))
        chains = {name: _successors(name, successor) for name in names}
        wanted = pa.array({cui for chain in chains.values() for cui in chain}, pa.string())
        place_of = dict(zip(wanted.to_pylist(), pc.index_in(wanted, cuis).to_pylist(), strict=True))
        gone = set(wanted.filter(pc.is_in(wanted, retired["cui"].combine_chunks())).to_pylist())
        self._targets: dict[str, Target] = {}
        for name, chain in chains.items():
            if current := next((cui for cui in chain if place_of[cui] is not None), None):
                self._targets[name] = Target(
                    place_of[current], change="" if current in chain[:2] else "merged"
                )
            elif not gone.isdisjoint(chain):
                self._targets[name] = retired_target(name)

    def find(self, name: str) -> Target | None:
        return self._targets.get(name)

    def target_of(self, verdict: Verdict, is_carried_over: bool = False) -> Target:
        return plain_target(verdict) or self.find(verdict.concept) or self.absent(verdict, is_carried_over)

    def absent(self, verdict: Verdict, is_carried_over: bool) -> Target:
        """What this release does not know is a mistake, unless another release may have had it."""
        was_known = (is_carried_over or bool(verdict.origin)) and not verdict.is_typed
        if was_known or verdict.verdict == Word.REJECT or verdict.release not in ("", self.release):
            return retired_target(verdict.target)
        if verdict.target_code:
            raise InputError(f"{verdict.place}: the release has no code or concept {verdict.target_code!r}.")
        raise InputError(
            f"{verdict.place}: the concept {verdict.concept} is not in the release. "
            f"Write a current CUI, or {NEW}."
        )


def plain_target(verdict: Verdict) -> Target | None:
    """That of a verdict that names nothing of the release."""
    if verdict.verdict not in (Word.ACCEPT, Word.REJECT):
        return Target(IGNORED)
    return Target(NONE) if verdict.concept == NEW else None


def retired_target(name: str) -> Target:
    return Target(ABSENT, change="retired", doubt=f"it was {name}, which this release no longer has")


def _successors(name: str, successor: dict[str, str]) -> list[str]:
    """The name, the same without the prefix that SSSOM gives a CUI, and what that was merged into in turn."""
    chain = [name, name.removeprefix("UMLS:").removeprefix("CUI:")]
    while (later := successor.get(chain[-1])) and later not in chain:
        chain.append(later)
    return chain
