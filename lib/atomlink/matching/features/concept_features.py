"""Features of two concepts, over all the names on both sides."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.features.columns import named, numbered
from atomlink.matching.features.name_features import FEATURES as OF_NAMES
from atomlink.matching.features.name_features import dice, dot, name_features
from atomlink.matching.features.word_model import NameArrays, WordModel
from atomlink.numeric.arrays import Array, Ragged, unit
from atomlink.numeric.compiled import kernel
from atomlink.text.names import Names
from atomlink.text.stems import Kind

# No feature counts names: that would give away a code's source, and mislead the trees on the next.
_STANDINGS = ("synonyms", "right_preferred", "left_preferred", "both_preferred")
_COLUMNS = {
    **{f"equal_keys_of_{standing}": 1 for standing in _STANDINGS},
    "longest_equal_name": 1,
    **{f"best_{measure}_of_{standing}": 1 for measure in ("cosine", "dice") for standing in _STANDINGS},
    "cosine_of_centres": 1,
    "rarest_shared_word": 1,
    **{f"{side}_label_{what}": -1 for side in ("left", "right") for what in ("rarity", "words", "marks")},
}
_SPELLINGS: dict[str, Any] = {"edit_ratio": fuzz.ratio, "jaro_winkler": JaroWinkler.similarity}
FEATURES = _COLUMNS | dict.fromkeys(_SPELLINGS, 1)
FEATURES |= {f"{pair}_{name}": own for pair in ("best", "preferred") for name, own in OF_NAMES.items()}
_COLUMN, _FEATURES = numbered(_COLUMNS), len(_COLUMNS)
_SHORT_NAME = 6  # Letters. Names up to here are mostly abbreviations, which many concepts share.


class ConceptFeatures(NamedTuple):
    features: Array
    # The two names that match best, as rows of each side's names.
    left_name: Array
    right_name: Array


def compare(
    word_model: WordModel, one: Catalog, other: Catalog, left: Array, right: Array
) -> ConceptFeatures:
    """For pairs of concepts, `left` of one catalog and `right` of the other. Each must have a name."""
    (lefts, left), (rights, right) = (np.unique(side, return_inverse=True) for side in (left, right))
    ours, theirs = one.members.take(lefts), other.members.take(rights)
    names = Names.joined([one.names.take(ours.values), other.names.take(theirs.values)])
    rows, offsets = Ragged.concatenate([ours, theirs])
    preferred = np.concatenate([one.preferred[ours.values], other.preferred[theirs.values]])
    prepared = word_model.prepare(names)
    centres = unit(Ragged(np.arange(len(rows)), offsets).sums(prepared.vectors))
    overall, chosen = _concept_features(prepared, preferred, offsets, centres, left, right + len(lefts))
    texts = pc.utf8_slice_codeunits(word_model.spellings(names), 0, 200).to_numpy(zero_copy_only=False)
    spelling = [
        process.cpdist(texts[chosen[0]], texts[chosen[1]], scorer=scorer, dtype=np.float32)
        for scorer in _SPELLINGS.values()
    ]
    best = name_features(prepared, word_model.lexicon, chosen[0], chosen[1])
    of_preferred, differs = best.copy(), (chosen[:2] != chosen[2:]).any(0)
    of_preferred[differs] = name_features(
        prepared, word_model.lexicon, chosen[2, differs], chosen[3, differs]
    )
    return ConceptFeatures(
        named(FEATURES, overall, *spelling, best, of_preferred), rows[chosen[0]], rows[chosen[1]]
    )


def prior_logit(features: Array) -> Array:
    """A logit that needs no training: equal names match, unless they are short, and few others do."""
    longest_equal = features["longest_equal_name"]
    shared = np.max([features[f"best_dice_of_{standing}"] for standing in _STANDINGS], axis=0)
    is_telling = (longest_equal > _SHORT_NAME) | (features["equal_keys_of_both_preferred"] > 0)
    return np.select([is_telling, longest_equal > 0], [3, 0.5], 7 * shared - 7.5).astype(np.float32)


@kernel
def _concept_features(
    names: NameArrays, preferred: Array, bounds: Array, centres: Array, left: Array, right: Array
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
        a, a_end = bounds[left[pair]], bounds[left[pair] + 1]
        b, b_end = bounds[right[pair]], bounds[right[pair] + 1]
        for i in range(a, a_end):
            for j in range(b, b_end):
                twin = i if names.unspaced[i] == names.unspaced[j] and keys[i] != keys[j] else j
                cosine = dot(names.vectors, i, twin)
                shared = dice(
                    words[offsets[i] : offsets[i + 1]],
                    words[offsets[twin] : offsets[twin + 1]],
                    names.rarities,
                )
                # 0 to 3: neither name is preferred, only the right one, only the left one, or both.
                standing = 2 * (preferred[i] or i == a) + (preferred[j] or j == b)
                if keys[i] == keys[twin]:
                    row[_COLUMN.equal_keys_of_synonyms + standing] += 1
                    row[_COLUMN.longest_equal_name] = max(row[_COLUMN.longest_equal_name], letters[i])
                of_cosine = _COLUMN.best_cosine_of_synonyms + standing
                of_dice = _COLUMN.best_dice_of_synonyms + standing
                row[of_cosine], row[of_dice] = max(row[of_cosine], cosine), max(row[of_dice], shared)
                merit = cosine + shared + 0.01 * standing - 0.6 * (min(letters[i], letters[j]) <= _SHORT_NAME)
                if merit > best:
                    best, chosen[0, pair], chosen[1, pair] = merit, i, j
                if standing == 3 and merit > best_preferred:
                    best_preferred, chosen[2, pair], chosen[3, pair] = merit, i, j
        row[_COLUMN.cosine_of_centres] = dot(centres, left[pair], right[pair])
        bags = words[offsets[a] : offsets[a_end]], words[offsets[b] : offsets[b_end]]
        for side in range(2):
            for word in bags[side]:
                marks[word, side] = pair + 1
        for word in bags[0]:
            if marks[word, 1] == pair + 1:
                row[_COLUMN.rarest_shared_word] = max(row[_COLUMN.rarest_shared_word], names.rarities[word])
        # What of each concept's first name no name of the other concept has.
        for side, first in enumerate((a, b)):
            for word in words[offsets[first] : offsets[first + 1]]:
                if marks[word, 1 - side] != pair + 1:
                    row[_COLUMN.left_label_rarity + 3 * side] += names.rarities[word]
                    row[_COLUMN.left_label_words + 3 * side] += 1
                    row[_COLUMN.left_label_marks + 3 * side] += names.kinds[word] != Kind.PLAIN.value
    return result, chosen
