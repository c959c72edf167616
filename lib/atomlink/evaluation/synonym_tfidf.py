"""The baseline for models with context: it reads all names of an atom's source concept, as they do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from atomlink.numeric.arrays import Array

SYNONYM_TFIDF = "tuned_synonym_tfidf"


def weighted_words(tokens: pa.Array, source_concept: Array) -> sparse.csr_matrix:
    """A row of length 1 for each source concept: its atoms' distinct words, weighted by their rarity."""
    words = pc.list_flatten(tokens).dictionary_encode()
    places = source_concept[np.asarray(pc.list_parent_indices(tokens))], np.asarray(words.indices)
    shape = source_concept.max() + 1, max(len(words.dictionary), 1)
    has_word = sparse.csr_matrix((np.ones(len(words), bool), places), shape)
    return TfidfTransformer().fit_transform(has_word.astype(np.float32))
