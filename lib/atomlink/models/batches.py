"""What a model reads: for a batch of atoms, each distinct sequence and each distinct word once."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel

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
    distinct, sequence_of_atom = np.unique(
        -length << 40 | sequences.start[atoms] * (length > 0), return_inverse=True
    )
    distinct = distinct[distinct < 0]
    if not len(distinct):
        # Layers cannot run on nothing, so give them one word that no atom points to.
        words, word_ids, sequence_of_atom = np.zeros((1, 1), int), np.zeros(1, int), np.ones(len(atoms), int)
    else:
        words, word_ids = _number_words(sequences.words, distinct & (1 << 40) - 1, -(distinct >> 40))
    return Packed(words, np.argwhere(words != NO_WORD), sequence_of_atom, word_ids, None)


@kernel
def _number_words(words: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Number the batch's words as they first appear, through an open-addressed hash table."""
    matrix = np.full((lengths[0], len(lengths)), NO_WORD, np.int64)
    word_ids = np.empty(lengths.sum(), np.int64)
    mask = (4 << int(np.log2(len(word_ids)))) - 1
    table = np.full(mask + 1, NO_WORD, np.int32)
    count = 0
    for sequence in range(len(lengths)):
        for time in range(lengths[sequence]):
            word = words[starts[sequence] + time]
            slot = (word * 2654435761 >> 8) & mask
            while table[slot] != NO_WORD and word_ids[table[slot]] != word:
                slot = (slot + 1) & mask
            if table[slot] == NO_WORD:
                table[slot], word_ids[count] = count, word
                count += 1
            matrix[time, sequence] = table[slot]
    return matrix, word_ids[:count]
