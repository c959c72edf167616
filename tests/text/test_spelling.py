import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from atomlink.text.spelling import SpellingIndex, letters_in

WORDS = st.lists(st.text("ab1", min_size=3, max_size=6), min_size=1, max_size=20, unique=True)


@given(WORDS, WORDS)
def test_exactly_the_words_within_one_slip_are_found(known, asked):
    found = SpellingIndex.of(letters_in(known), np.arange(len(known))).near(letters_in(asked))
    assert {(asked[a], known[k], is_equal) for a, k, is_equal in zip(*found, strict=True)} == {
        (a, k, a == k) for a in asked for k in known if OSA.distance(a, k) <= 1
    }
