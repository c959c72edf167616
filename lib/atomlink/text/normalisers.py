"""Every version of the rules that turn names into stems and keys. A model's card names the one it learned."""

import numpy as np
import pyarrow as pa

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import mix
from atomlink.text.names import STEMMING, Stemming, word_hashes
from atomlink.text.stems import joined_tokens, stems_of

_FILLERS = frozenset(("an", "and", "at", "by", "due", "for", "in", "nos", "of", "on", "the", "to", "type"))


def _first_stems(name: str) -> list[str]:
    """These have no directions."""
    tokens = joined_tokens(name)
    return [stem for token in tokens if token not in _FILLERS for stem in stems_of(token)] or tokens


def _first_keys(words: Ragged, vocabulary: pa.Array) -> Array:
    """These know the order of numbers, and no marks."""
    is_number = np.array([word[0].isdigit() for word in vocabulary.to_pylist()], bool)
    return _keys(*words, word_hashes(vocabulary), is_number)


FIRST_STEMMING = Stemming("stems", _first_stems, _first_keys)
NORMALISERS = {stemming.name: stemming for stemming in (FIRST_STEMMING, STEMMING)}


@kernel
def _keys(words: Array, offsets: Array, hashes: Array, is_number: Array) -> Array:
    keys = np.zeros(len(offsets) - 1, np.uint64)
    for name in range(len(keys)):
        numbers = np.uint64(0)
        for word in words[offsets[name] : offsets[name + 1]]:
            if is_number[word]:
                numbers = mix(numbers ^ hashes[word])
            else:
                keys[name] += hashes[word]
        keys[name] += numbers
    return keys
