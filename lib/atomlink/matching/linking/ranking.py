"""Each term's candidates, the likeliest first."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.matching.data.catalog import NONE
from atomlink.matching.linking.candidates import NO_NAME, Withheld, pair_numbers
from atomlink.matching.linking.example_model import Evidence, ExampleModel
from atomlink.matching.linking.link_features import FEATURES, is_equal, link_features
from atomlink.matching.linking.ranking_trees import probabilities
from atomlink.matching.linking.readings import Readings
from atomlink.matching.linking.release_index import ReleaseIndex
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.meaning import contradictions

_SAME_EXAMPLE, _CONTRADICTED = 30, -3  # logits
_CLEAR_LEAD, _NEAR_LEAD = 1, 5


class Origin(IntEnum):
    """What speaks for a candidate."""

    NAME = 0
    SIMILAR_EXAMPLE = 1
    SAME_EXAMPLE = 2
    DESCENDANT = 3


class Ranking(NamedTuple):
    term: Array
    concept: Array
    logit: Array
    probability: Array
    origin: Array
    features: Array  # of the reading and the name
    is_contradicted: Array
    release_name: Array  # the row of the concept's closest name in the release
    entry: Array  # the code that an example gave, or NONE
    reading: pa.Array
    name: pa.Array  # the closest, of the release or of an example

    def take(self, rows: Array) -> "Ranking":
        return Ranking(*(own.take(rows) if isinstance(own, pa.Array) else own[rows] for own in self))

    def then(self, other: "Ranking") -> "Ranking":
        """With the other's candidates that this one lacks."""
        is_new = ~np.isin(pair_numbers(other.term, other.concept), pair_numbers(self.term, self.concept))
        both = zip(self, other.take(np.flatnonzero(is_new)), strict=True)
        return Ranking(
            *((pa.concat_arrays if isinstance(own[0], pa.Array) else np.concatenate)(own) for own in both)
        )


def rank(
    terms: list[str],
    release: ReleaseIndex,
    examples: ExampleModel | None,
    allowed: Array | None,
    refused: list[tuple[int, int]],
    top: int = 1,
) -> Ranking:
    """With at least `top` candidates for each term, if so many are at all close.

    `refused` lists terms with a concept that they do not mean, or with NONE if they mean none.
    """
    readings, withheld = (
        release.read(terms, *[examples.index.vocabulary] if examples else []),
        Withheld.nothing(len(terms)),
    )
    if examples:
        ours, theirs, features = examples.index.evidence(release, readings, withheld, allowed)
        logits, is_theirs = examples.logits(features), theirs.logits > ours.logits
        ranking = (
            _of_same_terms(terms, examples)
            .then(_ranking(theirs, ours, is_theirs, logits, readings, Origin.SIMILAR_EXAMPLE))
            .then(_ranking(ours, ours, ~is_theirs, logits, readings, Origin.NAME))
        )
    else:
        found = release.candidates(readings, withheld, allowed, top)
        features = link_features(found, readings, release.names, release.words)
        ours = Evidence(release.names, found, features, release.logits(features))
        ranking = _ranking(ours, ours, np.ones(len(features), bool), ours.logits, readings, Origin.NAME)
    if refused:
        barred, closed = pair_numbers(*np.array(refused).T), [term for term, own in refused if own == NONE]
        is_refused = np.isin(pair_numbers(ranking.term, ranking.concept), barred) | np.isin(
            ranking.term, closed
        )
        ranking = ranking.take(np.flatnonzero(~is_refused))
    if allowed is not None:
        return _among_allowed(ranking, release, allowed, len(terms))
    return _in_order(ranking._replace(probability=probabilities(ranking.term, ranking.logit)))


def _ranking(
    evidence: Evidence, release: Evidence, is_kept: Array, logits: Array, readings: Readings, origin: Origin
) -> Ranking:
    found, logits, features = evidence.found.take(is_kept), logits[is_kept], evidence.features[is_kept]
    is_contradicted, is_checked = np.zeros((2, len(logits)), bool)
    written = readings.offsets[found.term]
    # A contradiction matters only near the lead, which finding one may pass on.
    while (is_due := ~is_checked & _is_near_lead(found.term, logits, readings.terms)).any():
        # A correction must not hide one.
        for reading, own in ((written, is_due), (found.reading, is_due & (found.reading != written))):
            is_contradicted[own] |= contradictions(
                readings.names, reading[own], evidence.names.names, found.name[own]
            )
        lowered = np.minimum(logits, _CONTRADICTED + np.tanh(logits / 20) - 1)
        logits, is_checked = np.where(is_due & is_contradicted, lowered, logits), is_checked | is_due
    return Ranking(
        found.term,
        found.concept,
        logits,
        np.zeros(len(logits)),
        np.full(len(logits), origin),
        features,
        is_contradicted,
        release.found.name[is_kept],
        np.full(len(logits), NONE),
        readings.names.texts.take(found.reading),
        evidence.names.names.texts.take(found.name),
    )


def _is_near_lead(term: Array, logits: Array, terms: int) -> Array:
    best = np.full(terms, -np.inf)
    np.maximum.at(best, term, logits)
    return logits >= np.minimum(best, np.maximum(best - _NEAR_LEAD, _CONTRADICTED))[term]


def _of_same_terms(terms: list[str], model: ExampleModel) -> Ranking:
    rows = model.of_same_terms(terms)
    same, size = model.examples.take(rows.values), len(rows.values)
    return Ranking(
        rows.owners,
        same.concept,
        _SAME_EXAMPLE + np.log(same.uses),
        np.zeros(size),
        np.full(size, Origin.SAME_EXAMPLE),
        np.zeros((size, len(FEATURES)), np.float32),
        np.zeros(size, bool),
        np.full(size, NO_NAME),
        same.entry,
        same.terms,
        same.terms,
    )


def _among_allowed(ranking: Ranking, release: ReleaseIndex, allowed: Array, terms: int) -> Ranking:
    """A concept without a wanted code gives way to an allowed one about as likely, or to an ancestor."""
    is_allowed, best = allowed[ranking.concept], np.full(terms, -np.inf)
    np.maximum.at(best, ranking.term[is_allowed], ranking.logit[is_allowed])
    # Sources often have a concept each for one name. That is no doubt about what the term means.
    is_named = np.zeros(terms, bool)
    is_named[ranking.term[is_allowed & is_equal(ranking.features)]] = True
    leads = ranking.logit > best[ranking.term] + _CLEAR_LEAD
    ranking = ranking.take(np.flatnonzero(is_allowed | (leads & ~is_named[ranking.term])))
    ranking = ranking._replace(probability=probabilities(ranking.term, ranking.logit))
    is_allowed = allowed[ranking.concept]
    barred = ranking.take(np.flatnonzero(~is_allowed & (ranks_by(ranking.term, ranking.logit) == 0)))
    ancestors = release.codes.nearest_ancestors(barred.concept, allowed)
    in_place = barred._replace(
        concept=ancestors,
        origin=np.full(len(ancestors), Origin.DESCENDANT),
        release_name=np.full(len(ancestors), NO_NAME),
    ).take(np.flatnonzero(ancestors != NONE))
    return _in_order(in_place.then(ranking.take(np.flatnonzero(is_allowed))))


def _in_order(ranking: Ranking) -> Ranking:
    return ranking.take(np.lexsort((ranking.concept, -ranking.logit, ranking.term)))
