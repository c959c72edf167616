"""Terms in, answers out, a few thousand at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from atomlink.config import check_precision
from atomlink.console import progress
from atomlink.errors import InputError
from atomlink.formats.limits import MAX_NAME
from atomlink.formats.mappings.links import LINK_COLUMNS
from atomlink.formats.mappings.statuses import Status
from atomlink.machine import collecting_garbage_rarely
from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.data.catalog import NONE
from atomlink.matching.decisions import decide
from atomlink.matching.linking.candidates import NO_NAME
from atomlink.matching.linking.example_model import ExampleModel
from atomlink.matching.linking.examples import Refusals
from atomlink.matching.linking.ranked_answers import ranked_answers
from atomlink.matching.linking.ranking import Ranking, rank
from atomlink.matching.linking.release_index import TERMS_AT_ONCE, ReleaseIndex
from atomlink.numeric.arrays import Array, ranks_by, run_offsets, slices_of_weight
from atomlink.text.free_text import as_typed
from atomlink.text.usage import Usage

_USUAL_LETTERS = 100  # A longer term counts as several, so that memory stays bounded.
_UNIQUE_AT_ONCE = 25_000
MOST_CANDIDATES = 100
_Finder = Callable[[pa.Array, Sequence[int], Array | None], tuple[pa.Table, pa.Table]]


@dataclass(frozen=True)
class LinkOptions:
    to: Sequence[str] = ()
    precision: float = 0.98
    best_guess: bool = False
    top: int = 1

    def __post_init__(self) -> None:
        check_precision(self.precision)
        if not 1 <= self.top <= MOST_CANDIDATES:
            raise InputError(f"--top is {self.top}, and must lie between 1 and {MOST_CANDIDATES}.")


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
    release: ReleaseIndex
    examples: ExampleModel | None = None
    refusals: Refusals = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)  # for a term, why its example cannot be followed

    @cached_property
    def usage(self) -> Usage:
        return self.release.usage.taught(self.examples.swaps) if self.examples else self.release.usage

    @collecting_garbage_rarely()
    def link(self, terms: pa.Array, options: LinkOptions, threads: int = 1) -> pa.Table:
        """`LINK_COLUMNS`, with a row for each term."""
        sources, allowed = self._wanted(options.to)
        numbered = pc.utf8_trim_whitespace(terms.fill_null("")).dictionary_encode()
        distinct, wanted = numbered.dictionary, (options, sources, allowed)
        is_left, done, tables = np.ones(len(distinct), bool), [], [LINK_COLUMNS.empty_table()]
        ways = (self._of_unique_names, _UNIQUE_AT_ONCE), (self._ranked, TERMS_AT_ONCE)
        with self._mapper(threads if len(distinct) > TERMS_AT_ONCE else 1) as mapped, progress("link") as bar:
            for way, size in ways:
                rows = np.flatnonzero(is_left)
                weights = 1 + np.asarray(pc.binary_length(distinct))[rows] // _USUAL_LETTERS
                parts = [rows[part] for part in slices_of_weight(weights, size)]
                answers = mapped(partial(self._linked, way, *wanted), map(distinct.take, parts))
                for part, (answered, table) in zip(parts, answers, strict=True):
                    is_left[part[answered]] = False
                    done.append(part[answered])
                    tables.append(table)
                    bar.update(len(distinct) - is_left.sum(), len(distinct))
        place = np.argsort(np.concatenate([np.zeros(0, int), *done]))
        return pa.concat_tables(tables).take(place[np.asarray(numbered.indices)])

    def lookup(self, term: str, to: Sequence[str], top: int) -> dict[str, Any]:
        """The term's answer as `link` gives it, and then its other candidates."""
        if len(term) > MAX_NAME:
            raise InputError(f"A term has {len(term):,} characters, and the limit is {MAX_NAME:,}.")
        (best,) = self.link(pa.array([term]), LinkOptions(to, best_guess=True, top=top)).to_pylist()
        status, reason = best.pop("link_status"), best.pop("link_reason")
        sources, allowed = self._wanted(to)
        ranking = self._rank([term.strip()], allowed, top)
        others = self._codes_of(ranking, sources).to_pylist()
        shown = [best, *(row for row in others if row["link_concept"] != best["link_concept"])]
        return {
            "term": term,
            "status": status,
            "reason": reason,
            "candidates": [
                {key.removeprefix("link_"): value for key, value in row.items()}
                | self._details(self.release.codes.cuis.index(row["link_concept"]).as_py(), sources)
                for row in shown[:top]
                if row["link_concept"]
            ],
        }

    def relink(self, terms: pa.Array, known: Sequence[Known], options: LinkOptions) -> pa.Table:
        """As `link`, for rows of which more is known than their terms."""
        wanted, tables = (options, *self._wanted(options.to)), [LINK_COLUMNS.empty_table()]
        for start in range(0, len(terms), TERMS_AT_ONCE):
            part = slice(start, start + TERMS_AT_ONCE)
            rows, table = self._linked(
                partial(self._ranked, known=known[part]), *wanted, pc.utf8_trim_whitespace(terms[part])
            )
            tables.append(table.take(np.argsort(rows)))
        return pa.concat_tables(tables)

    def candidates(
        self, terms: list[str], rejected: Sequence[Collection[int]], to: Sequence[str], top: int
    ) -> pa.Table:
        """Each term's likeliest concepts in turn: the columns that name one, and the term's `row`."""
        (sources, allowed), tables = self._wanted(to), []
        for start in range(0, len(terms) or 1, TERMS_AT_ONCE):
            part = [term.strip()[:MAX_NAME] for term in terms[start : start + TERMS_AT_ONCE]] or [""]
            ranking = self._rank(part, allowed, top, rejected[start : start + TERMS_AT_ONCE])
            ranking = ranking.take(np.flatnonzero(ranks_by(ranking.term, ranking.logit) < top))
            tables.append(self._codes_of(ranking, sources).append_column("row", [ranking.term + start]))
        return pa.concat_tables(tables)

    def codes_of(self, concepts: Array, entries: Array, to: Sequence[str]) -> pa.Table:
        """The columns that name these concepts: by the given code of each, if it is not NONE."""
        chosen = self.release.codes.chosen(
            concepts, self._wanted(to)[0], np.full(len(concepts), NO_NAME), entries
        )
        return self._columns(concepts, np.where(entries == NONE, chosen, entries), np.ones(len(concepts)))

    def are_examples(self, terms: list[str], concepts: Sequence[int]) -> Array:
        """Whether an example gives each term that concept."""
        if not (self.examples and terms):
            return np.zeros(len(terms), bool)
        rows = self.examples.of_same_terms(terms)
        agrees = self.examples.examples.concept[rows.values] == np.array(concepts)[rows.owners]
        return np.bincount(rows.owners, agrees, len(terms)) > 0

    def _rank(
        self, terms: list[str], allowed: Array | None, top: int = 1, rejected: Sequence[Collection[int]] = ()
    ) -> Ranking:
        refused = [(at, own) for at, concepts in enumerate(rejected) for own in concepts]
        if self.refusals:
            refused += [
                (at, own) for at, term in enumerate(terms) for own in self.refusals.get(as_typed(term), ())
            ]
        return rank(terms, self.release, self.examples, self.usage, allowed, refused, top)

    def _wanted(self, to: Sequence[str]) -> tuple[list[int], Array | None]:
        sources = self.release.codes.source_numbers(to)
        allowed = self.release.codes.concepts_in(sources) if sources else None
        return sources, None if allowed is None or allowed.all() else allowed

    @contextmanager
    def _mapper(self, threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
        if threads == 1 or self.release.encoder.pretrained:  # PyTorch has its own threads.
            yield map
            return
        pool = ThreadPoolExecutor(threads, initializer=partial(threadpool_limits, 1, "openmp"))
        try:
            with threadpool_limits(1):
                yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)

    def _linked(
        self,
        find: _Finder,
        options: LinkOptions,
        sources: Sequence[int],
        allowed: Array | None,
        part: pa.Array,
    ) -> tuple[Array, pa.Table]:
        """The rows that this way of finding answers, and their `LINK_COLUMNS`."""
        answers, codes = find(part, sources, allowed)
        decided = decide(answers, options.precision, self.usage)
        table = pa.table([*codes.columns, decided["status"], decided["wording"]], schema=LINK_COLUMNS)
        # Where a name that is spelt alike turns out to be an opposite, the ranker may know a better one.
        is_kept = ~decided["is_opposite"].to_numpy() | (find != self._of_unique_names)
        return decided["row"].to_numpy()[is_kept], (
            table if options.best_guess else without_guesses(table)
        ).filter(is_kept)

    def _of_unique_names(
        self, part: pa.Array, sources: Sequence[int], allowed: Array | None
    ) -> tuple[pa.Table, pa.Table]:
        """The answers and codes of the terms that need no ranking."""
        release, written = self.release, self.release.written
        found = release.unique_names.find(part, written)
        concepts = release.unique_names.concept[found.name]
        is_kept = np.ones(len(concepts), bool) if allowed is None else allowed[concepts]
        if self.examples or self.refusals or self.doubts:  # They may give any name another meaning.
            is_kept &= ~found.is_misspelt & ~self._is_taught(part.take(found.term).to_pylist())
        found, concepts = found.take(is_kept), concepts[is_kept]
        confidence = release.unique_names.confidence[found.is_misspelt.astype(int)]
        answers = answer_table(
            row=found.term,
            confidence=confidence,
            term=part.take(found.term),
            name=written.texts.take(found.name),
            names=written.lists(concepts),
        )
        named = np.full(len(concepts), NONE)
        return answers, self._codes(concepts, sources, written.row[found.name], named, confidence)

    def _ranked(
        self, part: pa.Array, sources: Sequence[int], allowed: Array | None, known: Sequence[Known] = ()
    ) -> tuple[pa.Table, pa.Table]:
        """The answers and codes of all the terms."""
        given = part.to_pylist()
        terms = [term if len(term) <= MAX_NAME else "" for term in given]
        ranking = self._rank(terms, allowed, rejected=[own.rejected for own in known])
        best = run_offsets(ranking.term)[:-1]
        others = np.setdiff1d(np.arange(len(terms)), ranking.term)
        answers = ranked_answers(terms, ranking, best, self.release), self._unanswered(given, others)
        rows = pa.array(np.arange(len(terms)), mask=np.arange(len(terms)) >= len(best))
        table = pa.concat_tables(answers)
        if known or self.refusals or self.doubts:
            concepts = [*ranking.concept[best].tolist(), *[NONE] * len(others)]
            table = self._with_known(table, concepts, terms, known or [Known()] * len(terms))
        return table, self._codes_of(ranking.take(best), sources).take(rows)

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
                    f"it was accepted as {self.release.codes.cuis[own.accepted]} in the earlier map"
                )
            elif self.refusals.get(term):
                row["objection"] = "an example rejects another concept for this term"
            row["is_close"] |= own.accepted != NONE or term in self.doubts
        for name in ("objection", "is_close", "was_accepted"):
            answers = answers.set_column(
                answers.column_names.index(name), name, pa.array([row[name] for row in rows])
            )
        return answers

    def _is_taught(self, terms: list[str]) -> Array:
        is_refused = np.array(
            [term in self.refusals or term in self.doubts for term in map(as_typed, terms)], bool
        )
        return (
            is_refused | (self.examples.of_same_terms(terms).lengths > 0)
            if self.examples and terms
            else is_refused
        )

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

    def _codes_of(self, ranking: Ranking, sources: Sequence[int]) -> pa.Table:
        return self._codes(ranking.concept, sources, ranking.release_name, ranking.entry, ranking.probability)

    def _codes(
        self, concepts: Array, sources: Sequence[int], names: Array, named: Array, confidence: Array
    ) -> pa.Table:
        return self._columns(concepts, self.release.codes.chosen(concepts, sources, names, named), confidence)

    def _columns(self, concepts: Array, entries: Array, confidence: Array) -> pa.Table:
        codes = self.release.codes
        columns = [
            codes.cuis.take(concepts),
            codes.label.take(entries),
            codes.sources.take(codes.source[entries]),
            codes.code.take(pa.array(entries, mask=~codes.has_code[entries])),
            np.floor(confidence * 10_000 + 1e-3) / 10_000,  # Down, so that it agrees with the status.
        ]
        return pa.table(columns, names=LINK_COLUMNS.names[: len(columns)])

    def _details(self, concept: int, sources: Sequence[int]) -> dict[str, Any]:
        codes, names = self.release.codes, self.release.names
        entries = codes.entries(np.array([concept])).values
        entries = entries[codes.has_code[entries] & (np.isin(codes.source[entries], sources) | (not sources))]
        parents = codes.parents.row(concept)
        own = {"source": codes.sources.take(codes.source[entries]), "code": codes.code.take(entries)}
        return {
            "codes": pa.table(own | {"name": codes.label.take(entries)}).to_pylist(),
            "names": names.names.texts.take(names.rows_of(np.array([concept])).values).to_pylist(),
            "parents": pa.table(
                {"concept": codes.cuis.take(parents), "name": codes.labels_of(parents)}
            ).to_pylist(),
        }
