"""What a catalog's own synonyms show of its words: which stand for each other, and which may be left out."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from atomlink.numeric.arrays import Array, Ragged, ranks_by, ranks_within
from atomlink.numeric.sets import is_shared

_MOST_PAIRS = 1_000_000
_PARTNERS = 3  # Each name is compared with so many of the next names of its concept.
_MOST_OWN_WORDS = 3  # Names that differ in more show nothing about any one word.
_SWAPS_PER_WORD, _LEAST_STRENGTH = 6, 0.15


class Swaps(NamedTuple):
    partners: Ragged  # for each word
    strengths: Array  # of each partner, under 1
    optional: Array  # for each word, the share of its names whose synonym only lacks words, this one too

    @classmethod
    def learn(cls, words: Ragged, members: Ragged, is_number: Array) -> "Swaps":
        """`words` are each name's, and `members` each concept's names."""
        size, (left, right) = len(is_number), _synonyms(members)
        ours, theirs = words.take(left), words.take(right)
        uses = np.bincount(ours.values, minlength=size) + np.bincount(theirs.values, minlength=size)
        only_ours, only_theirs = _unshared(ours, theirs, size), _unshared(theirs, ours, size)
        our_count, their_count = np.diff(only_ours.indptr), np.diff(only_theirs.indptr)
        left_out = only_ours.T @ (their_count == 0) + only_theirs.T @ (our_count == 0)

        most = np.maximum(our_count, their_count)
        weights = sparse.diags_array((most <= _MOST_OWN_WORDS) / np.maximum(most, 1))
        counts = only_ours.T @ weights @ only_theirs
        counts = (counts + counts.T).tocoo()
        word, partner = counts.row, counts.col
        # One pair of names may be a quirk, so it is taken off each count.
        strengths = np.sqrt(
            np.maximum(counts.data - 1, 0) / np.sqrt((uses[word] + 1.0) * (uses[partner] + 1))
        )
        kept = np.flatnonzero((strengths >= _LEAST_STRENGTH) & ~is_number[word] & ~is_number[partner])
        kept = kept[ranks_by(word[kept], strengths[kept]) < _SWAPS_PER_WORD]
        rows = Ragged.grouping(word[kept], kept, size)
        return cls(
            Ragged(partner[rows.values].astype(np.int32), rows.offsets),
            np.minimum(strengths[rows.values], 0.9).astype(np.float32),
            (left_out / (uses + 3)).astype(np.float32),
        )


def _synonyms(members: Ragged) -> tuple[Array, Array]:
    later = members.offsets[members.owners + 1] - np.arange(len(members.values)) - 1
    partners = np.minimum(later, _PARTNERS)
    partners[np.arange(len(partners)) % (1 + partners.sum() // _MOST_PAIRS) > 0] = 0
    first = np.repeat(np.arange(len(partners)), partners)
    return members.values[first], members.values[first + 1 + ranks_within(partners)]


def _unshared(ours: Ragged, theirs: Ragged, size: int) -> sparse.csr_array:
    """A row for each pair of names, with a 1 for each word that only ours has."""
    kept = ~is_shared(ours, theirs)
    cells = np.ones(kept.sum(), np.float32), (ours.owners[kept], ours.values[kept])
    return sparse.csr_array(cells, (len(ours.lengths), size)).minimum(1)
