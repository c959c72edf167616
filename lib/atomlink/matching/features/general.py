"""All that the ranker sees of a query and a candidate without any training.

To add a feature, write a function of a `Comparison` under `@feature`, and make the shipped weights anew.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features import overlap
from atomlink.matching.features.columns import named
from atomlink.matching.index.index import Candidates, Index, Likeness, Queries
from atomlink.numeric.arrays import Array, Ragged, highest_by
from atomlink.numeric.compiled import kernel
from atomlink.numeric.quantised import Quantised, product
from atomlink.numeric.sets import shared_counts
from atomlink.text.quantities import amounts_in, may_have_amounts

FEATURES = dict(overlap.FEATURES)
_COMPUTED: dict[str, Callable[["Comparison"], Array]] = {}
# An encoder's cosines have a scale of their own, so the trees that ship do not read them.
COSINES = ("best_cosine", "mean_cosine", "best_cosine_behind", "mean_cosine_behind")
_HANDICAP = 0.03  # of a query's name that is not its preferred one
_SHARPNESS = 12  # of merits, when they are shared out as if they were logits


@dataclass(frozen=True)
class Comparison:
    queries: Queries
    targets: Catalog
    candidates: Candidates
    # For each candidate:
    overlap: Array
    query_name: Array  # the two names that match best, among the queries' own and the targets'
    concept_name: Array

    @classmethod
    def of(cls, queries: Queries, targets: Catalog, index: Index, candidates: Candidates) -> "Comparison":
        pairs = overlap.Pairs(
            queries.members,
            _HANDICAP * ~queries.catalog.preferred[queries.origins],
            queries.names.keys,
            np.append(candidates.query.searchsorted(queries.rows), len(candidates.query)),
            candidates.concept,
            candidates.name,
            (candidates.likeness > Likeness.INITIALS) * 1.0,
        )
        found, *names = overlap.overlap_features(
            pairs, queries.words, index.words, index.keys, targets.distinct
        )
        return cls(queries, targets, candidates, named(overlap.FEATURES, found), *names)

    def features(self, vectors: Quantised | None = None) -> Array:
        """With the targets' `vectors`, the `COSINES` too."""
        computed = [compute(self) for compute in _COMPUTED.values()]
        if not (vectors and self.queries.vectors):
            return named(FEATURES, self.overlap, *computed)
        names = self.queries.members.take(self.queries.rows.searchsorted(self.candidates.query))
        cosines = _cosines(
            names, self.queries.vectors, self.targets.members.take(self.candidates.concept), vectors
        )
        return named([*FEATURES, *COSINES], self.overlap, *computed, *cosines, *map(self.behind, cosines))

    def behind(self, values: Array) -> Array:
        """Each candidate's value less the highest among its query's."""
        return values - highest_by(self.candidates.query, values)

    @cached_property
    def amounts(self) -> tuple[Array, Array, Array]:
        """How many quantities each term has, each name, and both, whatever their units."""
        ours, query, number = self.queries.names.texts, self.query_name, dict[object, int]()

        def amounts(texts: list[str]) -> Ragged:
            return Ragged.from_lists(
                [[number.setdefault(own, len(number)) for own in amounts_in(text)] for text in texts]
            )

        counts = np.zeros((3, len(query)), int)
        if len(rows := np.flatnonzero(may_have_amounts(ours)[query])):
            (terms, term), (names, name) = (
                np.unique(own[rows], return_inverse=True) for own in (query, self.concept_name)
            )
            of_terms = amounts(ours.take(terms).to_pylist()).take(term)
            of_names = amounts(self.targets.names.texts.take(names).to_pylist()).take(name)
            counts[:, rows] = of_terms.lengths, of_names.lengths, shared_counts(of_terms, of_names)
        return counts[0], counts[1], counts[2]


def feature(direction: int, name: str = "") -> Callable[[Callable[[Comparison], Array]], None]:
    def register(compute: Callable[[Comparison], Array]) -> None:
        FEATURES[name or compute.__name__], _COMPUTED[name or compute.__name__] = direction, compute

    return register


@feature(1)
def likeness(compared: Comparison) -> Array:
    return compared.candidates.likeness


@feature(1)
def amounts_agree(compared: Comparison) -> Array:
    in_term, _, in_both = compared.amounts
    return in_both / np.maximum(in_term, 1)


@feature(1)
def amounts_agree_behind(compared: Comparison) -> Array:
    return compared.behind(compared.amounts[2])


@feature(-1)
def amounts_differ(compared: Comparison) -> Array:
    in_term, in_name, in_both = compared.amounts
    return (in_term > 0) & (in_name > 0) & (in_both == 0)


@feature(1)
def share_of_merit(compared: Comparison) -> Array:
    """It is low where many candidates are about as good."""
    logits, query = _SHARPNESS * compared.overlap["merit"], compared.candidates.query
    return logits - np.log(np.bincount(query, np.exp(logits))[query])


def _behind(name: str, compared: Comparison) -> Array:
    return compared.behind(overlap.FEATURES[name] * compared.overlap[name])


for _name in (
    *("merit", "mean_merit", "trigram_cosine", "rarest_word_covered", "name_covered", "names_surprise_left"),
    *("term_covered", "term_covered_from_its_start", "term_covered_by_all_names"),
):
    feature(1, f"{_name}_behind")(partial(_behind, _name))


@kernel
def _cosines(ours: Ragged, our_vectors: Quantised, theirs: Ragged, their_vectors: Quantised) -> Array:
    """For each row of both: the highest cosine of two names, and the mean over theirs of the highest."""
    result = np.zeros((2, len(ours.offsets) - 1), np.float32)
    (our_codes, our_scales), (their_codes, their_scales) = our_vectors, their_vectors
    for row in range(result.shape[1]):
        for other in theirs.values[theirs.offsets[row] : theirs.offsets[row + 1]]:
            best = 0.0
            for name in ours.values[ours.offsets[row] : ours.offsets[row + 1]]:
                best = max(
                    best,
                    product(our_codes[name], their_codes[other]) * our_scales[name] * their_scales[other],
                )
            result[0, row] = max(result[0, row], best)
            result[1, row] += best / (theirs.offsets[row + 1] - theirs.offsets[row])
    return result
