"""Terms in, answers out, a few thousand at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from atomlink.config import check_precision
from atomlink.console import progress
from atomlink.errors import InputError
from atomlink.formats.limits import MAX_NAME
from atomlink.formats.mappings.links import ACCEPTED, LINK_COLUMNS, NO_MATCH
from atomlink.matching.data.catalog import NONE
from atomlink.matching.linking.example_model import ExampleModel
from atomlink.matching.linking.examples import Refusals
from atomlink.matching.linking.ranking import Ranking, rank
from atomlink.matching.linking.release_index import TERMS_AT_ONCE, ReleaseIndex
from atomlink.matching.linking.statuses import NOTHING_CLOSE, judge
from atomlink.numeric.arrays import Array, run_offsets, slices_of_weight
from atomlink.text.free_text import as_typed

_USUAL_LETTERS = 100  # A longer term counts as several, so that memory stays bounded.
_UNIQUE_AT_ONCE = 25_000
MOST_CANDIDATES = 100


@dataclass(frozen=True)
class LinkOptions:
    to: Sequence[str] = ()
    precision: float = 0.98
    best_guess: bool = False

    def __post_init__(self) -> None:
        check_precision(self.precision)


@dataclass(frozen=True)
class TermLinker:
    release: ReleaseIndex
    examples: ExampleModel | None = None
    refusals: Refusals = field(default_factory=dict)

    def link(self, terms: pa.Array, options: LinkOptions, threads: int = 1) -> pa.Table:
        """`LINK_COLUMNS`, with a row for each term."""
        sources, allowed = self._wanted(options.to)
        numbered = pc.utf8_trim_whitespace(terms.fill_null("")).dictionary_encode()
        distinct, wanted = numbered.dictionary, (options, sources, allowed)
        is_left, done, tables = np.ones(len(distinct), bool), [], [LINK_COLUMNS.empty_table()]
        # Examples may give any name another meaning.
        ways = [(self._of_unique_names, _UNIQUE_AT_ONCE)] * (not (self.examples or self.refusals)) + [
            (self._ranked, TERMS_AT_ONCE)
        ]
        with self._mapper(threads if len(distinct) > TERMS_AT_ONCE else 1) as mapped, progress("link") as bar:
            for way, size in ways:
                rows = np.flatnonzero(is_left)
                weights = 1 + np.asarray(pc.binary_length(distinct))[rows] // _USUAL_LETTERS
                parts = [rows[part] for part in slices_of_weight(weights, size)]
                answers = mapped(partial(way, *wanted), map(distinct.take, parts))
                for part, (answered, table) in zip(parts, answers, strict=True):
                    is_left[part[answered]] = False
                    done.append(part[answered])
                    tables.append(table)
                    bar.update(len(distinct) - is_left.sum(), len(distinct))
        place = np.argsort(np.concatenate([np.zeros(0, int), *done]))
        return pa.concat_tables(tables).take(place[np.asarray(numbered.indices)])

    def lookup(self, term: str, to: Sequence[str], top: int) -> dict[str, Any]:
        if not 1 <= top <= MOST_CANDIDATES:
            raise InputError(f"--top is {top}, and must lie between 1 and {MOST_CANDIDATES}.")
        if len(term) > MAX_NAME:
            raise InputError(f"A term has {len(term):,} characters, and the limit is {MAX_NAME:,}.")
        (sources, allowed), terms = self._wanted(to), [term.strip()]
        ranking = self._rank(terms, allowed, top)
        status, reason = self._statuses(terms, ranking, LinkOptions().precision)[1][0]
        ranking = ranking.take(np.arange(min(top, len(ranking.term))))
        shown = self._codes_of(ranking, sources).to_pylist()
        return {
            "term": term,
            "status": status,
            "reason": reason,
            "candidates": [
                {key.removeprefix("link_"): value for key, value in row.items()}
                | self._details(concept, sources)
                for row, concept in zip(shown, ranking.concept.tolist(), strict=True)
            ],
        }

    def candidates(self, terms: list[str], to: Sequence[str], top: int) -> Iterator[list[tuple[str, float]]]:
        """Each term's likeliest concepts, and their probabilities."""
        allowed = self._wanted(to)[1]
        for start in range(0, len(terms), TERMS_AT_ONCE):
            part = [term[:MAX_NAME] for term in terms[start : start + TERMS_AT_ONCE]]
            ranking = self._rank(part, allowed, top)
            found = list(
                zip(
                    self.release.codes.cuis.take(ranking.concept).to_pylist(),
                    ranking.probability.tolist(),
                    strict=True,
                )
            )
            for first, end in pairwise(ranking.term.searchsorted(np.arange(len(part) + 1))):
                yield found[first:end][:top]

    def _rank(self, terms: list[str], allowed: Array | None, top: int = 1) -> Ranking:
        refused = [
            (at, own) for at, term in enumerate(terms) for own in self.refusals.get(as_typed(term), ())
        ]
        return rank(terms, self.release, self.examples, allowed, refused, top)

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

    def _of_unique_names(
        self, options: LinkOptions, sources: Sequence[int], allowed: Array | None, part: pa.Array
    ) -> tuple[Array, pa.Table]:
        """The rows that it can accept, and their answers."""
        unique, names = self.release.unique_names, self.release.names
        found = unique.find(part, self.release.vocabulary)
        is_kept = unique.confidence[found.is_misspelt.astype(int)] >= options.precision
        found = found.take(is_kept if allowed is None else is_kept & allowed[names.concept_of[found.name]])
        confidence, size = unique.confidence[found.is_misspelt.astype(int)], len(found.term)
        shown = self._codes(
            names.concept_of[found.name], sources, found.name, np.full(size, NONE), confidence
        )
        how = pc.if_else(found.is_misspelt, 'read as "', 'same as "')
        reasons = pc.binary_join_element_wise(how, names.names.texts.take(found.name), '"', "")
        return found.term, pa.table([*shown.columns, pa.repeat(ACCEPTED, size), reasons], schema=LINK_COLUMNS)

    def _ranked(
        self, options: LinkOptions, sources: Sequence[int], allowed: Array | None, part: pa.Array
    ) -> tuple[Array, pa.Table]:
        given = part.to_pylist()
        terms = [term if len(term) <= MAX_NAME else "" for term in given]
        ranking = self._rank(terms, allowed)
        best, statuses = self._statuses(terms, ranking, options.precision)
        for at, term in enumerate(terms):
            if not term:
                statuses[at] = NO_MATCH, f"over {MAX_NAME:,} characters" if given[at] else "empty"
        row_of = np.full(len(terms), -1)
        row_of[ranking.term[best]] = np.arange(len(best))
        is_blank = (row_of < 0) | [status == NO_MATCH and not options.best_guess for status, _ in statuses]
        shown = self._codes_of(ranking.take(best), sources).take(pa.array(row_of, mask=is_blank))
        return np.arange(len(terms)), pa.table(
            [*shown.columns, *zip(*statuses, strict=True)], schema=LINK_COLUMNS
        )

    def _statuses(
        self, terms: list[str], ranking: Ranking, precision: float
    ) -> tuple[Array, list[tuple[str, str]]]:
        """The best rows of the terms that have any, and every term's status and reason."""
        best, statuses = run_offsets(ranking.term)[:-1], [(NO_MATCH, NOTHING_CLOSE)] * len(terms)
        labels = self.release.codes.labels_of(ranking.concept[np.minimum(best + 1, len(ranking.term) - 1)])
        judged = judge(terms, ranking, best, labels, precision)
        for term, status in zip(ranking.term[best].tolist(), judged, strict=True):
            statuses[term] = status
        for at, term in enumerate(terms if self.refusals else ()):
            if NONE in self.refusals.get(as_typed(term), ()):
                statuses[at] = NO_MATCH, "a reviewer decided this"
        return best, statuses

    def _codes_of(self, ranking: Ranking, sources: Sequence[int]) -> pa.Table:
        return self._codes(ranking.concept, sources, ranking.release_name, ranking.entry, ranking.probability)

    def _codes(
        self, concepts: Array, sources: Sequence[int], names: Array, named: Array, confidence: Array
    ) -> pa.Table:
        codes = self.release.codes
        entries = codes.chosen(concepts, sources, names, named)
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
