"""Vectors for unknown words, from the known words that share their character n-grams.

This needs nothing but the known words' vectors, so it works for word2vec files, which have no
subwords, and for vectors that training has since moved.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from atomlink.numeric.arrays import Array

_OWN_SHARE = 0.3


def subword_vectors(unknown: Sequence[str], known: Sequence[str], vectors: Array) -> Array:
    """A word's vector does not depend on which other words are asked for."""
    if not unknown:
        return np.zeros((0, vectors.shape[1]), np.float32)
    ngrams = CountVectorizer(
        analyzer="char_wb", ngram_range=(3, 5), lowercase=False, binary=True, dtype=np.float32
    )
    wanted = ngrams.fit_transform(unknown)
    holders = ngrams.transform(known).T.tocsr()
    # A rare n-gram says more about a word than a common one.
    counts = holders.getnnz(axis=1)
    weights = sparse.diags(np.where(counts, 1 / np.sqrt(np.maximum(counts, 1)), 0).astype(np.float32))
    meaning = normalize(wanted @ weights, "l1") @ (normalize(holders, "l1") @ vectors)
    # A part of its own keeps a word apart from others whose n-grams are all unknown, or the same.
    own = [
        np.random.default_rng(zlib.crc32(word.encode())).standard_normal(vectors.shape[1]) for word in unknown
    ]
    spread = vectors[:: max(1, len(vectors) // 10_000)].std()
    return (meaning + _OWN_SHARE * spread * np.array(own)).astype(np.float32)
