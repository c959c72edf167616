"""What the pair head knows of two atoms: the encoder's cosines, and the words and names that one side lacks.

Stored heads know features by their places, so a change here needs a new format version.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atomlink.models.subword.features import NOTHING, SubwordFeatures
from atomlink.models.subword.name_batches import Words
from atomlink.models.subword.name_encoder import SubwordEncoder, WordStates
from atomlink.models.subword.pair_kernels import closest_names, dots, leftovers
from atomlink.numeric.arrays import Array, Ragged, unit
from atomlink.numeric.hashing import numbered
from atomlink.numeric.sets import is_shared

# The first two columns, which a head's first guess reads: of the two names, or of their source concepts.
COSINE, IS_SHARED = 0, 1
SAME_SOURCE = 5  # with context; NaN where a source is not known


class _Columns(NamedTuple):
    """Lists of arrays with a row for each pair: the same from either side, and of each side."""

    shared: list[Array]
    left: list[Array]
    right: list[Array]

    @classmethod
    def joined(cls, parts: Sequence["_Columns"]) -> "_Columns":
        return cls(*([array for part in own for array in part] for own in zip(*parts, strict=True)))

    def from_both_sides(self) -> Array:
        shared, left, right = (np.column_stack(own).astype(np.float32) for own in self)
        return np.stack([np.hstack([shared, left, right]), np.hstack([shared, right, left])])


class _Side(NamedTuple):
    """Of each pair, as places in an `_Encoded`."""

    name: Array
    synonyms: Ragged
    relatives: Ragged  # words

    @property
    def title(self) -> Array:
        return self.synonyms.values[self.synonyms.offsets[:-1]]


class _Encoded(NamedTuple):
    """The distinct names and words of some pairs."""

    vectors: Array
    keys: Array
    words: Ragged
    initials: Array
    spelling: Array  # of each word, as are the rest
    states: WordStates
    is_marked: Array  # whether it is a number, a side or the like, whose difference counts for much

    @classmethod
    def of(
        cls, encoder: SubwordEncoder, atoms: SubwordFeatures, rows: Array, other_words: Array
    ) -> tuple["_Encoded", Array, Array]:
        """Also the place of each row, and of each other word."""
        (rows, row_places), packer = numbered(rows.astype(np.int64)), atoms.packer
        lists = atoms.names.words.take(rows).head(packer.name_words)
        # Word 0 is always there, so that there are some.
        used, places = numbered(np.concatenate([lists.values, other_words, [0]]))
        words = Words.of(packer.vocabulary, used, packer.shape)
        lists = Ragged(places[: len(lists.values)], lists.offsets)
        encoded = cls(
            encoder.encode(packer, rows),
            atoms.names.keys[rows],
            lists,
            unit(lists.sums(packer.vocabulary.initials(used))),
            words.spelling,
            encoder.word_states(words),
            packer.vocabulary.kinds[used] > 0,
        )
        return encoded, row_places, places[len(lists.values) : -1]

    def leftovers(self, ours: Ragged, theirs: Ragged, finds_similar: bool = False) -> Array:
        rarities, weights = self.states.rarities.ravel(), self.states.weights.ravel()
        columns = leftovers(
            *ours,
            *theirs,
            rarities,
            weights,
            self.is_marked,
            self.states.vectors,
            self.spelling,
            finds_similar,
        )
        return columns if finds_similar else columns[:, :-3]


def pair_features(
    encoder: SubwordEncoder,
    atoms: SubwordFeatures,
    left: Array,
    right: Array,
    hides_shared_names: bool = False,
) -> list[Array]:
    """[side, pair, feature] by names alone and, if the atoms come with context, the same with that."""
    if not atoms.context:
        encoded, names, _ = _Encoded.of(encoder, atoms, np.append(left, right), np.zeros(0, np.int64))
        return [_of_names(encoded, *np.split(names, 2)).from_both_sides()]
    synonyms = [atoms.synonyms(left), atoms.synonyms(right)]
    if hides_shared_names:
        synonyms = _without_shared_names(synonyms, left, right, atoms.names.keys)
    relatives = [atoms.relatives(left), atoms.relatives(right)]
    rows = [left, right, *(own.values for own in synonyms)]
    encoded, names, words = _Encoded.of(
        encoder, atoms, np.concatenate(rows), np.concatenate([own.values for own in relatives])
    )
    *own_names, our_synonyms, their_synonyms = np.split(names, np.cumsum(list(map(len, rows[:-1]))))
    a, b = map(
        _Side,
        own_names,
        map(Ragged, (our_synonyms, their_synonyms), (own.offsets for own in synonyms)),
        map(Ragged, np.split(words, relatives[0].offsets[-1:]), (own.offsets for own in relatives)),
    )
    by_names = _of_names(encoded, a.name, b.name)
    ours, theirs = atoms.context.source_of[left], atoms.context.source_of[right]
    same_source = np.where(np.minimum(ours, theirs) == NOTHING, np.nan, ours == theirs)
    parts = [
        _of_synonyms(encoded, a, b, same_source),
        _of_names(encoded, a.title, b.title),
        _of_words(encoded, a, b),
    ]
    return [by_names.from_both_sides(), _Columns.joined([*parts, by_names]).from_both_sides()]


def _without_shared_names(synonyms: list[Ragged], left: Array, right: Array, keys: Array) -> list[Ragged]:
    """The right side loses them, but for its atom's own name, which the left side loses."""
    ours, theirs = (Ragged(keys[own.values], own.offsets) for own in synonyms)
    is_lost = [
        ours.values == keys[right][ours.owners],
        is_shared(theirs, ours) & (theirs.values != keys[right][theirs.owners]),
    ]
    kept = []
    for own, atoms, lost in zip(synonyms, (left, right), is_lost, strict=True):
        alone = np.flatnonzero(np.bincount(own.owners[~lost], minlength=len(atoms)) == 0)
        owners, values = np.append(own.owners[~lost], alone), np.append(own.values[~lost], atoms[alone])
        kept.append(Ragged.grouping(owners, values, len(atoms)))
    return kept


def _of_names(encoded: _Encoded, a: Array, b: Array) -> _Columns:
    ours, theirs = encoded.words.take(a), encoded.words.take(b)
    return _Columns(
        [dots(encoded.vectors, a, b), encoded.keys[a] == encoded.keys[b], dots(encoded.initials, a, b)],
        [encoded.leftovers(ours, theirs, finds_similar=True), ours.lengths],
        [encoded.leftovers(theirs, ours, finds_similar=True), theirs.lengths],
    )


def _of_synonyms(encoded: _Encoded, a: _Side, b: _Side, same_source: Array) -> _Columns:
    """How near the two lists of names come, and how the nearest two that are not the same differ."""
    weights = encoded.words.sums(encoded.states.rarities).ravel()
    shared, sides, nearest = closest_names(
        a.name, *a.synonyms, b.name, *b.synonyms, encoded.vectors, encoded.keys, weights
    )
    return _Columns.joined(
        [_Columns([shared, same_source], [sides[0]], [sides[1]]), _of_names(encoded, *nearest)]
    )


def _of_words(encoded: _Encoded, a: _Side, b: _Side) -> _Columns:
    """Of all the synonyms together, and of the relatives. A parent's name is among its child's relatives."""

    def columns(side: _Side, other: _Side, ours: Ragged, theirs: Ragged) -> list[Array]:
        title = encoded.words.take(side.title)
        return [
            encoded.leftovers(ours, theirs),
            encoded.leftovers(title, theirs),
            encoded.leftovers(title, other.relatives),
            encoded.leftovers(side.relatives, other.relatives),
            encoded.leftovers(side.relatives, theirs)[:, :1],
            side.relatives.lengths,
        ]

    of_a, of_b = (encoded.words.joined_rows(side.synonyms) for side in (a, b))
    return _Columns([], columns(a, b, of_a, of_b), columns(b, a, of_b, of_a))
