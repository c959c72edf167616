"""The vectors that linking compares."""

from dataclasses import dataclass

import numpy as np

from atomlink.config import ModelSettings
from atomlink.datasets.pretrained import encode
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array
from atomlink.numeric.quantised import Quantised
from atomlink.text.free_text import untagged
from atomlink.text.names import Names

_NAMES_AT_ONCE = 20_000


@dataclass(frozen=True)
class TermEncoder:
    """The release's encoder, and beside it any pretrained one. A cosine is then the mean of their two."""

    subwords: SubwordEncoder
    pretrained: str
    pooling: str

    def vectors(self, names: Names) -> Quantised:
        rows = np.arange(len(names))
        parts = [
            Quantised.of(self.floats(names.take(rows[start : start + _NAMES_AT_ONCE])))
            for start in range(0, len(names), _NAMES_AT_ONCE)
        ]
        return Quantised(*map(np.concatenate, zip(*parts, strict=True)))

    def floats(self, names: Names) -> Array:
        vectors = self.subwords.name_vectors(names)
        if not self.pretrained:
            return vectors
        settings = ModelSettings.model_validate({"pretrained": self.pretrained, "pooling": self.pooling})
        other = encode([untagged(text).lower() for text in names.texts.to_pylist()], settings)
        return np.hstack([vectors, np.pad(other, [(0, 0), (0, -other.shape[1] % 8)])])
