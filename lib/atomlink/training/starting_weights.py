"""What a new subword encoder starts from: how rare words are, and any vectors that others have learned."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from atomlink.config import ModelSettings
from atomlink.datasets import pretrained
from atomlink.models.subword.words import RARITIES, TABLE, Shape, rarities_of, table_from
from atomlink.numeric.arrays import Array
from atomlink.text.names import Names
from atomlink.text.stems import stems
from atomlink.text.tokens import default_tokens

WordVectors = Callable[[list[str]], Array]
_NAMES_COUNTED = 500_000
_ROWS_PER_WORD = 4  # More words would overwrite each other's rows.


def starting_weights(
    names: Names, settings: ModelSettings, given: WordVectors | None = None
) -> dict[str, Array]:
    """`model.pretrained` comes before the `given` vectors."""
    shape = Shape.of(settings)
    weights = {RARITIES: rarities_of(names, shape)}
    if (settings.pretrained or given) and (word_of := _frequent_words(names, shape.rows // _ROWS_PER_WORD)):
        words = list(word_of.values())
        vectors = given(words) if given and not settings.pretrained else pretrained.encode(words, settings)
        weights[TABLE] = table_from(pa.array(list(word_of)), vectors.astype(np.float32), shape)
    return weights


def _frequent_words(names: Names, limit: int) -> dict[str, str]:
    """The most frequent stems, each with the word that it most often stands for."""
    sample = names.texts.take(np.arange(0, len(names), len(names) // _NAMES_COUNTED + 1)).to_pylist()
    word_of: dict[str, str] = {}
    for word, _ in Counter(word for text in sample for word in default_tokens(text)).most_common(limit):
        if len(own := stems(word)) == 1:
            word_of.setdefault(own[0], word)
    return word_of
