"""How likely an answer must be to be worth a person's look, by what its name shares with the term."""

import numpy as np

from atomlink.numeric.arrays import Array

_USUALLY, _IF_A_COINCIDENCE = 0.25, 0.85
_FAINT, _RARE = 0.05, 0.7  # rarities of words
_LITTLE = 0.25  # of a term


def least_chances(features: Array) -> Array:
    """Any name may share a number, or one of two words or of a sentence. Few share a rare first word."""
    words, left = features["words_covered"], features["terms_rarest_word_left_by_all_names"]
    is_short = features["term_weight"] - features["rarest_word_covered"] <= left + _FAINT
    is_prose = (is_short | (features["term_covered"] < _LITTLE)) & (features["terms_numbers_left"] == 0)
    says_another_thing = (left > _RARE) & (features["names_weight_left"] > _FAINT)
    is_coincidence = (words == 0) | ((words <= 1) & is_prose & says_another_thing)
    has_its_start = (features["terms_first_word_covered"] == 1) & (features["rarest_word_covered"] > _RARE)
    return np.select([is_coincidence, has_its_start], [_IF_A_COINCIDENCE, 0], _USUALLY)
