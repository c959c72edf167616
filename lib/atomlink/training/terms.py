"""A pair file's terms as model inputs, made the way the features stage makes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atomlink.arrays import Ragged
from atomlink.features.bags import context_bags
from atomlink.formats.pair_files import CONTEXT_COLUMNS, Term
from atomlink.models.inputs import Features, Sequences
from atomlink.text import TOKENIZERS, name_bytes
from atomlink.training.model_folder import ModelCard

_COLUMNS_OF = {
    "synonyms": ("name", "synonyms"),
    "hierarchy": ("parents", "children"),
    "hierarchy_synonyms": ("parents", "parent_synonyms", "children", "child_synonyms"),
}


@dataclass(frozen=True)
class EncodedTerms:
    words: list[str]
    features: Features


def encode_terms(terms: Sequence[Term], card: ModelCard) -> EncodedTerms:
    if card.model.reads_bytes:
        rows = Ragged.from_bytes([name_bytes(term.text)[: card.model.max_bytes] for term in terms])
        return EncodedTerms([], {"name": Sequences.of(Ragged(rows.values.astype(np.int32), rows.offsets))})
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
    if card.model.bag:
        lists = [ids(column) for kind in card.model.bag for column in _COLUMNS_OF[kind]]
        parts["bag"] = context_bags(lists, card.context_words)
    return EncodedTerms(words, {part: Sequences.of(parts[part]) for part in card.model.parts})
