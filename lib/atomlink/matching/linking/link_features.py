"""What the trees see of a term and a candidate."""

import numpy as np

from atomlink.matching.features.columns import numbered
from atomlink.matching.features.name_features import FEATURES as OF_NAMES
from atomlink.matching.features.name_features import name_features
from atomlink.matching.features.word_model import WordModel
from atomlink.matching.linking.candidates import OVERALL, Candidates
from atomlink.matching.linking.name_set import Likeness, NameSet
from atomlink.matching.linking.readings import Readings
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.names import Names

FEATURES = (
    OVERALL
    | OF_NAMES
    | {
        "corrections": -1,
        "expansions": -1,
        "is_like_a_person": -1,
        "is_abbreviation": 0,
        "cosine_lead": 1,
        "merit_lead": 1,
    }
)
COLUMN = numbered(FEATURES)
MISSING = -9


def link_features(found: Candidates, readings: Readings, names: NameSet, words: WordModel) -> Array:
    """Each candidate must have a name."""
    rows, place = np.unique(found.name, return_inverse=True)
    both = Names.joined([readings.names, names.names.take(rows)])
    vectors = np.concatenate([readings.vectors.floats(), names.vectors.floats(rows)])
    arrays = words.arrays(both, both.keys, vectors)
    of_names = name_features(arrays, words.lexicon, found.reading, place + len(readings.names))
    features = np.column_stack(
        [
            found.overall,
            of_names,
            readings.corrections[found.reading].astype(np.float32),
            readings.expansions[found.reading].astype(np.float32),
            readings.is_like_a_person[found.reading],
            names.is_abbreviation[found.name],
            *(lead(found.term, found.overall[:, own]) for own in (COLUMN.best_cosine, COLUMN.merit)),
        ]
    )
    # Rounded, as equal names have a cosine of 1 only to the last bit, and trees would split on that.
    return np.nan_to_num(features, copy=False, nan=MISSING).round(3)


def lead(term: Array, scores: Array) -> Array:
    """Each candidate's over the best of its rivals."""
    ranks, top = ranks_by(term, scores), np.zeros((2, term.max(initial=0) + 1), np.float32)
    for rank in (0, 1):
        top[rank, term[ranks == rank]] = scores[ranks == rank]
    return scores - top[(ranks == 0).astype(int), term]


def is_equal(features: Array) -> Array:
    """Whether the name is the term as it was written, but for case, order, endings and spaces."""
    is_changed = features[:, COLUMN.corrections] + features[:, COLUMN.expansions] > 0
    return ((features[:, COLUMN.equal_keys] > 0) | (likeness_in(features) == Likeness.SAME)) & ~is_changed


def likeness_in(features: Array) -> Array:
    return features[:, COLUMN.likeness] // 2


def prior_logit(features: Array) -> Array:
    """Needs no training, and so serves the smallest release."""
    likeness, letters = likeness_in(features), features[:, COLUMN.left_letters]
    similar = 4.5 * (features[:, COLUMN.best_cosine] + features[:, COLUMN.dice]) - 6
    return np.select(
        [is_equal(features), (likeness == Likeness.SLIP) & (letters > 3), likeness == Likeness.INITIALS],
        [
            6 + (likeness == Likeness.SAME) - 3 * features[:, COLUMN.is_abbreviation],
            np.minimum(letters / 2 - 1.5, 4),
            np.maximum(similar, np.minimum(letters - 5, 0)),
        ],
        similar,
    ).astype(np.float32)
