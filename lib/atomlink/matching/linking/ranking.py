"""Each term's candidates, the likeliest first."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.matching.answers import Basis
from atomlink.matching.data.catalog import NONE
from atomlink.matching.linking.candidates import NO_NAME, Withheld, pair_numbers
from atomlink.matching.linking.coded_terms import coded_terms
from atomlink.matching.linking.example_model import Evidence, ExampleModel
from atomlink.matching.linking.link_features import FEATURES, is_equal, link_features
from atomlink.matching.linking.ranking_trees import probabilities
from atomlink.matching.linking.readings import Readings
from atomlink.matching.linking.release_index import ReleaseIndex
from atomlink.matching.linking.vetting import vet
from atomlink.matching.linking.written_names import WrittenNames
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.usage import Usage

_SAME_EXAMPLE, _CODE, _BARE_CODE, _CLEAR_LEAD = 30, 20, 3, 1  # logits


class Ranking(NamedTuple):
    term: Array
    concept: Array
    logit: Array
    probability: Array
    basis: Array
    features: Array  # of the reading and the name
    is_opposite: Array
    looked_likely: Array  # whether only its being an opposite has brought it down
    release_name: Array  # the row of the concept's closest name in the release
    entry: Array  # the code that an example gave, or NONE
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
    usage: Usage,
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
            .then(_ranking(theirs, ours, is_theirs, logits, readings, usage, None))
            .then(_ranking(ours, ours, ~is_theirs, logits, readings, usage, release.written))
        )
    else:
        found = release.candidates(readings, withheld, allowed, top)
        features = link_features(found, readings, release.names, release.words)
        ours = Evidence(release.names, found, features, release.logits(features))
        ranking = _ranking(
            ours, ours, np.ones(len(features), bool), ours.logits, readings, usage, release.written
        )
    ranking = _of_codes(terms, release).then(ranking)
    ranking = _without(refused, ranking)
    if allowed is not None:  # An ancestor that stands in may have been refused too.
        return _without(refused, _among_allowed(ranking, release, allowed, len(terms)))
    return _in_order(ranking._replace(probability=probabilities(ranking.term, ranking.logit)))


def _without(refused: list[tuple[int, int]], ranking: Ranking) -> Ranking:
    if not refused:
        return ranking
    barred, closed = pair_numbers(*np.array(refused).T), [term for term, own in refused if own == NONE]
    is_refused = np.isin(pair_numbers(ranking.term, ranking.concept), barred) | np.isin(ranking.term, closed)
    return ranking.take(np.flatnonzero(~is_refused))


def _ranking(
    evidence: Evidence,
    release: Evidence,
    is_kept: Array,
    logits: Array,
    readings: Readings,
    usage: Usage,
    written: WrittenNames | None,
) -> Ranking:
    """The evidence is of the release's names, which are `written` in several ways, or else of examples."""
    found, logits, features = evidence.found.take(is_kept), logits[is_kept], evidence.features[is_kept]
    terms = readings.names.texts.take(readings.offsets[found.term])
    names = evidence.names.names.texts.take(found.name)
    vetted = vet(found, logits, features, terms, names, written, usage)
    return Ranking(
        found.term,
        found.concept,
        vetted.logits,
        np.zeros(len(logits)),
        np.full(len(logits), Basis.NAME if written else Basis.SIMILAR_EXAMPLE),
        features,
        vetted.is_opposite,
        vetted.looked_likely,
        release.found.name[is_kept],
        np.full(len(logits), NONE),
        vetted.names,
    )


def _of_same_terms(terms: list[str], model: ExampleModel) -> Ranking:
    rows = model.of_same_terms(terms)
    same = model.examples.take(rows.values)
    logits, bases = _SAME_EXAMPLE + np.log(same.uses), np.full(len(rows.values), Basis.SAME_EXAMPLE)
    return _given(rows.owners, same.concept, logits, bases, same.entry, same.terms)


def _of_codes(terms: list[str], release: ReleaseIndex) -> Ranking:
    coded = list(coded_terms(terms, release))
    term, entry, is_bare = (
        np.array([(own.term, own.entry, own.is_bare) for own in coded], int).reshape(-1, 3).T
    )
    ranking = _given(
        term,
        release.codes.concept_of(entry),
        np.where(is_bare, _BARE_CODE, _CODE),
        np.where(is_bare, Basis.BARE_CODE, Basis.CODE),
        entry,
        pa.array([own.name for own in coded], pa.string()),
    )
    return ranking.take(np.unique(pair_numbers(ranking.term, ranking.concept), return_index=True)[1])


def _given(
    term: Array, concept: Array, logits: Array, bases: Array, entry: Array, names: pa.Array
) -> Ranking:
    """Candidates that were looked up, and not compared."""
    size = len(term)
    return Ranking(
        term=term,
        concept=concept,
        logit=logits,
        probability=np.zeros(size),
        basis=bases,
        features=np.zeros((size, len(FEATURES)), np.float32),
        is_opposite=np.zeros(size, bool),
        looked_likely=np.zeros(size, bool),
        release_name=np.full(size, NO_NAME),
        entry=entry,
        name=names,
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
        basis=np.full(len(ancestors), Basis.DESCENDANT),
        release_name=np.full(len(ancestors), NO_NAME),
    ).take(np.flatnonzero(ancestors != NONE))
    return _in_order(in_place.then(ranking.take(np.flatnonzero(is_allowed))))


def _in_order(ranking: Ranking) -> Ranking:
    return ranking.take(np.lexsort((ranking.concept, -ranking.logit, ranking.term)))
