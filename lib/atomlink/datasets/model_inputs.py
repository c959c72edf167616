"""The ways in which models read names: from a release's tables, and alike from a pair file's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from atomlink.datasets import pretrained, subword_inputs
from atomlink.datasets.node_cache import NodeCache, map_array
from atomlink.datasets.staged_names import atom_names
from atomlink.datasets.staged_sequences import map_sequences, write_bytes, write_words
from atomlink.formats.tabular.pair_files import CONTEXT_COLUMNS, Term
from atomlink.lake.schemas import FEATURES, VECTORS, Table
from atomlink.model_store import NO_VECTORS, ModelCard, StoredModel
from atomlink.models.batches import Features, SequenceFeatures, Sequences
from atomlink.models.interface import Model
from atomlink.numeric.arrays import Array, Ragged
from atomlink.stages.features.bags import context_bags
from atomlink.text.names import Names
from atomlink.text.tokens import TOKENIZERS, name_bytes

if TYPE_CHECKING:
    from atomlink.datasets.pinned_tables import PinnedTables

_COLUMNS_OF = {"synonyms": ("name", "synonyms")} | subword_inputs.RELATIVES


@dataclass(frozen=True)
class ModelInputs:
    model: Model
    tables: tuple[Table, ...] = ()  # what the lake must hold beside atoms and pairs

    def of_atoms(self, tables: "PinnedTables", card: ModelCard, cache: NodeCache) -> Features:
        raise NotImplementedError

    def of_terms(self, terms: Sequence[Term], card: ModelCard) -> tuple[Features, list[str]]:
        """And the words that they number."""
        raise NotImplementedError

    def vectors(self, trained: StoredModel | None, words: list[str]) -> Array:
        """A model's vectors for these words. A new model's, unless the `vectors` stage makes them."""
        return NO_VECTORS


class _Subwords(ModelInputs):
    def of_atoms(self, tables: "PinnedTables", card: ModelCard, cache: NodeCache) -> Features:
        assert tables.vocabulary
        return subword_inputs.of_atoms(tables.atoms, tables.features, tables.vocabulary, card, cache)

    def of_terms(self, terms: Sequence[Term], card: ModelCard) -> tuple[Features, list[str]]:
        return subword_inputs.of_terms(terms, card), []


class _Encodings(ModelInputs):
    def of_atoms(self, tables: "PinnedTables", card: ModelCard, cache: NodeCache) -> Features:
        names = atom_names(tables.atoms, cache)

        def write(folder: Path) -> None:
            np.save(folder / "vectors", pretrained.encode(names.texts.to_pylist(), card.model))

        folder = cache.staged(tables.atoms, [card.model.pretrained, card.model.pooling], write)
        return pretrained.EncodedNames(names, map_array(folder / "vectors.npy"))

    def of_terms(self, terms: Sequence[Term], card: ModelCard) -> tuple[Features, list[str]]:
        texts = [term.text for term in terms]
        return pretrained.EncodedNames(Names.of(texts), pretrained.encode(texts, card.model)), []


class _Bytes(ModelInputs):
    def of_atoms(self, tables: "PinnedTables", card: ModelCard, cache: NodeCache) -> Features:
        table, limit = tables.atoms, self.model.settings.max_bytes
        return map_sequences(
            cache.staged(table, [f"{limit} bytes"], partial(write_bytes, table, limit)), ["name"]
        )

    def of_terms(self, terms: Sequence[Term], card: ModelCard) -> tuple[Features, list[str]]:
        rows = Ragged.from_bytes([name_bytes(term.text)[: card.model.max_bytes] for term in terms])
        return SequenceFeatures(name=Sequences.of(Ragged(rows.values.astype(np.int32), rows.offsets))), []

    def vectors(self, trained: StoredModel | None, words: list[str]) -> Array:
        """One-hot, times the root of the width. At a length of 1, the positions' 11 would drown the bytes."""
        return trained.vectors if trained else 16 * np.eye(256, dtype=np.float32)


class _Words(ModelInputs):
    def of_atoms(self, tables: "PinnedTables", card: ModelCard, cache: NodeCache) -> Features:
        table = tables.features
        folder = cache.staged(
            table, [*self.model.parts, *self.model.bag], partial(write_words, table, self.model)
        )
        return map_sequences(folder, self.model.parts)

    def of_terms(self, terms: Sequence[Term], card: ModelCard) -> tuple[Features, list[str]]:
        tokenize = TOKENIZERS[card.tokenizer]
        tokens = {"name": [tokenize(term.text) for term in terms]} | {
            column: [[word for name in term.context[index] for word in tokenize(name)] for term in terms]
            for index, column in enumerate(CONTEXT_COLUMNS)
        }
        # Layers need one word even where no name has any.
        words = sorted({word for rows in tokens.values() for row in rows for word in row}) or ["none"]
        id_of = {word: index for index, word in enumerate(words)}

        def ids(column: str, limit: int | None = None) -> Ragged:
            return Ragged.from_lists([[id_of[word] for word in row[:limit]] for row in tokens[column]])

        parts = {"name": ids("name", card.name_words), "group": ids("group", card.context_words)}
        if self.model.bag:
            lists = [ids(column) for kind in self.model.bag for column in _COLUMNS_OF[kind]]
            parts["bag"] = context_bags(lists, card.context_words)
        return SequenceFeatures({part: Sequences.of(parts[part]) for part in self.model.parts}), words

    def vectors(self, trained: StoredModel | None, words: list[str]) -> Array:
        """Matched by word, or else made from subwords."""
        assert trained
        if words == trained.words:
            return trained.vectors
        row_of = {word: row for row, word in enumerate(trained.words)}
        rows = np.array([row_of.get(word, -1) for word in words], int)
        vectors = trained.vectors[rows]
        if unknown := [word for word in words if word not in row_of]:
            from atomlink.text.unknown_words import subword_vectors

            vectors[rows < 0] = subword_vectors(unknown, trained.words, trained.vectors)
        return vectors


def inputs_of(model: Model) -> ModelInputs:
    """A model that reads whole concepts takes them from the atoms itself."""
    ways = {
        "subwords": _Subwords(model, (FEATURES,)),
        "words": _Words(model, (FEATURES, VECTORS)),
        "bytes": _Bytes(model),
        "encodings": _Encodings(model),
        "concepts": ModelInputs(model),
    }
    return ways[model.reads]
