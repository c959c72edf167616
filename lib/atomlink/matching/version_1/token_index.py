"""Names by their words."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.text.names import Names, rarity

_POSTINGS_PER_NAME = 3000


class TokenIndex:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._postings = Ragged.grouping(
            names.words.values, names.words.owners.astype(np.int32), len(names.vocabulary)
        )
        self._rarities = rarity(self._postings.lengths, len(names))
        self._weights = np.bincount(
            names.words.owners, self._rarities[names.words.values], len(names)
        ).astype(np.float32)

    def among(self, allowed: Array) -> Callable[[Names, int], tuple[Array, Array]]:
        # Only the allowed names' postings, so that others do not use up a search's budget.
        kept = allowed[self._postings.values]
        postings = self._postings.values[kept], np.append(0, np.cumsum(kept))[self._postings.offsets]

        def similar(queries: Names, limit: int) -> tuple[Array, Array]:
            places = np.asarray(pc.index_in(queries.vocabulary, self._names.vocabulary).fill_null(-1))
            words = places[queries.words.values], queries.words.offsets
            return _similar(*words, *postings, *self._names.words, self._rarities, self._weights, limit)

        return similar


@kernel
def _keep_best(rows: Array, scores: Array, row: int, score: float) -> None:
    at = len(scores) - 1
    while at > 0 and scores[at - 1] < score:
        rows[at], scores[at] = rows[at - 1], scores[at - 1]
        at -= 1
    rows[at], scores[at] = row, score


@kernel
def _similar(
    words: Array,
    offsets: Array,
    postings: Array,
    bounds: Array,
    their_words: Array,
    their_offsets: Array,
    rarities: Array,
    weights: Array,
    limit: int,
) -> tuple[Array, Array]:
    """By weighted Dice. A budget of postings, rarest word first, picks a short list to score in full."""
    result = np.full((len(offsets) - 1, limit), -1, np.int64)
    scores = np.zeros((len(offsets) - 1, limit), np.float32)
    shared, touched = np.zeros(len(weights), np.float32), np.empty(_POSTINGS_PER_NAME, np.int64)
    short_list, short_scores = np.empty(4 * limit, np.int64), np.empty(4 * limit, np.float32)
    for query in range(len(result)):
        given = words[offsets[query] : offsets[query + 1]]
        own = np.unique(given[given >= 0])
        weight = np.float32((given < 0).sum() + rarities[own].sum())  # An unknown word is as rare as any.
        budget, count = _POSTINGS_PER_NAME, 0
        for word in own[np.argsort(-rarities[own])]:
            size = bounds[word + 1] - bounds[word]
            if size > budget and count >= limit:
                break
            last = -1
            for name in postings[bounds[word] : bounds[word] + min(size, budget)]:
                if shared[name] == 0:
                    touched[count] = name
                    count += 1
                shared[name] += rarities[word] * (name != last)
                last = name
            budget -= min(size, budget)
        short_scores[:] = 0
        for name in touched[:count]:
            estimate = shared[name] / (weight + weights[name])
            if estimate > short_scores[-1]:
                _keep_best(short_list, short_scores, name, estimate)
            shared[name] = 0
        for name in short_list[: min(count, len(short_list))]:
            score = 0.0
            for word in own:
                for other in their_words[their_offsets[name] : their_offsets[name + 1]]:
                    if other == word:
                        score += 2 * rarities[word] / (weight + weights[name])
                        break
            if score > scores[query, -1]:
                _keep_best(result[query], scores[query], name, score)
    return result, scores
