"""What is learned from mappings that a user trusts: their names, an adapter, and trees that weigh both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np
import pyarrow as pa

from atomlink.datasets.name_index import index_vectors, nearest
from atomlink.matching.features.columns import numbered
from atomlink.matching.linking.adapter import Adapter
from atomlink.matching.linking.candidates import (
    NO_NAME,
    Candidates,
    Withheld,
    candidates_of,
    pair_numbers,
    pairs_hit,
)
from atomlink.matching.linking.examples import Examples
from atomlink.matching.linking.link_features import FEATURES, MISSING, is_equal, lead, link_features
from atomlink.matching.linking.name_set import NameSet
from atomlink.matching.linking.ranking_trees import Lists, RankingTrees
from atomlink.matching.linking.readings import Readings, Vocabulary
from atomlink.matching.linking.release_index import CANDIDATES, TERMS_AT_ONCE, ReleaseIndex
from atomlink.matching.linking.synthetic_terms import SyntheticTerms, synthetic_terms
from atomlink.numeric.arrays import Array, Ragged, ranks_by, unit
from atomlink.numeric.hashing import HashIndex, text_hashes
from atomlink.text.free_text import UNTAGGED, as_typed
from atomlink.text.names import Names
from atomlink.text.usage import Usage

_FOLDS, _ROUNDS = 5, 100
_MOST_TRAINING_TERMS = 8000
_RIVALS, _NEAREST = 2, 8
_FEWEST_SYNTHETIC, _SYNTHETIC_WEIGHT = 500, 0.3
_OWN = {"logit": 1, "logit_lead": 1, "centre": 1, "centre_lead": 1}
_COLUMN = numbered(_OWN)
_HALF_TRUSTED = 500  # examples
_DIRECTIONS = [*_OWN.values(), *[1, *FEATURES.values()] * 2]


class Evidence(NamedTuple):
    """On one list of candidates, from the names of one set."""

    names: NameSet
    found: Candidates
    features: Array
    logits: Array


@dataclass(frozen=True)
class ExampleIndex:
    names: NameSet
    vocabulary: Vocabulary
    adapter: Adapter
    concepts: Array  # of the examples, ascending
    by_centre: Array  # FAISS's index of those, as bytes

    @classmethod
    def of(cls, examples: Examples, release: ReleaseIndex, seed: int) -> "ExampleIndex":
        size, concepts = len(release.is_unseen), np.unique(examples.concept)
        rows = np.repeat(np.arange(len(examples.uses)), examples.uses)
        given = Names.of(examples.terms, UNTAGGED).take(rows)
        is_usual = ranks_by(examples.concept, examples.uses) == 0
        names, _ = NameSet.of(
            given, examples.concept[rows], is_usual[rows], size, release.encoder.vectors(given)
        )
        # A word that only one example has may be a slip itself.
        vocabulary = Vocabulary.of(examples.terms, {}, least_uses=2)
        readings = release.read(examples.terms.to_pylist(), vocabulary)
        found = release.candidates(readings, Withheld.nothing(readings.terms))
        found = found.take(found.are_among_best(_RIVALS))
        classes = np.union1d(concepts, found.concept)
        centres = _centres(classes, release.names, names)
        rivals = Ragged.grouping(found.term, classes.searchsorted(found.concept), readings.terms)
        adapter = Adapter.fit(readings, classes.searchsorted(examples.concept), rivals, centres, seed)
        index = index_vectors(len(concepts), lambda rows: centres[classes.searchsorted(concepts[rows])])
        return cls(names, vocabulary, adapter, concepts, faiss.serialize_index(index))

    def evidence(
        self,
        release: ReleaseIndex,
        readings: Readings,
        withheld: Withheld,
        allowed: Array | None = None,
    ) -> tuple[Evidence, Evidence, Array]:
        """From the release's names, from the examples', and all the features that follow from them."""
        sets, vectors = (release.names, self.names), self.adapter.vectors(readings)
        hits = [names.hits(readings, allowed) for names in sets]
        near = nearest(self._index, vectors, None, _NEAREST)[0]
        term, place = np.nonzero(near >= 0)
        adapted = pair_numbers(term, self.concepts[near[term, place]])
        pairs = np.union1d(
            adapted, np.concatenate([pairs_hit(a, readings, b) for a, b in zip(sets, hits, strict=True)])
        )
        ours, theirs = (
            candidates_of(pairs, names, readings, own, release.words, withheld)
            for names, own in zip(sets, hits, strict=True)
        )
        is_kept = np.isin(pairs, adapted) | ours.are_among_best(CANDIDATES, allowed)
        is_kept = (is_kept | theirs.are_among_best(_NEAREST, allowed)) & (ours.name != NO_NAME)
        both = [
            _evidence(found.take(is_kept), readings, names, release)
            for found, names in zip((ours, theirs), sets, strict=True)
        ]
        term, (concepts, place) = ours.term[is_kept], np.unique(ours.concept[is_kept], return_inverse=True)
        centre = np.einsum("ij,ij->i", vectors[term], _centres(concepts, *sets)[place])
        logits = np.maximum(both[0].logits, both[1].logits)
        own = [logits, lead(term, logits), centre, lead(term, centre)]
        features = np.column_stack([*own, *(part for one in both for part in (one.logits, one.features))])
        return both[0], both[1], features.round(3)

    @cached_property
    def _index(self) -> Any:
        return faiss.deserialize_index(self.by_centre)


@dataclass(frozen=True)
class ExampleModel:
    examples: Examples
    by_term: HashIndex
    index: ExampleIndex
    trees: RankingTrees
    swaps: pa.Array  # of words, that the release's names and the examples show together

    @classmethod
    def learn(cls, examples: Examples, release: ReleaseIndex, seed: int) -> "ExampleModel":
        index = ExampleIndex.of(examples, release, seed)
        trees = RankingTrees.fit(_training_lists(examples, index, release, seed), _DIRECTIONS, _ROUNDS, seed)
        by_count = np.argsort(-examples.uses, kind="stable")
        by_term, written = HashIndex.of(text_hashes(examples.terms, 0)[by_count], by_count), release.written
        together = Usage.learn(
            pa.concat_arrays([written.texts, examples.terms]), np.append(written.concept_of, examples.concept)
        )
        return cls(examples, by_term, index, trees, together.swaps)

    def of_same_terms(self, terms: list[str]) -> Ragged:
        """Rows of the examples, the most frequent first."""
        return self.by_term.find(text_hashes(pa.array(map(as_typed, terms), pa.string()), 0), _NEAREST)

    def logits(self, features: Array) -> Array:
        return _prior_logit(features, len(self.index.names.names)) + self.trees.corrections(features)


def _training_lists(examples: Examples, whole: ExampleIndex, release: ReleaseIndex, seed: int) -> Lists:
    fold, parts = text_hashes(examples.terms, seed) % np.uint64(_FOLDS), []
    asked = 0
    for held in range(_FOLDS):
        rows, rest = (
            np.flatnonzero(fold == held)[: _MOST_TRAINING_TERMS - asked],
            np.flatnonzero(fold != held),
        )
        if len(rows) and len(rest):
            own, asked = examples.take(rows), asked + len(rows)
            terms = SyntheticTerms(own.terms.to_pylist(), own.concept, Withheld.nothing(len(rows)))
            parts += _lists(terms, ExampleIndex.of(examples.take(rest), release, seed), release, is_real=True)
    synthetic = synthetic_terms(
        release.names, release.is_unseen, max(_FEWEST_SYNTHETIC, asked // 2), seed + 1
    )
    return Lists.joined(parts + _lists(synthetic, whole, release, is_real=False))


def _lists(terms: SyntheticTerms, index: ExampleIndex, release: ReleaseIndex, is_real: bool) -> list[Lists]:
    parts, weight = [], 1.0 if is_real else _SYNTHETIC_WEIGHT
    for start in range(0, len(terms.texts), TERMS_AT_ONCE):
        part = terms.take(np.arange(start, min(start + TERMS_AT_ONCE, len(terms.texts))))
        (_, found, of_release, _), _, features = index.evidence(
            release, release.read(part.texts, index.vocabulary), part.withheld
        )
        is_right = part.truth[found.term] == found.concept
        is_fair = is_real | ~part.have_become_other_names(found.term, is_right, is_equal(of_release))
        parts.append(
            Lists(
                found.term,
                features,
                _prior_logit(features, len(index.names.names)),
                is_right,
                weight * is_fair,
            )
        )
    return parts


def _prior_logit(features: Array, examples: int) -> Array:
    """The more examples there are, the more the adapter counts beside the names."""
    logit, centre = features[:, _COLUMN.logit], features[:, _COLUMN.centre]
    return logit + examples / (examples + _HALF_TRUSTED) * (14 * centre - 0.7 * logit - 6)


def _evidence(found: Candidates, readings: Readings, names: NameSet, release: ReleaseIndex) -> Evidence:
    has_name = found.name != NO_NAME
    features = np.full((len(has_name), len(FEATURES)), MISSING, np.float32)
    features[has_name] = link_features(found.take(has_name), readings, names, release.words)
    logits = np.full(len(has_name), 2 * MISSING, np.float32)
    logits[has_name] = release.logits(features[has_name])
    return Evidence(names, found, features, logits)


def _centres(concepts: Array, *sets: NameSet) -> Array:
    sums = []
    for names in sets:
        rows = names.rows_of(concepts)
        sums.append(Ragged(np.arange(len(rows.values)), rows.offsets).sums(names.vectors.floats(rows.values)))
    return unit(np.sum(sums, axis=0))
