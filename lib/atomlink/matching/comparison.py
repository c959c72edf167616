"""Features of two concepts, over all the names on both sides."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler

from atomlink.arrays import Array, Ragged
from atomlink.compiled import kernel
from atomlink.matching import differences
from atomlink.matching.catalog import Catalog
from atomlink.matching.differences import dice, dot, name_features
from atomlink.matching.knowledge import Knowledge, Prepared
from atomlink.matching.names import Names
from atomlink.matching.subwords import sums, unit
from atomlink.matching.words import Kind

# The columns, in the order on which stored trees depend, with directions as in `differences`. None counts
# names: that would tell the trees which source a code is from, and mislead them on the next.
_STANDINGS = ("synonyms", "right_preferred", "left_preferred", "both_preferred")
_COLUMNS = {
    **{f"equal_keys_of_{standing}": 1 for standing in _STANDINGS},
    "longest_equal_name": 1,
    **{f"best_{measure}_of_{standing}": 1 for measure in ("cosine", "dice") for standing in _STANDINGS},
    "cosine_of_centres": 1,
    "rarest_shared_word": 1,
    **{f"{side}_label_{what}": -1 for side in ("left", "right") for what in ("rarity", "words", "marks")},
}
_SPELLINGS = (fuzz.ratio, JaroWinkler.similarity)
DIRECTIONS = (*_COLUMNS.values(), *[1] * len(_SPELLINGS), *differences.DIRECTIONS * 2)
_FEATURES = len(_COLUMNS)
_SHORT_NAME = 6  # Letters. Names up to here are mostly abbreviations, which many concepts share.


class Comparison(NamedTuple):
    features: Array
    # The two names that match best, as rows of each side's names.
    left_name: Array
    right_name: Array


def compare(knowledge: Knowledge, one: Catalog, other: Catalog, left: Array, right: Array) -> Comparison:
    """For pairs of concepts, `left` of one catalog and `right` of the other. Each must have a name."""
    (lefts, left), (rights, right) = (np.unique(side, return_inverse=True) for side in (left, right))
    ours, theirs = one.members.take(lefts), other.members.take(rights)
    names = Names.joined([one.names.take(ours.values), other.names.take(theirs.values)])
    rows, offsets = Ragged.concatenate([ours, theirs])
    preferred = np.concatenate([one.preferred[ours.values], other.preferred[theirs.values]])
    prepared = knowledge.prepare(names)
    centres = unit(sums(np.arange(len(rows)), offsets, prepared.vectors))
    overall, chosen = _concept_features(prepared, preferred, offsets, centres, left, right + len(lefts))
    texts = pc.utf8_slice_codeunits(pc.utf8_lower(names.texts), 0, 200).to_numpy(zero_copy_only=False)
    spelling = [
        process.cpdist(texts[chosen[0]], texts[chosen[1]], scorer=scorer, dtype=np.float32)
        for scorer in _SPELLINGS
    ]
    best = name_features(prepared, knowledge.lexicon, chosen[0], chosen[1])
    of_preferred, differs = best.copy(), (chosen[:2] != chosen[2:]).any(0)
    of_preferred[differs] = name_features(prepared, knowledge.lexicon, chosen[2, differs], chosen[3, differs])
    return Comparison(
        np.column_stack([overall, *spelling, best, of_preferred]), rows[chosen[0]], rows[chosen[1]]
    )


def rule_of_thumb(features: Array) -> Array:
    """A logit that needs no training: equal names match, unless they are short, and few others do."""
    longest_equal, shared = features[:, 4], features[:, 9:13].max(1)
    is_telling = (longest_equal > _SHORT_NAME) | (features[:, 3] > 0)
    return np.select([is_telling, longest_equal > 0], [3, 0.5], 7 * shared - 7.5).astype(np.float32)


@kernel
def _concept_features(
    names: Prepared, preferred: Array, bounds: Array, centres: Array, left: Array, right: Array
) -> tuple[Array, Array]:
    """Also the best pair of names, and the best pair of preferred names."""
    result = np.zeros((len(left), _FEATURES), np.float32)
    chosen = np.zeros((4, len(left)), np.int64)
    words, offsets, keys = names.words, names.offsets, names.keys
    letters = np.zeros(len(keys), np.int64)
    for name in range(len(keys)):
        for word in words[offsets[name] : offsets[name + 1]]:
            letters[name] += names.letter_offsets[word + 1] - names.letter_offsets[word]
    marks = np.zeros((len(names.hashes), 2), np.int64)
    for pair in range(len(left)):
        row, best, best_preferred = result[pair], -9.0, -9.0
        a, a_end, b, b_end = (
            bounds[left[pair]],
            bounds[left[pair] + 1],
            bounds[right[pair]],
            bounds[right[pair] + 1],
        )
        for i in range(a, a_end):
            for j in range(b, b_end):
                cosine = dot(names.vectors, i, j)
                shared = dice(
                    words[offsets[i] : offsets[i + 1]], words[offsets[j] : offsets[j + 1]], names.rarities
                )
                # 0 to 3: neither name is preferred, only the right one, only the left one, or both.
                standing = 2 * (preferred[i] or i == a) + (preferred[j] or j == b)
                if keys[i] == keys[j]:
                    row[standing] += 1
                    row[4] = max(row[4], letters[i])
                row[5 + standing] = max(row[5 + standing], cosine)
                row[9 + standing] = max(row[9 + standing], shared)
                merit = cosine + shared + 0.01 * standing - 0.6 * (min(letters[i], letters[j]) <= _SHORT_NAME)
                if merit > best:
                    best, chosen[0, pair], chosen[1, pair] = merit, i, j
                if standing == 3 and merit > best_preferred:
                    best_preferred, chosen[2, pair], chosen[3, pair] = merit, i, j
        row[13] = dot(centres, left[pair], right[pair])
        bags = words[offsets[a] : offsets[a_end]], words[offsets[b] : offsets[b_end]]
        for side in range(2):
            for word in bags[side]:
                marks[word, side] = pair + 1
        for word in bags[0]:
            if marks[word, 1] == pair + 1:
                row[14] = max(row[14], names.rarities[word])
        # What of each concept's first name no name of the other concept has.
        for side, first in enumerate((a, b)):
            for word in words[offsets[first] : offsets[first + 1]]:
                if marks[word, 1 - side] != pair + 1:
                    row[15 + 3 * side] += names.rarities[word]
                    row[16 + 3 * side] += 1
                    row[17 + 3 * side] += names.kinds[word] != Kind.PLAIN.value
    return result, chosen
