"""Names as the subword encoder reads them, packed by compiled code."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from atomlink.models.batches import Packed, pack_rows
from atomlink.models.subword.words import Shape, rows_of, slots_of
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import numbered
from atomlink.text.names import Names
from atomlink.text.subwords import Vocabulary

_FREQUENT_WORDS = 50_000  # at 1 kB each


class Bag(NamedTuple):
    """Which items each owner sums: listed by owner, and again by item for the gradient."""

    items: Any
    owners: Any
    sorted_items: Any
    their_owners: Any

    @classmethod
    def of(cls, rows: Ragged, items: int) -> "Bag":
        return cls(rows.values, *_by_owner_and_by_item(*rows, items))

    def rows(self, owners: int) -> Ragged:
        return Ragged.from_lengths(self.items, np.bincount(self.owners, minlength=owners))


class Words(NamedTuple):
    """A batch's distinct words. Arrays outside a network, tensors inside."""

    spelling: Any
    traits: Any
    slots: Any  # [word, 2]: in the table of rarities
    scale: Any  # of the sum of its subwords
    subwords: Bag  # places in `rows`
    rows: Any  # the distinct rows of the table

    @classmethod
    def of(cls, vocabulary: Vocabulary, words: Array, shape: Shape) -> "Words":
        found = vocabulary.subwords(words, shape.width)
        rows, places = numbered(rows_of(found.learned.values, shape))
        return cls(
            found.spelling,
            found.traits,
            slots_of(vocabulary.hashes[words], shape),
            1 / np.sqrt(found.learned.lengths[:, None], dtype=np.float32),
            Bag.of(Ragged(places, found.learned.offsets), len(rows)),
            rows,
        )


class NameBatch(NamedTuple):
    words: Words
    bag: Bag  # each name's words
    packed: Packed  # the same in order, for the convolution and the LSTM


@dataclass(frozen=True)
class NamePacker:
    """Training and use both read names through this, so they read them alike."""

    names: Names
    vocabulary: Vocabulary
    shape: Shape
    name_words: int  # Longer names are cut.

    @classmethod
    def of(cls, names: Names, shape: Shape, name_words: int) -> "NamePacker":
        if not len(names.vocabulary):  # Layers need one word even where no name has any.
            names = Names.joined([names, Names.of(["none"])])
        return cls(names, Vocabulary.of(names.vocabulary), shape, name_words)

    def for_many_batches(self) -> "NamePacker":
        """With the most frequent words spelt in advance."""
        uses = np.bincount(self.names.words.values)
        frequent = np.argsort(-uses, kind="stable")[:_FREQUENT_WORDS]
        return replace(self, vocabulary=self.vocabulary.with_spelt(frequent, self.shape.width))

    def pack(self, rows: Array) -> NameBatch:
        starts, ends = self.names.words.offsets[rows], self.names.words.offsets[rows + 1]
        packed, words = pack_rows(self.names.words.values, starts, np.minimum(ends - starts, self.name_words))
        return NameBatch(
            Words.of(self.vocabulary, packed.word_ids, self.shape),
            Bag.of(words, len(packed.word_ids)),
            packed._replace(vectors=()),
        )


@kernel
def _by_owner_and_by_item(values: Array, offsets: Array, items: int) -> tuple[Array, Array, Array]:
    """By a counting sort."""
    owners, sorted_items, their_owners = np.empty((3, len(values)), np.int64)
    next_place = np.zeros(items + 1, np.int32)
    for item in values:
        next_place[item + 1] += 1
    for item in range(items):
        next_place[item + 1] += next_place[item]
    for owner in range(len(offsets) - 1):
        for at in range(offsets[owner], offsets[owner + 1]):
            place = next_place[values[at]]
            owners[at], sorted_items[place], their_owners[place] = owner, values[at], owner
            next_place[values[at]] = place + 1
    return owners, sorted_items, their_owners
