"""Terms in, answers out, a few thousand at a time."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import check_precision
from atomlink.console import progress
from atomlink.errors import InputError
from atomlink.formats.limits import MAX_NAME
from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.mappings.statuses import Status
from atomlink.machine import collecting_garbage_rarely
from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.decisions import decide
from atomlink.matching.index.index import Candidates, Index
from atomlink.matching.ranker import Ranker
from atomlink.matching.tasks.link.choices import Choices
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.matching.tasks.link.examples import Refusals
from atomlink.matching.tasks.link.lessons import CANDIDATES as WITH_EXAMPLES
from atomlink.matching.tasks.link.lessons import Lessons
from atomlink.matching.tasks.link.ranked_answers import ranked_answers
from atomlink.matching.tasks.link.readings import readings
from atomlink.matching.tasks.link.scope import Scope, Wanted
from atomlink.matching.vetting import CONFIDENCE
from atomlink.numeric.arrays import Array, ranks_by, run_offsets, slices_of_weight
from atomlink.text.free_text import as_typed
from atomlink.text.meaning import Relation, relations
from atomlink.text.usage import Usage

CANDIDATES, MOST_CANDIDATES = 30, 100
WITHIN = 0.3  # of the best candidate's score. One that lies further behind all but never wins.
_TERMS_AT_ONCE = 2500
_USUAL_LETTERS = 100  # A longer term counts as several, so that memory stays bounded.
_UNEXPLAINED = 0.8  # the confidence in a name that is spelt as the term, but for what no rule explains
_Finder = Callable[[pa.Array, Scope], tuple[pa.Table, pa.Table]]


@dataclass(frozen=True)
class LinkOptions:
    wanted: Wanted = field(default_factory=Wanted)
    precision: float = 0.98
    best_guess: bool = False
    top: int = 1

    def __post_init__(self) -> None:
        check_precision(self.precision)
        if not 1 <= self.top <= MOST_CANDIDATES:
            raise InputError(f"--top is {self.top}, and must lie between 1 and {MOST_CANDIDATES}.")


LinkParts = Callable[[list[pa.Array], LinkOptions], Iterable[pa.Table]]


class Known(NamedTuple):
    """What is known of one row beside its term."""

    rejected: Collection[int] = ()
    accepted: int = NONE  # by an earlier run
    objection: str = ""


def without_guesses(answers: pa.Table) -> pa.Table:
    """Rows without a match lose their concept."""
    is_blank = pc.equal(answers["link_status"], Status.NO_MATCH.value)
    blanked = [pc.if_else(is_blank, None, column) for column in answers.columns[:5]]
    return pa.table([*blanked, *answers.columns[5:]], schema=answers.schema)


@dataclass(frozen=True)
class TermLinker:
    dictionary: Dictionary
    index: Index
    ranker: Ranker
    lessons: Lessons | None = None
    refusals: Refusals = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)  # for a term, why its example cannot be followed
    _scopes: dict[Wanted, Scope] = field(default_factory=dict)

    @cached_property
    def usage(self) -> Usage:
        return self.dictionary.usage.taught(self.lessons.swaps) if self.lessons else self.dictionary.usage

    def scope(self, wanted: Wanted) -> Scope:
        """The latest is kept, as it may take seconds to make."""
        if not (scope := self._scopes.get(wanted)):
            self._scopes.clear()
            scope = self._scopes[wanted] = Scope.of(wanted, self.dictionary, self.index)
        return scope

    def rank(
        self, terms: list[str], scope: Scope, top: int = 1, rejected: Sequence[Collection[int]] = ()
    ) -> Choices:
        """With at least `top` candidates for each term, if so many are at all close."""
        catalog, limit = self.dictionary.catalog, max(top, WITH_EXAMPLES if self.lessons else CANDIDATES)
        queries = self.index.read(readings(terms, self.dictionary.long_form_of), np.arange(len(terms)))
        within = np.inf if top > 1 or rejected or self.lessons or self.refusals else WITHIN
        candidates = reduce(
            Candidates.union, (own.candidates(queries, catalog, limit, within) for own in scope.indexes)
        )
        if self.lessons:
            evidence = self.lessons.names.evidence(
                self.ranker, queries, catalog, self.index, candidates, self.usage
            )
            choices = Choices.of_evidence(evidence, self.lessons, catalog)
            choices = Choices.of_same_terms(terms, self.lessons).then(choices)
        else:
            choices = Choices.of_names(
                self.ranker.judge(queries, catalog, self.index, candidates, self.usage), catalog
            )
        refused = self._refused(terms, rejected)
        choices = Choices.of_codes(terms, self.dictionary).then(choices).without(refused)
        # An ancestor that stands in may have been refused too.
        return choices.ranked(scope, catalog, (self.lessons or self.ranker).calibration).without(refused)

    def link(self, terms: pa.Array, options: LinkOptions, link_parts: LinkParts | None = None) -> pa.Table:
        """`LINK_COLUMNS`, with a row for each term. `link_parts` may share the work out."""
        numbered = pc.utf8_trim_whitespace(terms.fill_null("")).dictionary_encode()
        distinct, tables = numbered.dictionary, [LINK_COLUMNS.empty_table()]
        weights = 1 + np.asarray(pc.binary_length(distinct)) // _USUAL_LETTERS
        parts = [pa.concat_arrays([distinct[part]]) for part in slices_of_weight(weights, _TERMS_AT_ONCE)]
        with progress("link", len(parts) > 1) as bar:
            for table in (
                link_parts(parts, options) if link_parts else (self.link_part(own, options) for own in parts)
            ):
                tables.append(table)
                bar.update(sum(map(len, tables)), len(distinct))
        return pa.concat_tables(tables).take(numbered.indices)

    @collecting_garbage_rarely()
    def link_part(self, terms: pa.Array, options: LinkOptions) -> pa.Table:
        scope, rows, tables = self.scope(options.wanted), np.zeros(0, int), []
        if not (self.lessons or self.refusals or self.doubts):  # Those may give any name another meaning.
            rows, table = self._linked(self._of_unique_names, options, scope, terms)
            tables.append(table)
        if len(others := np.setdiff1d(np.arange(len(terms)), rows)):
            order, table = self._linked(self._ranked, options, scope, terms.take(others))
            rows, tables = np.append(rows, others[order]), [*tables, table]
        return pa.concat_tables(tables).take(np.argsort(rows))

    def relink(self, terms: pa.Array, known: Sequence[Known], options: LinkOptions) -> pa.Table:
        """As `link`, for rows of which more is known than their terms."""
        scope, tables = self.scope(options.wanted), [LINK_COLUMNS.empty_table()]
        for start in range(0, len(terms), _TERMS_AT_ONCE):
            part = slice(start, start + _TERMS_AT_ONCE)
            find = partial(self._ranked, known=known[part])
            rows, table = self._linked(find, options, scope, pc.utf8_trim_whitespace(terms[part]))
            tables.append(table.take(np.argsort(rows)))
        return pa.concat_tables(tables)

    def candidates(
        self, terms: list[str], rejected: Sequence[Collection[int]], wanted: Wanted, top: int
    ) -> pa.Table:
        """Each term's likeliest concepts in turn: the columns that name one, and the term's `row`."""
        scope, tables = self.scope(wanted), []
        for start in range(0, len(terms) or 1, _TERMS_AT_ONCE):
            part = [term.strip()[:MAX_NAME] for term in terms[start : start + _TERMS_AT_ONCE]] or [""]
            choices = self.rank(part, scope, top, rejected[start : start + _TERMS_AT_ONCE])
            choices = choices.take(np.flatnonzero(ranks_by(choices.term, choices.logit) < top))
            tables.append(self._codes_of(choices, scope).append_column("row", [choices.term + start]))
        return pa.concat_tables(tables)

    def codes_of(self, concepts: Array, entries: Array, wanted: Wanted) -> pa.Table:
        """The columns that name these concepts: by the given code of each, if it is not NONE."""
        chosen = self._entries(concepts, self.scope(wanted), np.full(len(concepts), NONE), entries)
        return self._columns(concepts, np.where(entries == NONE, chosen, entries), np.ones(len(concepts)))

    def are_examples(self, terms: list[str], concepts: Sequence[int]) -> Array:
        """Whether an example gives each term that concept."""
        if not (self.lessons and terms):
            return np.zeros(len(terms), bool)
        rows = self.lessons.of_same_terms(terms)
        agrees = self.lessons.examples.concept[rows.values] == np.array(concepts)[rows.owners]
        return np.bincount(rows.owners, agrees, len(terms)) > 0

    def _refused(self, terms: list[str], rejected: Sequence[Collection[int]]) -> list[tuple[int, int]]:
        refused = [(at, own) for at, concepts in enumerate(rejected) for own in concepts]
        if self.refusals:
            refused += [
                (at, own) for at, term in enumerate(terms) for own in self.refusals.get(as_typed(term), ())
            ]
        return refused

    def _linked(
        self, find: _Finder, options: LinkOptions, scope: Scope, part: pa.Array
    ) -> tuple[Array, pa.Table]:
        """The rows that this way of finding answers, and their `LINK_COLUMNS`."""
        answers, codes = find(part, scope)
        decided = decide(answers, options.precision, self.usage)
        table = pa.table([*codes.columns, decided["status"], decided["wording"]], schema=LINK_COLUMNS)
        return decided["row"].to_numpy(), table if options.best_guess else without_guesses(table)

    def _of_unique_names(self, part: pa.Array, scope: Scope) -> tuple[pa.Table, pa.Table]:
        """The answers and codes of the terms that need no ranking."""
        catalog = self.dictionary.catalog
        rows, names = self.dictionary.unique_names(part, self.index)
        relation = relations(part.take(rows), catalog.names.texts.take(names), self.usage)
        # Where a name that is spelt alike turns out to be an opposite, the ranker may know a better one.
        is_kept = scope.allowed[catalog.concept_of[names]] & (relation != Relation.OPPOSITE)
        rows, names, relation = rows[is_kept], names[is_kept], relation[is_kept]
        concepts = catalog.concept_of[names]
        confidence = np.array([CONFIDENCE.get(kind, _UNEXPLAINED) for kind in Relation])[relation]
        answers = answer_table(
            row=rows,
            confidence=confidence,
            term=part.take(rows),
            name=catalog.names.texts.take(names),
            names=catalog.written(concepts),
        )
        return answers, self._columns(
            concepts, self._entries(concepts, scope, names, np.full(len(rows), NONE)), confidence
        )

    def _ranked(self, part: pa.Array, scope: Scope, known: Sequence[Known] = ()) -> tuple[pa.Table, pa.Table]:
        """The answers and codes of all the terms."""
        given = part.to_pylist()
        terms = [term if len(term) <= MAX_NAME else "" for term in given]
        choices = self.rank(terms, scope, rejected=[own.rejected for own in known])
        best = run_offsets(choices.term)[:-1]
        others = np.setdiff1d(np.arange(len(terms)), choices.term[best])
        answers = ranked_answers(terms, choices, best, self.dictionary), self._unanswered(given, others)
        rows = pa.array(np.arange(len(terms)), mask=np.arange(len(terms)) >= len(best))
        table = pa.concat_tables(answers)
        if known or self.refusals or self.doubts:
            concepts = [*choices.concept[best].tolist(), *[NONE] * len(others)]
            table = self._with_known(table, concepts, terms, known or [Known()] * len(terms))
        return table, self._codes_of(choices.take(best), scope).take(rows)

    def _with_known(
        self, answers: pa.Table, concepts: list[int], terms: list[str], known: Sequence[Known]
    ) -> pa.Table:
        """No rejection and no new release changes an accepted answer without a person's look."""
        rows = answers.select(["row", "objection", "is_close"]).to_pylist()
        for row, concept in zip(rows, concepts, strict=True):
            own, term = known[row["row"]], as_typed(terms[row["row"]])
            row["was_accepted"] = concept == own.accepted != NONE
            if own.objection or term in self.doubts:
                row["objection"] = own.objection or self.doubts[term]
            elif own.accepted not in (NONE, concept):
                row["objection"] = (
                    f"it was accepted as {self.dictionary.codes.cuis[own.accepted]} in the earlier map"
                )
            elif self.refusals.get(term):
                row["objection"] = "an example rejects another concept for this term"
            row["is_close"] |= own.accepted != NONE or term in self.doubts
        for name in ("objection", "is_close", "was_accepted"):
            answers = answers.set_column(
                answers.column_names.index(name), name, pa.array([row[name] for row in rows])
            )
        return answers

    def _unanswered(self, terms: list[str], rows: Array) -> pa.Table:
        """The answers of those that have no candidate."""
        texts, nothing = [terms[row] for row in rows], np.zeros(len(rows))
        return answer_table(
            row=rows,
            basis=np.full(len(rows), Basis.NONE),
            confidence=nothing,
            term=texts,
            name=[""] * len(rows),
            is_close=nothing.astype(bool),
            verdict=[
                Status.NO_MATCH if NONE in self.refusals.get(as_typed(text), ()) else "" for text in texts
            ],
            objection=[
                f"over {MAX_NAME:,} characters" if len(text) > MAX_NAME else "" if text else "empty"
                for text in texts
            ],
        )

    def _codes_of(self, choices: Choices, scope: Scope) -> pa.Table:
        entries = self._entries(choices.concept, scope, choices.catalog_name, choices.entry)
        return self._columns(choices.concept, entries, choices.confidence)

    def _entries(self, concepts: Array, scope: Scope, names: Array, named: Array) -> Array:
        return self.dictionary.codes.chosen(
            concepts, scope.sources, self.dictionary.catalog.twins(names), named
        )

    def _columns(self, concepts: Array, entries: Array, confidence: Array) -> pa.Table:
        codes = self.dictionary.codes
        columns = [
            codes.cuis.take(concepts),
            codes.label.take(entries),
            codes.sources.take(codes.source[entries]),
            codes.code.take(pa.array(entries, mask=~codes.has_code[entries])),
            np.floor(confidence * 10_000 + 1e-3) / 10_000,  # Down, so that it agrees with the status.
        ]
        return pa.table(columns, names=LINK_COLUMNS.names[: len(columns)])
