"""A pair file's terms as model inputs, made the way the features stage makes them."""

from dataclasses import dataclass

import numpy as np

from atomlink.arrays import Array, Ragged
from atomlink.features.bags import context_bags
from atomlink.formats.pair_files import CONTEXT_COLUMNS, PairFile, Term
from atomlink.models.inputs import Features, Sequences
from atomlink.text import TOKENIZERS
from atomlink.training.model_folder import ModelCard

_COLUMNS_OF = {
    "synonyms": ("name", "synonyms"),
    "hierarchy": ("parents", "children"),
    "hierarchy_synonyms": ("parents", "parent_synonyms", "children", "child_synonyms"),
}


@dataclass(frozen=True)
class EncodedTerms:
    terms: list[Term]  # the distinct ones
    left: Array
    right: Array
    words: list[str]
    features: Features


def encode_terms(pairs: PairFile, card: ModelCard) -> EncodedTerms:
    place = {term: index for index, term in enumerate(dict.fromkeys(pairs.left + pairs.right))}
    tokenize = TOKENIZERS[card.tokenizer]
    tokens = {"name": [tokenize(term.text) for term in place]} | {
        column: [[word for name in term.context[index] for word in tokenize(name)] for term in place]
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
    left, right = (np.array([place[term] for term in side], int) for side in (pairs.left, pairs.right))
    return EncodedTerms(
        list(place), left, right, words, {part: Sequences.of(parts[part]) for part in card.model.parts}
    )
