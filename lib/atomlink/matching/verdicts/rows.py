"""Which rows of a list a verdict is on."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from atomlink.errors import InputError
from atomlink.formats.mappings.verdict_rows import code_value
from atomlink.formats.mappings.verdicts import Verdict, Word, row_ids
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.matching.verdicts.review import Bound, Target
from atomlink.text.free_text import as_typed

_Key = TypeVar("_Key")
_PROBLEMS_SHOWN = 20
_DATE_OR_ROUNDED = re.compile(r"\d+([-/.]\d+){2}|\d+-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d+|[\d.,]+E\+\d+")


@dataclass(frozen=True)
class Rows:
    """A list's rows. Several may share an id, and then share their verdicts."""

    ids: Sequence[str]
    sources: Sequence[str]
    codes: Sequence[str]
    names: Sequence[Sequence[str]]
    curie_of: Callable[[int], str]

    @classmethod
    def of_entries(cls, entries: Sequence[SourceConcept]) -> "Rows":
        sources, codes, names = (
            [getattr(entry, part) for entry in entries] for part in ("source", "code", "names")
        )
        ids = row_ids(sources, codes, [own[0] for own in names]).to_pylist()
        return cls(ids, sources, codes, names, lambda row: entries[row].curie)

    def bound(
        self,
        verdicts: Iterable[Verdict],
        target_of: Callable[[Verdict], Target],
        unlisted: list[Verdict] | None = None,
    ) -> list[Bound]:
        """A verdict on a row that is not here is an error, unless `unlisted` collects such ones."""
        found, problems = list[Bound](), []
        for verdict in verdicts:
            try:
                if rows := self.of(verdict):
                    found += self._on(rows, verdict, target_of(verdict))
                elif unlisted is None:
                    what = (
                        f"code {f'{verdict.source} {verdict.code}'.strip()}"
                        if verdict.code
                        else f"term {verdict.term!r}"
                    )
                    raise InputError(
                        f"{verdict.place}: the terms have no {what}. Is this file for another list?"
                    )
                else:
                    unlisted.append(verdict)
            except InputError as error:
                problems.append(str(error))
        if len(problems) > _PROBLEMS_SHOWN:
            problems[_PROBLEMS_SHOWN:] = [f"And {len(problems) - _PROBLEMS_SHOWN:,} more."]
        if problems:
            raise InputError("\n".join(problems))
        return found

    def of(self, verdict: Verdict) -> Sequence[int]:
        """By its id, or else its code, or else its term."""
        if rows := self._by_id.get(verdict.row):
            self._check_cells(verdict, rows[0])
            return rows
        named = self._by_term.get(as_typed(verdict.term), [])
        if not verdict.code:
            return [row for row in named if not (verdict.row and self.codes[row])] if verdict.term else []
        key = verdict.source, verdict.code
        rows = self._by_code.get(key) or self._by_curie.get(key, [])
        if not set(rows) & set(named):  # A spreadsheet makes 250 of 250.00, so the term has a say.
            alike = self._by_value.get((verdict.source, code_value(verdict.code)), [])
            if verdict.term and (rows or set(alike) & set(named)):
                rows = sorted({*rows, *alike})
            elif not rows and _DATE_OR_ROUNDED.fullmatch(verdict.code):
                rows = named
        rows = sorted(set(rows) & set(named)) or rows
        if len(codes := sorted({self.codes[row] for row in rows})) > 1:
            raise InputError(
                f"{verdict.place}: the code {verdict.code} may be {' or '.join(codes[:5])}, as a spreadsheet "
                "changes such codes. Review in the page, or import the codes as text."
            )
        if len({self.sources[row] for row in rows}) > 1:
            raise InputError(
                f"{verdict.place}: several sources have the code {verdict.code}. Add a source column."
            )
        return rows

    def _check_cells(self, verdict: Verdict, row: int) -> None:
        """A record that was copied, or left behind in sorting, stands beside another row's cells."""
        has_its_code = verdict.code == self.codes[row] or code_value(verdict.code) == code_value(
            self.codes[row]
        )
        if not verdict.term or (verdict.term in self.names[row] and (has_its_code or not verdict.code)):
            return
        named = self._by_term.get(as_typed(verdict.term), [])
        others = [own for own in named if verdict.code in ("", self.codes[own])]
        if others and row not in others:
            raise InputError(
                f"{verdict.place}: the record is that of another row, {self.names[row][0]!r}. "
                "Put the row's own back, or empty the cell."
            )

    def _on(self, rows: Sequence[int], verdict: Verdict, target: Target) -> Iterator[Bound]:
        """A verdict takes its row's own cells, unless it was given when the code had another name."""
        for row in rows:
            was_renamed = (
                verdict.row
                and verdict.term
                and verdict.term not in self.names[row]
                and verdict.row != self.ids[row]
                and as_typed(verdict.term) not in map(as_typed, self.names[row])
            )
            if was_renamed and verdict.verdict != Word.NOTE:
                doubt = f"it was decided as {verdict.target} when the code was named “{verdict.term}”"
                yield Bound(row, target._replace(change="renamed", doubt=doubt), verdict)
            else:
                own = verdict._replace(
                    row=self.ids[row], source=self.sources[row], code=self.codes[row], term=self.names[row][0]
                )
                yield Bound(row, target, own)

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return _grouped((key, row) for row, key in enumerate(self.ids))

    @cached_property
    def _by_term(self) -> dict[str, list[int]]:
        return _grouped(
            (key, row) for row, names in enumerate(self.names) for key in set(map(as_typed, names))
        )

    @cached_property
    def _by_code(self) -> dict[tuple[str, str], list[int]]:
        return _grouped(
            (key, row)
            for row, (source, code) in enumerate(zip(self.sources, self.codes, strict=True))
            for key in {(source, code), ("", code)}
        )

    @cached_property
    def _by_curie(self) -> dict[tuple[str, str], list[int]]:
        return _grouped((("", self.curie_of(row)), row) for row in range(len(self.ids)))

    @cached_property
    def _by_value(self) -> dict[tuple[str, object], list[int]]:
        return _grouped(
            (key, row)
            for row, (source, code) in enumerate(zip(self.sources, self.codes, strict=True))
            for key in {(source, code_value(code)), ("", code_value(code))}
        )


def _grouped(pairs: Iterable[tuple[_Key, int]]) -> dict[_Key, list[int]]:
    groups = defaultdict(list)
    for key, row in pairs:
        groups[key].append(row)
    return dict(groups)
