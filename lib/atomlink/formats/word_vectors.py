"""Pretrained word vectors: word2vec's binary and text formats, and fastText models."""

import gzip
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors

from atomlink.errors import InputError
from atomlink.formats.files import is_gzip
from atomlink.numeric.arrays import Array
from atomlink.storage import Location

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


@dataclass(frozen=True)
class FoundVectors:
    vectors: Array  # a row for each word asked for
    found: Array
    undecodable_words: int


def read_word_vectors(file: Location, words: Sequence[str]) -> FoundVectors:
    """The vectors of `words` alone. The format is told by content, as names like `.bin` do not tell."""
    with tempfile.TemporaryDirectory() as folder:
        compressed = is_gzip(file)
        path = Path(folder, "vectors.gz" if compressed else "vectors")  # gensim goes by the name.
        if file.is_local:
            path.symlink_to(file.uri)
        else:
            file.download(path)
        try:
            with gzip.open(path) if compressed else path.open("rb") as content:
                loaded = _load(str(path), content.read(1 << 16))
        except (ValueError, EOFError, OSError, IndexError, AssertionError, zlib.error) as error:
            raise InputError(f"{file} is not a complete word2vec or fastText file: {error}") from None
    vectors = np.zeros((len(words), loaded.vector_size), np.float32)
    found = np.zeros(len(words), bool)
    # Our tokens are in lower case. An entry that is spelled so wins over one that is not.
    spellings = {key.lower(): key for key in reversed(loaded.key_to_index)}
    for row, word in enumerate(words):
        key = word if word in loaded else spellings.get(word)
        if key is not None:
            vectors[row], found[row] = loaded[key], True
    if not np.isfinite(vectors).all():
        raise InputError(
            f"{file}: the vector of {words[int(np.isfinite(vectors).all(1).argmin())]!r} is not finite."
        )
    return FoundVectors(vectors, found, sum("\ufffd" in key for key in loaded.key_to_index))


def _load(path: str, start: bytes) -> KeyedVectors:
    if start.startswith(_FASTTEXT_MAGIC):
        return load_facebook_vectors(path)
    first, _, rest = start.partition(b"\n")
    header = first.split()
    has_header = len(header) == 2 and all(field.isdigit() for field in header)
    numbers = (rest if has_header else start).partition(b"\n")[0].split()[1:]
    is_text = _are_numbers(numbers) and (not has_header or len(numbers) == int(header[1]))
    if not (has_header or is_text):
        raise ValueError("its first line is neither a header nor a word with its vector")
    return KeyedVectors.load_word2vec_format(
        path, binary=not is_text, no_header=not has_header, unicode_errors="replace"
    )


def _are_numbers(fields: list[bytes]) -> bool:
    try:
        return bool([float(field) for field in fields])
    except ValueError:
        return False
