"""Atoms as the subword encoder reads them: a name, and what its source says around it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from atomlink.models.batches import Packed, Sequences, pack_sequences
from atomlink.models.subword.words import Bag, Shape, Words
from atomlink.numeric.arrays import Array, Ragged
from atomlink.text.meaning import lowered_if_opposite
from atomlink.text.names import Names, word_hashes

# How many are compared one by one: a name's words, a source concept's names, and their words.
WORDS_COMPARED, NAMES_COMPARED, SYNONYM_WORDS_COMPARED = 12, 24, 64
NOTHING = -1


class Context(NamedTuple):
    concept_of: Array  # each atom's source concept, or NOTHING for an atom that comes alone
    synonyms: Ragged | None  # for each source concept, rows of its names, the preferred one first
    relatives: Ragged  # and the words of its parents, children and group


class NameBatch(NamedTuple):
    packed: Packed  # for the convolution and the LSTM
    bag: Bag
    first_words: Any  # [name, WORDS_COMPARED]
    keys: Any


class ContextBatch(NamedTuple):
    synonyms: Bag
    relatives: Bag
    synonym_words: Any  # [atom, SYNONYM_WORDS_COMPARED]
    keys: Any  # [atom, NAMES_COMPARED]
    is_given: Any


class SubwordBatch(NamedTuple):
    words: Words
    hashes: Any  # of the words
    names: NameBatch  # the atoms', then those that are only wanted as names, then the atoms' titles
    context: ContextBatch | tuple[()]


@dataclass(frozen=True)
class SubwordFeatures:
    names: Names  # the atoms', and after them any that only the context needs
    shape: Shape
    name_words: int
    context_words: int
    context: Context | None = None

    def pack(self, atoms: Array, names_only: Array | None = None) -> SubwordBatch:
        rows = atoms if names_only is None else np.append(atoms, names_only)
        bags = []
        if self.context:
            synonyms, concepts = self._synonyms(atoms), self.context.concept_of[atoms]
            rows = np.append(rows, synonyms.values[synonyms.offsets[:-1]])
            synonym_words = self.names.words.joined_rows(synonyms).head(self.context_words)
            bags = [synonym_words, self.context.relatives.take_or_none(concepts)]
        lists = [self.names.words.take(rows).head(self.name_words)]
        lists += bags
        # Word 0 is always there, as layers cannot run on nothing.
        used, places = np.unique(np.concatenate([*(own.values for own in lists), [0]]), return_inverse=True)
        ends = np.cumsum([len(own.values) for own in lists])
        names, *bags = map(Ragged, np.split(places, ends), (own.offsets for own in lists))
        vocabulary = self.names.vocabulary.take(used)
        packed = pack_sequences(Sequences.of(names), np.arange(len(rows)))
        return SubwordBatch(
            Words.of(vocabulary, self.shape),
            _short(word_hashes(vocabulary)),
            NameBatch(
                packed._replace(vectors=()),
                Bag.of(names),
                names.padded(WORDS_COMPARED, NOTHING),
                _short(self.names.keys[rows]),
            ),
            ContextBatch(
                Bag.of(bags[0]),
                Bag.of(bags[1]),
                bags[0].padded(SYNONYM_WORDS_COMPARED, NOTHING),
                self._keys(synonyms),
                (concepts != NOTHING).astype(np.float32),
            )
            if bags
            else (),
        )

    def vetted(self, scores: Array, left: Array, right: Array) -> Array:
        """Names without words match nothing. Nor do opposites, unless they share a synonym."""
        ours, theirs = (self._synonyms(side) for side in (left, right))
        keys = [Ragged(self.names.keys[side.values], side.offsets) for side in (ours, theirs)]
        for side in keys:
            scores = scores * (side.values[side.offsets[:-1]] != 0)
        lowered = lowered_if_opposite(scores, self.names, left, right)
        for row in np.flatnonzero(lowered < scores).tolist():
            a, b = (set(side.row(row)) for side in keys)
            if a & b and len(a | b) > 1:
                lowered[row] = scores[row]
        return lowered

    def _synonyms(self, atoms: Array) -> Ragged:
        """An atom without any is its own."""
        if self.context is None or self.context.synonyms is None:
            return Ragged(atoms, np.arange(len(atoms) + 1))
        listed = self.context.synonyms.take_or_none(self.context.concept_of[atoms])
        alone = np.flatnonzero(listed.lengths == 0)
        return Ragged.grouping(
            np.append(listed.owners, alone), np.append(listed.values, atoms[alone]), len(atoms)
        )

    def _keys(self, synonyms: Ragged) -> Array:
        keys = Ragged(_short(self.names.keys[synonyms.values]), synonyms.offsets)
        return keys.padded(NAMES_COMPARED, NOTHING)


def _short(hashes: Array) -> Array:
    return (hashes >> np.uint64(33)).astype(np.int64)
