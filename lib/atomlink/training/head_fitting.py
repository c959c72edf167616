"""Fit the pair head around a finished encoder, on pairs that the encoder has not learned from.

On pairs that it had, its cosines would be better than they ever are in use, and the head would trust
them too far.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atomlink.datasets.parallel import on_threads
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import SLOW_WORK, allowing, heartbeat
from atomlink.evaluation.metrics import Tally
from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.pair_features import IS_SHARED, SAME_SOURCE, pair_features
from atomlink.models.subword.pair_head import PairHead, prior_logit
from atomlink.numeric.arrays import Array
from atomlink.numeric.hashing import Purpose, atom_hashes, pair_hashes, salt
from atomlink.training.validation import Validation

_SURE_LOGIT, _EASY_ONE_IN, _MANY_PAIRS = 3, 4, 50_000  # Of many pairs, few easy ones stand for the rest.
_HIDDEN_WEIGHT = 0.1  # of a pair whose shared names are hidden
_WITHOUT_SOURCE_ONE_IN = 3  # as a file need not name its sources


class Examples(NamedTuple):
    """Pairs, as the heads see them."""

    features: list[Array]  # as `pair_features` gives them
    labels: Array
    weights: Array
    has_context: Array
    is_real: Array  # and not a copy with its shared names hidden
    half: Array  # 0 or 1, by its concept

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        features, *columns = zip(*parts, strict=True)
        by_head = [np.concatenate(own, axis=1) for own in zip(*features, strict=True)]
        return cls._make([by_head, *map(np.concatenate, columns)])

    def take(self, rows: Array) -> "Examples":
        return Examples._make(
            [[own[:, rows] for own in self.features], *(column[rows] for column in self[1:])]
        )


def head_examples(
    encoder: SubwordEncoder, atoms: SubwordFeatures, pairs: Array, concept_of: Array, ranks: Ranks
) -> Examples:
    """Ranks share the work, and all get the same result."""
    parts = [pairs[rows] for rows in atoms.in_parts(pairs[:, 0])]
    describe = partial(_examples, encoder, atoms, concept_of, len(pairs) >= _MANY_PAIRS)
    shares = ranks.gather(list(on_threads(describe, parts[ranks.rank :: ranks.size])))
    return Examples.joined([shares[at % ranks.size][at // ranks.size] for at in range(len(parts))])


def fit_head(examples: Examples, start: PairHead, seed: int) -> tuple[PairHead, Validation]:
    """The threshold and the figures come from judging each half of the concepts by the other's head."""
    tally = Tally()
    with allowing(SLOW_WORK):
        for half in (0, 1):
            head = _fitted(examples.take(examples.half != half), start, seed)
            held = examples.take((examples.half == half) & examples.is_real)
            scores, times = head.of_features(held.features, held.has_context), held.weights.astype(int)
            tally += Tally.of(np.repeat(scores, times), np.repeat(held.labels, times))
        return _fitted(examples, start, seed), Validation.of(tally)


def _examples(
    encoder: SubwordEncoder, atoms: SubwordFeatures, concept_of: Array, thins: bool, pairs: Array
) -> Examples:
    left, right, labels = pairs.T
    salted, features = salt(0, Purpose.SAMPLE), pair_features(encoder, atoms, left, right)
    has_context = atoms.has_context(left) | atoms.has_context(right)
    half = atom_hashes(concept_of[left], salted) % 2
    examples = Examples(features, labels, np.ones(len(pairs)), has_context, np.ones(len(pairs), bool), half)
    parts = [examples]
    if thins:
        is_easy = np.all([prior_logit(own[0]) * (2 * labels - 1) >= _SURE_LOGIT for own in features], axis=0)
        weighted = examples._replace(weights=np.where(is_easy, _EASY_ONE_IN, 1.0))
        parts = [weighted.take(~is_easy | (pair_hashes(left, right, salted) % _EASY_ONE_IN == 0))]
    if atoms.context:
        # Few synonyms share no name, so more are made of those that do.
        shares, is_one_name = (own[0, :, IS_SHARED] > 0 for own in reversed(features))
        is_one_code = atoms.context.concept_of[left] == atoms.context.concept_of[right]
        if len(rows := np.flatnonzero(shares & ~is_one_name & ~is_one_code)):
            copies = examples.take(rows)._replace(
                features=pair_features(encoder, atoms, left[rows], right[rows], hides_shared_names=True),
                weights=np.full(len(rows), _HIDDEN_WEIGHT),
                is_real=np.zeros(len(rows), bool),
            )
            parts.append(copies)
    return Examples.joined(parts)


def _fitted(examples: Examples, start: PairHead, seed: int) -> PairHead:
    """Trees see each pair from one side, and are asked about both."""
    fitted = list(start.trees)
    for head, learns in enumerate((examples.is_real, examples.has_context)[: len(examples.features)]):
        rows = np.flatnonzero(learns)
        features = examples.features[head][rows % 2, rows]
        if head:
            features[::_WITHOUT_SOURCE_ONE_IN, SAME_SOURCE] = np.nan
        fitted[head] = fitted[head].fit(features, examples.labels[rows], seed, False, examples.weights[rows])
        heartbeat()
    return PairHead(tuple(fitted))
