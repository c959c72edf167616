"""Rows of distinct values, compared as sets."""

import numpy as np

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel


def shared_counts(ours: Ragged, theirs: Ragged) -> Array:
    """For each row, how many values it shares with the same row of `theirs`."""
    return np.bincount(ours.owners[is_shared(ours, theirs)], minlength=len(ours.lengths))


def is_shared(ours: Ragged, theirs: Ragged) -> Array:
    """For each of our values, whether the same row of `theirs` has it too."""
    return _is_shared(*ours, *theirs)


@kernel
def _is_shared(ours: Array, our_offsets: Array, theirs: Array, their_offsets: Array) -> Array:
    found = np.zeros(len(ours), np.bool_)
    for row in range(len(our_offsets) - 1):
        others = theirs[their_offsets[row] : their_offsets[row + 1]]
        for at in range(our_offsets[row], our_offsets[row + 1]):
            matches = 0
            for other in range(len(others)):
                matches += others[other] == ours[at]
            found[at] = matches > 0
    return found
