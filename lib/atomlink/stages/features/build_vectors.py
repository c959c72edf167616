"""The vectors stage: a vector for each word of the vocabulary. Needs no Spark."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from gensim.models import FastText
from gensim.models.callbacks import CallbackAny2Vec

from atomlink.config import VectorSettings
from atomlink.console import Bar, progress
from atomlink.errors import InputError
from atomlink.formats.word_vectors import read_word_vectors
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release, Snapshot, read_words
from atomlink.lake.schemas import VECTORS, VOCABULARY
from atomlink.numeric.arrays import Array, Ragged
from atomlink.storage import Location
from atomlink.text.unknown_words import subword_vectors

_ROWS_PER_BATCH = 50_000
_LENGTH = 3.0


def build_vectors(
    release: Release, features: Snapshot, settings: VectorSettings, seed: int, recipe: Recipe
) -> Manifest:
    vocabulary = release.companion(features, VOCABULARY)
    words = read_words(vocabulary)
    if not words:
        raise InputError(f"No name in release {release.name} has a word in it.")
    with progress("vectors") as bar:
        if settings.path:
            vectors, counts = _from_file(Location.of(settings.path, release.location.options), words)
        else:
            uses = dict(zip(*vocabulary.read(["word", "count"]).to_pydict().values(), strict=True))
            vectors = _trained(_Sentences(features, words), uses, words, settings, seed, bar)
            counts = {"origin": "trained on the release"}
    manifest = Manifest(
        recipe=recipe,
        input_versions={"features": features.version},
        counts={"words": len(words), "dimensions": vectors.shape[1]} | counts,
    )
    rows = pa.RecordBatchReader.from_batches(VECTORS.schema, _to_batches(vectors))
    release.write(VECTORS, rows, manifest.model_dump_json())
    return manifest


def vectors_for_names(
    names: list[list[str]], words: list[str], file: Location | None, settings: VectorSettings, seed: int
) -> Array:
    """Vectors for the words of some tokenized names that belong to no release."""
    if file:
        return _from_file(file, words)[0]
    uses = Counter(word for name in names for word in name) | Counter(words)
    with progress("vectors", shown=False) as bar:
        return _trained(names, uses, words, settings, seed, bar)


def _from_file(file: Location, words: list[str]) -> tuple[Array, dict[str, Any]]:
    read = read_word_vectors(file, words)
    if not read.found.any():
        raise InputError(f"vectors.path: {file} has none of the words that are needed.")
    known, unknown = ([words[row] for row in np.flatnonzero(rows)] for rows in (read.found, ~read.found))
    read.vectors[~read.found] = subword_vectors(unknown, known, read.vectors[read.found])
    counts = {"found": len(known), "from_subwords": len(unknown), "undecodable_words": read.undecodable_words}
    return read.vectors, {"origin": file.name} | counts


@dataclass(frozen=True)
class _Sentences:
    """One sentence for each source concept: all its names. Sources, not CUIs, group this text."""

    features: Snapshot
    words: list[str]

    def __iter__(self) -> Iterator[list[str]]:
        names = (
            name
            for batch in self.features.batches(["context_id", "name"])
            for name in zip(batch["context_id"].to_pylist(), batch["name"].to_pylist(), strict=True)
        )
        for _, of_concept in groupby(names, itemgetter(0)):
            yield [self.words[word] for _, name in of_concept for word in name]


def _trained(
    sentences: Iterable[list[str]],
    uses: Mapping[str, int],
    words: list[str],
    settings: VectorSettings,
    seed: int,
    bar: Bar,
) -> Array:
    model = FastText(
        vector_size=settings.dimensions,
        sg=1,
        min_count=1,
        bucket=min(2_000_000, 10 * len(words)),
        workers=settings.threads,
        seed=seed,
    )
    model.build_vocab_from_freq(dict(sorted(uses.items())))
    model.train(
        sentences, total_words=sum(uses.values()), epochs=settings.epochs, callbacks=[_ShowEpochs(bar)]
    )
    vectors, rows = model.wv.vectors, [model.wv.key_to_index[word] for word in words]
    del model  # It holds two more tables of this size.
    vectors = vectors[rows]
    # On so little text all vectors lean one way, and rare words' are short. Neither means anything.
    vectors -= vectors.mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9) / _LENGTH
    return vectors


class _ShowEpochs(CallbackAny2Vec):
    def __init__(self, bar: Bar) -> None:
        self._bar = bar
        self._done = 0

    def on_epoch_end(self, model: FastText) -> None:
        self._done += 1
        self._bar.update(self._done, model.epochs)


def _to_batches(vectors: Array) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(vectors), _ROWS_PER_BATCH):
        rows = vectors[start : start + _ROWS_PER_BATCH]
        column = Ragged.from_lengths(rows.ravel(), np.full(len(rows), rows.shape[1])).to_arrow()
        yield pa.record_batch(
            [np.arange(start, start + len(rows), dtype=np.int32), column], schema=VECTORS.schema
        )
