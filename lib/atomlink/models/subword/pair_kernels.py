"""The loops behind the pair head's features, compiled."""

import numpy as np

from atomlink.numeric.arrays import Array
from atomlink.numeric.compiled import reordering_kernel


@reordering_kernel
def _dot(vectors: Array, a: int, b: int) -> float:
    total = np.float32(0)
    for column in range(vectors.shape[1]):
        total += vectors[a, column] * vectors[b, column]
    return total  # type: ignore[return-value]


@reordering_kernel
def dots(vectors: Array, ours: Array, theirs: Array) -> Array:
    found = np.empty(len(ours), np.float32)
    for row in range(len(ours)):
        found[row] = _dot(vectors, ours[row], theirs[row])
    return found


@reordering_kernel
def leftovers(
    ours: Array,
    our_offsets: Array,
    theirs: Array,
    their_offsets: Array,
    rarities: Array,
    weights: Array,
    is_marked: Array,
    meanings: Array,
    spellings: Array,
    finds_similar: bool,
) -> Array:
    """For each row, about those of our distinct words that they lack.

    The columns are those words' share of our weight, their weight, the rarest's rarity, and how many are
    marked. If it `finds_similar` words of theirs, three more say what weight remains unexplained by
    meaning and by spelling, and how near the worst explained word comes.
    """
    found = np.zeros((len(our_offsets) - 1, 7), np.float32)
    in_theirs, counted = np.full((2, len(weights)), -1, np.int32)
    for row in range(len(found)):
        others = theirs[their_offsets[row] : their_offsets[row + 1]]
        for word in others:
            in_theirs[word] = row
        total, found[row, 6] = 1e-6, 1
        for word in ours[our_offsets[row] : our_offsets[row + 1]]:
            if counted[word] == row:
                continue
            counted[word], total = row, total + weights[word]
            if in_theirs[word] == row:
                continue
            found[row, 1] += weights[word]
            found[row, 2] = max(found[row, 2], rarities[word])
            found[row, 3] += is_marked[word]
            if finds_similar:
                by_meaning = by_spelling = 0.0
                for other in others:
                    by_meaning = max(by_meaning, _dot(meanings, word, other))
                    by_spelling = max(by_spelling, _dot(spellings, word, other))
                found[row, 4] += weights[word] * (1 - by_meaning)
                found[row, 5] += rarities[word] * (1 - by_spelling)
                found[row, 6] = min(found[row, 6], by_meaning)
        found[row, 0] = found[row, 1] / total
    return found


@reordering_kernel
def closest_names(
    our_name: Array,
    ours: Array,
    our_offsets: Array,
    their_name: Array,
    theirs: Array,
    their_offsets: Array,
    vectors: Array,
    keys: Array,
    weights: Array,
) -> tuple[Array, Array, Array]:
    """Compare every name of one list with every name of the other, for each row.

    Of both lists: the highest cosine, whether they share a name, how many, the weightiest of those, and the
    mean cosine. Of each: see `_describe`. And the nearest two names whose keys differ, if any do.
    """
    rows = len(our_name)
    shared, sides = np.zeros((rows, 5), np.float32), np.zeros((2, rows, 7), np.float32)
    nearest = np.empty((2, rows), np.int64)
    for row in range(rows):
        a, b = (
            ours[our_offsets[row] : our_offsets[row + 1]],
            theirs[their_offsets[row] : their_offsets[row + 1]],
        )
        cosines, best, tie = np.empty((len(a), len(b)), np.float32), -2.0, np.uint64(0)
        nearest[0, row], nearest[1, row] = a[0], b[0]
        for i, one in enumerate(a):
            for j, other in enumerate(b):
                cosines[i, j] = cosine = _dot(vectors, one, other)
                if keys[one] == keys[other]:
                    shared[row, 1], shared[row, 2] = 1, shared[row, 2] + 1
                    shared[row, 3] = max(shared[row, 3], weights[one], weights[other])
                # Ties go by the keys, so that the order of the two sides cannot matter.
                elif cosine > best or (cosine == best and keys[one] ^ keys[other] > tie):
                    best, tie, nearest[0, row], nearest[1, row] = cosine, keys[one] ^ keys[other], one, other
        shared[row, 0], shared[row, 4] = cosines.max(), cosines.astype(np.float64).mean()
        _describe(cosines, our_name[row], b, shared[row, 2], vectors, sides[0, row])
        _describe(cosines.T.copy(), their_name[row], a, shared[row, 2], vectors, sides[1, row])
    return shared, sides, nearest


@reordering_kernel
def _describe(cosines: Array, name: int, others: Array, shared: float, vectors: Array, found: Array) -> None:
    """How many names a list has, and what share of them the other has too. Then how near the other's
    come: to its names on average, to the farthest, to the first, and to the atom's own at best and worst.
    """
    found[0], found[1], found[3], found[5], found[6] = len(cosines), shared / len(cosines), 1, -1, 1
    for at in range(len(cosines)):
        best = cosines[at].max()
        found[2], found[3] = found[2] + best / len(cosines), min(found[3], best)
    found[4] = cosines[0].max()
    for other in others:
        cosine = _dot(vectors, name, other)
        found[5], found[6] = max(found[5], cosine), min(found[6], cosine)
