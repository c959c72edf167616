import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomlink.matching.version_1.token_index import TokenIndex
from atomlink.text.names import Names, rarity


@given(st.lists(st.sets(st.sampled_from("bcdefghjklmn"), max_size=5), min_size=2, max_size=12))
def test_the_token_index_agrees_with_brute_force(sets):
    names, allowed = Names.of([" ".join(sorted(words)) for words in sets]), np.arange(len(sets)) > 0
    _, scores = TokenIndex(names).among(allowed)(names, 3)

    def weight(words):
        return sum(rarity(np.array(sum(word in other for other in sets)), len(sets)) for word in words)

    for ours, found in zip(sets, scores, strict=True):
        dice = [
            2 * weight(ours & theirs) / (weight(ours) + weight(theirs))
            for theirs in sets[1:]
            if ours & theirs
        ]
        assert found == pytest.approx(sorted([*dice, 0, 0, 0], reverse=True)[:3], abs=1e-5)
