"""All that people and an earlier map have said of a sheet's rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import pyarrow as pa

from atomlink.commands.link_index import StoredLinker
from atomlink.console import warn
from atomlink.formats.curies import table_identity
from atomlink.formats.mappings.links import sheet_ids
from atomlink.formats.mappings.omop import OMOP
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdict_files import VerdictFile
from atomlink.formats.mappings.verdicts import Verdict, Word
from atomlink.formats.tabular.term_sheets import TermSheet
from atomlink.formats.tabular.terms import NO_SOURCE, code_for
from atomlink.matching.tasks.link.code_targets import CodeTargets
from atomlink.matching.verdicts.review import Bound, Review, Target
from atomlink.matching.verdicts.rows import Rows


@dataclass
class Carried:
    """What an earlier map says of this sheet's rows."""

    verdicts: list[Bound] = field(default_factory=list)
    accepted: dict[int, Target] = field(default_factory=dict)  # by atomlink
    rows: set[int] = field(default_factory=set)
    dropped: int = 0  # its rows that this sheet lacks

    def counts(self, review: Review, statuses: Sequence[str]) -> dict[str, int]:
        """Each row of the sheet is of one kind."""
        kinds = Counter(
            dict.fromkeys(("kept", "merged", "moved", "retired", "renamed", "changed", "open", "new"), 0)
        )
        for row, status in enumerate(statuses):
            bounds = review.deciding.get(row) or review.standing.get(row) or []
            targets = [bound.target for bound in bounds if bound.verdict.verdict == Word.ACCEPT]
            target = targets[-1] if targets else self.accepted.get(row)
            if row not in self.rows:
                kinds["new"] += 1
            elif row in review.deciding or (target and status == Status.ACCEPTED):
                kinds["merged" if target and target.change else "kept"] += 1
            else:
                kinds[(target.change if target.doubt else "changed") if target else "open"] += 1
        return dict(kinds) | {"dropped": self.dropped}


@dataclass(frozen=True)
class SheetVerdicts:
    """Ties verdicts to a sheet's rows and to the release's codes."""

    sheet: TermSheet
    stored: StoredLinker
    to: Sequence[str]

    @cached_property
    def ids(self) -> pa.Array:
        return sheet_ids(self.sheet)

    @cached_property
    def rows(self) -> Rows:
        sources, codes = (self.sheet.own(role).to_pylist() for role in ("source", "code"))
        names = [(term.strip(),) for term in self.sheet.terms.to_pylist()]

        def curie_of(row: int) -> str:
            return table_identity(sources[row] or NO_SOURCE, codes[row] or code_for(names[row][0]))[0]

        return Rows(self.ids.to_pylist(), sources, codes, names, curie_of)

    def bound(self, verdicts: Sequence[Verdict], unlisted: list[Verdict] | None = None) -> list[Bound]:
        """With `unlisted`, the verdicts may be of another edition of the list or of the release."""
        if not verdicts:
            return []
        targets = CodeTargets(verdicts, self.stored.linker.dictionary.codes, self.stored.history, self.to)
        target_of = partial(targets.target_of, is_carried_over=unlisted is not None)
        return self.rows.bound(targets.as_edited(verdicts), target_of, unlisted)

    def listed(self, verdicts: Sequence[Verdict]) -> list[Bound]:
        """Of another edition of the list. A warning counts those on rows that this one lacks."""
        unlisted: list[Verdict] = []
        bounds = self.bound(verdicts, unlisted)
        if unlisted:
            warn(
                f"{len(unlisted):,} verdict(s) are on rows that this list lacks, "
                f"as at {unlisted[0].place}. Only that file keeps them."
            )
        return bounds

    def carried(self, earlier: VerdictFile) -> Carried:
        carried, accepted = Carried(self.listed(earlier.verdicts)), []
        carried.rows = {bound.row for bound in carried.verdicts}
        for written in earlier.rows:
            rows = self.rows.of(written)
            carried.rows.update(rows)
            carried.dropped += not rows
            if rows and written.verdict and written.target:
                accepted.append(written)
        carried.accepted = {bound.row: bound.target for bound in self.bound(accepted, [])}
        return carried


def without_exported(files: Sequence[Sequence[Bound]]) -> list[Sequence[Bound]]:
    """Usagi's file has a verdict that atomlink exported as an OMOP id, under the same name and time."""

    def signature(bound: Bound) -> tuple[int, str, str, str]:
        return bound.row, bound.verdict.verdict, bound.verdict.reviewer, bound.verdict.date

    if not any(own.verdict.target_source == OMOP for file in files for own in file):
        return list(files)
    originals = {signature(own) for file in files for own in file if own.verdict.target_source != OMOP}
    return [
        [own for own in file if own.verdict.target_source != OMOP or signature(own) not in originals]
        for file in files
    ]
