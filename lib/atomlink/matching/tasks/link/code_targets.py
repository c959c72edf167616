"""What the codes and concepts in verdicts are in this release: the same, merged, moved or retired."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.errors import InputError
from atomlink.formats.mappings.omop import OMOP
from atomlink.formats.mappings.verdicts import Verdict, Word
from atomlink.matching.catalog.codes import ConceptCodes
from atomlink.matching.verdicts.concepts import Concepts, plain_target, retired_target
from atomlink.matching.verdicts.review import ABSENT, Target

_AN_ID = f"{OMOP}:"


class History(NamedTuple):
    """What is known of the releases before this one."""

    release: str  # this one's name
    retired: pa.Table  # MRCUI
    once_had: Callable[[str], bool]  # whether another release has this code


class _Entry(NamedTuple):
    concept: int
    entry: int
    source: str


class CodeTargets:
    def __init__(
        self, verdicts: Sequence[Verdict], codes: ConceptCodes, history: History, to: Sequence[str]
    ) -> None:
        """The sources `to` settle a code that several sources use."""
        self.codes, self.history, self.preferred = codes, history, {source.casefold() for source in to}
        used = {text for verdict in verdicts for text in (verdict.target_code, verdict.concept)} - {""}
        used |= {text.removeprefix(_AN_ID) for text in used}
        self.concepts = Concepts(used, codes.cuis, history.retired, history.release)
        wanted = pa.array([*used, *(unquote(text.partition(":")[2]) for text in used)], pa.string())
        entries = np.flatnonzero(np.asarray(pc.is_in(codes.code, wanted)) & codes.has_code)
        sources = [source.casefold() for source in codes.sources.to_pylist()]
        self._by_code = defaultdict[str, list[_Entry]](list)
        columns = codes.code.take(entries), codes.concept_of(entries), entries, codes.source[entries]
        for code, concept, entry, source in zip(*(column.tolist() for column in columns), strict=True):
            self._by_code[code].append(_Entry(concept, entry, sources[source]))
        self._known: dict[tuple[str, str, str], Target | None] = {}

    def target_of(self, verdict: Verdict, is_carried_over: bool = False) -> Target:
        if plain := plain_target(verdict):
            return plain
        key = verdict.concept, verdict.target_source, verdict.target_code
        if key not in self._known:
            self._known[key] = self._find(verdict)
        if target := self._known[key]:
            return target
        if verdict.target_source == OMOP:  # Usagi's concept ids stand, whether or not the release has them.
            return Target(ABSENT)
        was_known = is_carried_over or (not verdict.release and self.history.once_had(verdict.target))
        return self.concepts.absent(verdict, was_known)

    def as_edited(self, verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
        """In an output without records, the name tells whether a code or a concept was changed."""
        for verdict in verdicts:
            if not verdict.shown_name:
                yield verdict
                continue
            of_code = {entry.concept for entry in self._entries(verdict.target_source, verdict.target_code)}
            target = self.concepts.find(verdict.concept) or self._of_code(
                verdict._replace(target_code=verdict.concept, target_source="")
            )
            of_concept = {target.concept} - {ABSENT} if target else set()
            changed = verdict._replace(verdict=Word.ACCEPT, shown_name="")
            if (
                of_code
                and of_concept
                and not of_code & of_concept
                and self._has_label(of_code, verdict.shown_name)
            ):
                yield changed._replace(target_source="", target_code="")
            elif (
                of_code
                and not of_code & of_concept
                and not self._has_label(of_code, verdict.shown_name)
                and (of_concept or not verdict.concept)
            ):
                yield changed._replace(concept="")
            elif verdict.verdict != Word.NOTE:
                yield verdict._replace(shown_name="")

    def _find(self, verdict: Verdict) -> Target | None:
        of_concept = self.concepts.find(verdict.concept)
        if not verdict.target_code:
            return of_concept or self._of_code(verdict._replace(target_code=verdict.concept))
        if not verdict.concept:
            return self._of_code_or_id(verdict)
        for own in self._entries(verdict.target_source, verdict.target_code):
            if of_concept and own.concept == of_concept.concept:
                return of_concept._replace(entry=own.entry)
        if not (of_code := self._of_code(verdict)):
            return of_concept and retired_target(verdict.target)._replace(concept=of_concept.concept)
        if not of_concept:  # Only the release's own numbering has changed.
            return of_code._replace(change="merged")
        doubt = f"{verdict.target} has moved from {verdict.concept} to {self.codes.cuis[of_code.concept]}"
        return of_code._replace(change="moved", doubt=doubt)

    def _of_code_or_id(self, verdict: Verdict) -> Target | None:
        """OMOP's concept ids are numbers, as many codes are."""
        code = verdict.target_code
        of_code, of_id = self._of_code(verdict), self.concepts.find(code.removeprefix(_AN_ID))
        if (
            of_code
            and of_id
            and of_code.concept != of_id.concept
            and not verdict.target_source
            and self.codes.is_omop
        ):
            source = self.codes.source_of(of_code.entry)
            raise InputError(
                f"{verdict.place}: {code} is a concept id, and also a code of {source}. Write it as "
                f"{_AN_ID}{code} or as {source}:{code}, or add a source column."
            )
        return of_code or of_id

    def _of_code(self, verdict: Verdict) -> Target | None:
        found = self._entries(verdict.target_source, verdict.target_code)
        if len({own.concept for own in found}) > 1:
            found = [own for own in found if own.source in self.preferred] or found
        if len({own.source for own in found}) > 1 and len({own.concept for own in found}) > 1:
            named = [self.codes.source_of(own.entry) for own in found]
            raise InputError(
                f"{verdict.place}: the code {verdict.target_code} means different things in "
                f"{', '.join(named)}. Write it as {named[0]}:{verdict.target_code}, "
                "or add a source column."
            )
        return Target(found[0].concept, found[0].entry) if found else None

    def _entries(self, source: str, code: str) -> list[_Entry]:
        prefix, _, local = code.partition(":")
        found = self._by_code.get(code) or [
            own for own in self._by_code.get(unquote(local), ()) if own.source == prefix.casefold()
        ]
        # A person who types another source's code may leave the source as it was. An id is never a code.
        return [own for own in found if own.source == source.casefold()] or ([] if source == OMOP else found)

    def _has_label(self, concepts: set[int], name: str) -> bool:
        entries = self.codes.entries(np.array(sorted(concepts), int)).values
        return name in [label.strip() for label in self.codes.label.take(entries).to_pylist()]
