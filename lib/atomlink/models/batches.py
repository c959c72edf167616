"""What a model reads: for a batch of atoms, each distinct sequence and each distinct word once."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import numbered

NO_WORD = -1


class Sequences(NamedTuple):
    """Atom `a` has the word ids `words[start[a]:start[a] + length[a]]`. Atoms may share a stretch."""

    words: Array
    start: Array
    length: Array

    @classmethod
    def of(cls, rows: Ragged) -> "Sequences":
        return cls(rows.values, rows.offsets[:-1], rows.lengths)


class Packed(NamedTuple):
    """A batch's distinct sequences, longest first. Arrays outside a model, tensors inside.

    Integers have 64 bits, as TensorFlow keeps narrower ones off the GPU.
    """

    words: Any  # [time, sequence]: a row of `vectors`, or NO_WORD
    places: Any  # [position, 2]: the time and sequence of each word
    sequence_of_atom: Any  # one past the last sequence for an atom that has none
    word_ids: Any  # the distinct words
    vectors: Any  # and their vectors, looked up only when the step runs


Batch = dict[str, Packed]


class Features(Protocol):
    """All atoms, as one kind of model reads them."""

    def pack(self, atoms: Array) -> Any:
        """Arrays as its network's `batch_spec` describes them."""

    def vetted(self, scores: Array, left: Array, right: Array) -> Array:
        """A network's scores, lowered where it cannot be right."""


class SequenceFeatures(dict[str, Sequences]):
    """An atom's `name`, and for a model with context its `bag` and `group`."""

    def pack(self, atoms: Array) -> Batch:
        return {part: pack_sequences(sequences, atoms) for part, sequences in self.items()}

    def vetted(self, scores: Array, left: Array, right: Array) -> Array:
        """Atoms without a word all get one encoding, but that is no evidence that they match."""
        pairs = np.stack([left, right])
        has_words = (self.get("bag", self["name"]).length[pairs] > 0) | (self["name"].length[pairs] > 0)
        return scores * has_words.all(0)


def with_vectors(batch: Batch, vectors: Array) -> Batch:
    return {part: packed._replace(vectors=vectors[packed.word_ids]) for part, packed in batch.items()}


def pack_sequences(sequences: Sequences, atoms: Array) -> Packed:
    length = sequences.length[atoms].astype(np.int64)
    # One key sorts by falling length and tells shared stretches apart. Empty ones come last.
    distinct, place = np.unique(-length << 40 | sequences.start[atoms] * (length > 0), return_inverse=True)
    packed, _ = pack_rows(sequences.words, distinct & (1 << 40) - 1, -(distinct >> 40))
    return packed._replace(sequence_of_atom=packed.sequence_of_atom[place])


def pack_rows(words: Array, starts: Array, lengths: Array) -> tuple[Packed, Ragged]:
    """The rows `words[start:start + length]`. Also each row's words, as places in `word_ids`."""
    matrix, places, sequence_of_row, word_ids, *rows = _pack_rows(words, starts, lengths)
    return Packed(matrix, places, sequence_of_row, word_ids, None), Ragged(*rows)


@kernel
def _pack_rows(words: Array, starts: Array, lengths: Array) -> tuple[Array, ...]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.cumsum(lengths)
    taken = np.empty(offsets[-1], np.int64)
    for row in range(len(lengths)):
        for time in range(lengths[row]):
            taken[offsets[row] + time] = words[starts[row] + time]
    word_ids, numbers = numbered(taken)
    if not len(taken):
        # Layers cannot run on nothing, so give them one word that no row points to.
        matrix, places = np.zeros((1, 1), np.int64), np.zeros((1, 2), np.int64)
        return matrix, places, np.ones(len(lengths), np.int64), np.zeros(1, np.int64), numbers, offsets
    # How many sequences are longer than each length, which is where those of that length begin.
    longer = len(lengths) - np.cumsum(np.bincount(lengths))
    first_place, next_sequence = np.cumsum(longer) - longer, longer.copy()
    matrix = np.full((len(longer) - 1, longer[0]), NO_WORD, np.int64)
    places, sequence_of_row = np.empty((len(taken), 2), np.int64), np.empty(len(lengths), np.int64)
    for row, length in enumerate(lengths):
        sequence = sequence_of_row[row] = next_sequence[length]
        next_sequence[length] += length > 0
        for time in range(length):
            matrix[time, sequence] = numbers[offsets[row] + time]
            places[first_place[time] + sequence, 0], places[first_place[time] + sequence, 1] = time, sequence
    return matrix, places, sequence_of_row, word_ids, numbers, offsets
