"""A trained encoder by itself."""

from collections.abc import Iterable

import pyarrow as pa

from atomlink import model_store
from atomlink.api._arguments import Overrides, PathLike, locate, settings_of
from atomlink.errors import InputError
from atomlink.formats.limits import check_name
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array
from atomlink.text.names import Names, Stemming


class Encoder:
    """Turns names into vectors, whose dot products are their cosines. `load_encoder` makes one."""

    def __init__(self, encoder: SubwordEncoder, stemming: Stemming) -> None:
        self._encoder, self._stemming = encoder, stemming

    @property
    def dimensions(self) -> int:
        return self._encoder.shape.width

    def encode(self, names: str | Iterable[str]) -> Array:
        """A float32 matrix with a row for each name, or one vector for one name.

        Each is at unit length, or all zero for a name that is missing or has no word.
        """
        if isinstance(names, str):
            return self.encode([names])[0]
        texts = _texts(names)
        for number, text in enumerate(texts, 1):
            check_name(text, f"Name {number}")
        read = Names.of(texts, self._stemming)
        vectors = self._encoder.name_vectors(read)
        vectors[read.words.lengths == 0] = 0
        return vectors


def load_encoder(model_dir: PathLike, *, settings: Overrides = None) -> Encoder:
    """The encoder of a default model or of a matcher. It needs no lake, Java or TensorFlow."""
    folder = locate(model_dir, settings_of("default", settings))
    return Encoder(model_store.load_encoder(folder), model_store.read_card(folder).stemming)


def _texts(names: Iterable[str]) -> list[str]:
    try:
        if getattr(names, "ndim", 1) != 1:
            raise TypeError("this has several columns")
        column = (
            names
            if isinstance(names, pa.Array | pa.ChunkedArray)
            else pa.array(list(names), pa.string(), from_pandas=True)
        )
        return column.cast(pa.string()).fill_null("").to_pylist()
    except (TypeError, ValueError) as error:
        raise InputError(f"encode takes a text, or a list or column of texts: {error}.") from None
