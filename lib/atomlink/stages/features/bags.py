"""A context bag: the first distinct words of several lists, sorted."""

from collections.abc import Sequence

import numpy as np

from atomlink.numeric.arrays import Ragged, ranks_within


def context_bags(by_priority: Sequence[Ragged], max_words: int) -> Ragged:
    """For each row, its first `max_words` distinct ids over all the lists, in ascending order."""
    count = len(by_priority[0].lengths)
    rows = np.concatenate([words.owners for words in by_priority])
    keys, first_seen = np.unique(
        rows << 32 | np.concatenate([words.values for words in by_priority]), return_index=True
    )
    rows = keys >> 32
    lengths = np.bincount(rows, minlength=count)
    chosen = np.sort(np.lexsort((first_seen, rows))[ranks_within(lengths) < max_words])
    return Ragged.from_lengths(keys[chosen].astype(np.int32), np.minimum(lengths, max_words))
