"""Pretrained word vectors: word2vec's binary and text formats, and fastText models."""

import gzip
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import numpy as np
from gensim.models.fasttext import load_facebook_vectors

from atomlink.errors import InputError
from atomlink.formats.files import is_gzip
from atomlink.formats.limits import MAX_LINE
from atomlink.numeric.arrays import Array
from atomlink.storage import Location

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_BLOCK = 1 << 20
_EXACT, _OTHER_CASE = 2, 1


@dataclass(frozen=True)
class FoundVectors:
    vectors: Array  # a row for each word asked for
    found: Array
    undecodable_words: int


def read_word_vectors(file: Location, words: Sequence[str]) -> FoundVectors:
    """The vectors of `words` alone. The format is told by content, as names like `.bin` do not tell."""
    try:
        with file.open() as raw:
            stream = gzip.GzipFile(fileobj=raw) if is_gzip(file) else BufferedReader(raw, _BLOCK)
            start = (marked := stream.read(_BLOCK)).removeprefix(BOM_UTF8)
            stream.seek(len(marked) - len(start))
            is_model = start.startswith(_FASTTEXT_MAGIC)
            read = _from_fasttext(file, words) if is_model else _from_word2vec(stream, start, words)
    except (ValueError, EOFError, OSError, IndexError, AssertionError, zlib.error) as error:
        raise InputError(f"{file} is not a complete word2vec or fastText file: {error}") from None
    if not (is_finite := np.isfinite(read.vectors).all(1)).all():
        raise InputError(f"{file}: the vector of {words[int(is_finite.argmin())]!r} is not finite.")
    return read


def _from_fasttext(file: Location, words: Sequence[str]) -> FoundVectors:
    """Loaded whole, as any word may need any of its subwords."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vectors.gz" if is_gzip(file) else "vectors")  # gensim goes by the name.
        if file.is_local:
            path.symlink_to(file.uri)
        else:
            file.download(path)
        model = load_facebook_vectors(str(path))
    vectors = np.zeros((len(words), model.vector_size), np.float32)
    # Without subwords it knows only its own words.
    spellings = {key.lower(): key for key in reversed(model.key_to_index)}
    keys = [word if word in model else spellings.get(word) for word in words]
    found = np.array([key is not None for key in keys], bool)
    for row in np.flatnonzero(found):
        vectors[row] = model[keys[row]]
    return FoundVectors(vectors, found, sum("\ufffd" in key for key in model.key_to_index))


def _from_word2vec(stream: BufferedIOBase, start: bytes, words: Sequence[str]) -> FoundVectors:
    """Streamed, as the best known files are many times larger than the part that a release needs."""
    first, _, rest = start.partition(b"\n")
    header = first.split()
    has_header = len(header) == 2 and all(field.isdigit() for field in header)
    numbers = (rest if has_header else start).partition(b"\n")[0].split()[1:]
    count, size = map(int, stream.readline().split()) if has_header else (0, len(numbers))
    is_text = _are_numbers(numbers) and len(numbers) == size
    if not (has_header or is_text) or not 0 < 4 * size < MAX_LINE:
        raise ValueError("its first line is neither a header nor a word with its vector")
    row_of, entries, undecodable = {word: row for row, word in enumerate(words)}, 0, 0
    vectors, fit = np.zeros((len(words), size), np.float32), np.zeros(len(words), np.int8)
    for spelling, values in _text_entries(stream) if is_text else _binary_entries(stream, 4 * size):
        word = spelling.decode(errors="replace")
        entries, undecodable = entries + 1, undecodable + ("\ufffd" in word)
        # Our tokens are in lower case. An entry that is spelled so wins over one that is not.
        row, own = (row_of[word], _EXACT) if word in row_of else (row_of.get(word.lower()), _OTHER_CASE)
        if row is not None and own > fit[row]:
            vector = np.array(values.split(), np.float32) if is_text else np.frombuffer(values, "<f4")
            if len(vector) != size:
                raise ValueError(f"{word!r} has {len(vector)} numbers, and not {size}")
            vectors[row], fit[row] = vector, own
    if entries < count:
        raise ValueError(f"it has {entries:,} of the {count:,} words that its header counts")
    return FoundVectors(vectors, fit > 0, undecodable)


def _text_entries(stream: BufferedIOBase) -> Iterator[tuple[bytes, bytes]]:
    for line in stream:
        if not line.isspace():
            word, _, values = line.partition(b" ")
            yield word, values


def _binary_entries(stream: BufferedIOBase, size: int) -> Iterator[tuple[bytes, bytes]]:
    held = b""
    while block := stream.read(_BLOCK):
        held, start = held + block, 0
        while 0 <= (space := held.find(b" ", start)) < len(held) - size:
            yield held[start:space].lstrip(b"\n"), held[space + 1 : space + 1 + size]
            start = space + 1 + size
        if len(held := held[start:]) > 2 * MAX_LINE:
            raise ValueError("a word in it has no end")


def _are_numbers(fields: list[bytes]) -> bool:
    try:
        return bool([float(field) for field in fields])
    except ValueError:
        return False
