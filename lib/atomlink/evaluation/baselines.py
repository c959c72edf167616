"""What a model has to beat: rules and string measures that learn at most a threshold."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from atomlink.numeric.arrays import Array

# None: tuned on pairs other than the ones judged.
THRESHOLDS: dict[str, float | None] = {
    "always_yes": 0.5,
    "equal_strings": 0.5,
    # Jaccard below 0.6, where Yip's protocol has no negatives. It is scored as 1 - Jaccard.
    "low_jaccard": 0.4000005,
    "tuned_jaccard": None,
    "tuned_char_tfidf": None,
}
_NAMES_FOR_IDF = 200_000
_PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class LabelledPairs:
    left: Array
    right: Array
    label: Array
    jaccard: Array


class Baselines:
    """Scores for pairs of positions in `names`."""

    def __init__(self, names: pa.Array) -> None:
        self._names = names
        sample = names.take(np.arange(0, len(names), max(1, len(names) // _NAMES_FOR_IDF))).to_pylist()
        self._tfidf = TfidfVectorizer(
            analyzer="char_wb",
            ngram_range=(2, 4),
            strip_accents="unicode",
            sublinear_tf=True,
            dtype=np.float32,
        )
        self._tfidf.fit([*sample, "never empty"])

    def tfidf(self, atoms: Array) -> sparse.csr_matrix:
        return self._tfidf.transform(self._names.take(atoms).to_pylist())

    def scores(self, pairs: LabelledPairs) -> dict[str, Array]:
        atoms, places = np.unique([pairs.left, pairs.right], return_inverse=True)
        left, right = places.reshape(2, -1)
        names = self._names.take(atoms)
        spelling = np.asarray(pc.utf8_lower(names).dictionary_encode().indices)
        return trivial_scores(pairs.jaccard) | {
            "equal_strings": spelling[left] == spelling[right],
            "tuned_jaccard": pairs.jaccard,
            "tuned_char_tfidf": cosines(self.tfidf(atoms), left, right),
        }


def trivial_scores(jaccard: Array) -> dict[str, Array]:
    """Where the negatives were chosen for being alike, being unlike gives the synonyms away."""
    return {"always_yes": np.ones(len(jaccard)), "low_jaccard": 1 - jaccard}


def cosines(unit_vectors: sparse.csr_matrix, left: Array, right: Array) -> Array:
    parts = (slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(left), _PAIRS_AT_ONCE))
    return np.concatenate([unit_vectors[left[p]].multiply(unit_vectors[right[p]]).sum(1).A1 for p in parts])
