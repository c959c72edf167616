"""What a user's examples teach: their own names, and what the site's wording is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features.columns import as_matrix
from atomlink.matching.index.index import Candidates, Index, Queries
from atomlink.matching.ranker import Judged, Ranker
from atomlink.matching.tasks.link.adjustment import Adjustment, Lists
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.matching.tasks.link.examples import Examples
from atomlink.matching.tasks.link.readings import readings
from atomlink.models.trees import shares
from atomlink.numeric.arrays import Array, Ragged, ranks_by
from atomlink.numeric.hashing import HashIndex, text_hashes
from atomlink.numeric.sets import is_shared
from atomlink.text.free_text import UNTAGGED, as_typed
from atomlink.text.names import Names, word_hashes
from atomlink.text.usage import Usage

CANDIDATES = 60  # Examples can lift a candidate from far down the list.
_OF_EXAMPLES = 15  # further candidates
_FOLDS, _CALIBRATION_FOLDS, _MOST_LISTS = 10, 4, 8000
_WITHOUT_EXAMPLES = -6  # the logit that stands for the examples' of a concept that has none
_HEAD_START = 2  # of the catalog's logit over the examples', before anything is learned
_OF_WORDS, _OF_PAIRS = 1.0, 2.0  # how far the prior lets each move a logit
_MOST_WORDS = 12  # that only one side has
_ANSWERLESS = 10  # One list in so many also counts without its answer, so that "none" stays possible.
_SMALL_CATALOG = 1_000_000  # names
_SURE, _OF_EXPLAINED = 0.98, 1.5  # a probability, and a logit


class Evidence(NamedTuple):
    """On some candidates: from the catalog's names, from the examples, and what an adjustment reads."""

    of_catalog: Judged
    of_examples: Judged
    rows: Array  # of the examples' candidates among the catalog's
    lists: Lists


@dataclass(frozen=True)
class ExampleNames:
    catalog: Catalog  # of the dictionary's concepts
    index: Index
    uses: Array  # of each concept

    @classmethod
    def of(cls, names: Names, examples: Examples, concepts: int) -> "ExampleNames":
        is_usual = ranks_by(examples.concept, examples.uses) == 0
        catalog = Catalog(names, is_usual, examples.concept, concepts, np.zeros((2, 0), int))
        return cls(catalog, Index.of(catalog), np.bincount(examples.concept, examples.uses, concepts))

    def evidence(
        self,
        ranker: Ranker,
        queries: Queries,
        targets: Catalog,
        index: Index,
        found: Candidates,
        usage: Usage,
    ) -> Evidence:
        """With the concepts of similar examples among the candidates."""
        own_queries = self.index.read(queries.catalog, queries.rows)
        own = self.index.candidates(own_queries, self.catalog, _OF_EXAMPLES)
        found = found.union(own.by_label_in(targets))
        own = own.union(found.by_label_in(self.catalog))
        ours = ranker.judge(queries, targets, index, found, usage)
        theirs = ranker.judge(own_queries, self.catalog, self.index, own, usage)
        rows = found.pairs.searchsorted(own.pairs)
        logit, their_logit = ours.proposals.logit, np.full(len(found.query), _WITHOUT_EXAMPLES, np.float32)
        their_logit[rows] = np.maximum(theirs.proposals.logit, _WITHOUT_EXAMPLES)
        their_features = np.zeros((len(logit), as_matrix(theirs.features).shape[1]), np.float32)
        their_features[rows] = as_matrix(theirs.features)
        start = logit.copy()
        start[rows] = np.maximum(logit[rows], theirs.proposals.logit - _HEAD_START)
        logits = [logit, their_logit, start, np.maximum(logit, their_logit), self.uses[found.concept] > 0]
        counts = [self.uses, self.catalog.distinct.lengths, targets.members.lengths]
        dense = [
            *logits,
            *(np.log1p(own[found.concept]) for own in counts),
            as_matrix(ours.features),
            their_features,
        ]
        wordings = _wordings(queries, targets, found, ours.proposals.concept_name)
        lists = Lists(
            found.query,
            np.zeros(len(logit), bool),
            start,
            np.column_stack(dense).astype(np.float32),
            *wordings,
        )
        return Evidence(ours, theirs, rows, lists)


@dataclass(frozen=True)
class Lessons:
    examples: Examples
    by_term: HashIndex
    names: ExampleNames
    adjustment: Adjustment
    calibration: Calibration
    swaps: pa.Array  # of words, that the catalog's names and the examples show together

    @classmethod
    def learn(
        cls, examples: Examples, dictionary: Dictionary, index: Index, ranker: Ranker, seed: int
    ) -> "Lessons":
        names, catalog = Names.of(examples.written, UNTAGGED), dictionary.catalog
        whole = ExampleNames.of(names, examples, catalog.size)
        lists = _held_out(examples, names, dictionary, index, ranker, seed)
        by_count = np.argsort(-examples.uses, kind="stable")
        rows = np.flatnonzero((whole.uses[catalog.concept_of] > 0) | (len(catalog.names) <= _SMALL_CATALOG))
        together = Usage.learn(
            pa.concat_arrays([catalog.names.texts.take(rows), examples.terms]),
            np.append(catalog.concept_of[rows], examples.concept),
        )
        return cls(
            examples,
            HashIndex.of(text_hashes(examples.terms, 0)[by_count], by_count),
            whole,
            Adjustment.fit(_also_answerless(lists)),
            _calibration(lists),
            together.swaps,
        )

    def logits(self, lists: Lists) -> tuple[Array, Array]:
        """And which candidates are explained by rules, which only many examples can outweigh."""
        is_explained = _are_explained(lists)
        return self.adjustment.logits(lists) + _OF_EXPLAINED * is_explained, is_explained

    def of_same_terms(self, terms: list[str]) -> Ragged:
        """Rows of the examples, the most frequent first."""
        return self.by_term.find(text_hashes(pa.array(map(as_typed, terms), pa.string()), 0), _OF_EXAMPLES)


def _held_out(
    examples: Examples, names: Names, dictionary: Dictionary, index: Index, ranker: Ranker, seed: int
) -> Lists:
    """Each example as a term that was never seen: its candidates come from the other folds' examples."""
    fold, catalog, parts, asked = (
        text_hashes(examples.terms, seed) % np.uint64(_FOLDS),
        dictionary.catalog,
        [],
        0,
    )
    for held in np.unique(fold):
        rows, rest = np.flatnonzero(fold == held)[: _MOST_LISTS - asked], np.flatnonzero(fold != held)
        if len(rows):
            terms = readings(examples.written.take(rows).to_pylist(), dictionary.long_form_of)
            queries = index.read(terms, np.arange(terms.size))
            found = index.candidates(queries, catalog, CANDIDATES)
            others = ExampleNames.of(names.take(rest), examples.take(rest), catalog.size)
            evidence = others.evidence(ranker, queries, catalog, index, found, dictionary.usage)
            query, concept, *_ = evidence.of_catalog.proposals
            parts.append(
                evidence.lists._replace(
                    query=query + asked, is_right=concept == examples.concept[rows][query]
                )
            )
            asked += len(rows)
    return Lists.joined(parts)


def _also_answerless(lists: Lists) -> Lists:
    answerless = lists.take(np.flatnonzero((lists.query % _ANSWERLESS == _ANSWERLESS - 1) & ~lists.is_right))
    return Lists.joined([lists, answerless._replace(query=answerless.query + lists.query.max(initial=0) + 1)])


def _calibration(lists: Lists) -> Calibration:
    """From each list's best candidate, by an adjustment that has not seen that list."""
    logits, fold = lists.logit.astype(float), lists.query % _CALIBRATION_FOLDS
    for held in np.unique(fold):
        rows, rest = np.flatnonzero(fold == held), lists.take(np.flatnonzero(fold != held))
        logits[rows] = Adjustment.fit(_also_answerless(rest)).logits(lists.take(rows))
    is_explained = _are_explained(lists)
    logits += _OF_EXPLAINED * is_explained
    best = ranks_by(lists.query, logits) == 0
    return Calibration.fit(shares(lists.query, logits)[0][best], is_explained[best], lists.is_right[best])


def _are_explained(lists: Lists) -> Array:
    """The candidates that would be sure without an adjustment. They have a calibration of their own."""
    return shares(lists.query, lists.logit)[0] >= _SURE


def _wordings(queries: Queries, targets: Catalog, found: Candidates, names: Array) -> tuple[Ragged, Array]:
    """For each candidate: the words that only the term has, those only in the label, and their pairs."""
    hashes = word_hashes(queries.names.vocabulary)
    words = Ragged(hashes[queries.names.words.values], queries.names.words.offsets).joined_rows(
        queries.members
    )
    distinct = np.sort(np.unique(words.values + words.owners.astype(np.uint64), return_index=True)[1])
    words = Ragged(words.values[distinct], distinct.searchsorted(words.offsets))
    terms = words.take(queries.rows.searchsorted(found.query))
    labels, closest = (
        _hashed_words(targets.names, rows) for rows in (targets.label_rows[found.concept], names)
    )
    ours, theirs, unmatched = _only_in(terms, labels), _only_in(labels, terms), _only_in(terms, closest)
    partners = theirs.take(ours.owners)
    pairs = np.repeat(ours.values, partners.lengths) * np.uint64(3) + partners.values
    kinds = (
        Ragged(pairs, partners.offsets[ours.offsets]),
        theirs,
        Ragged(~unmatched.values, unmatched.offsets),
    )
    weights = [_OF_PAIRS * kinds[0].lengths[kinds[0].owners] ** -0.25]
    weights += [np.full(len(kind.values), _OF_WORDS) for kind in kinds[1:]]
    owners, values = (
        np.concatenate([getattr(kind, part) for kind in kinds]) for part in ("owners", "values")
    )
    order = Ragged.grouping(owners, np.arange(len(owners)), len(found.query))
    return Ragged(values[order.values], order.offsets), np.concatenate(weights)[order.values].astype(
        np.float32
    )


def _hashed_words(names: Names, rows: Array) -> Ragged:
    words = names.words.take(rows)
    used, place = np.unique(words.values, return_inverse=True)
    return Ragged(word_hashes(names.vocabulary.take(used))[place], words.offsets)


def _only_in(ours: Ragged, theirs: Ragged) -> Ragged:
    kept = np.flatnonzero(~is_shared(ours, theirs))
    return Ragged(ours.values[kept], kept.searchsorted(ours.offsets)).head(_MOST_WORDS)
