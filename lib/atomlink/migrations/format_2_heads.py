"""The default model's two heads in format version 2: dense layers, trained together with the encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atomlink.models.subword.features import SubwordFeatures
from atomlink.models.subword.name_batches import Words
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.numeric.arrays import Array, Ragged, unit
from atomlink.numeric.sets import is_shared, shared_counts

_WORDS, _NAMES, _SYNONYM_WORDS = 12, 24, 64  # at most, compared one by one
_ROLE_TAGS, _COSINE_GAIN = 6, 3.0


class _Bag(NamedTuple):
    weighted: Array
    spelling: Array
    initials: Array
    tags: Array  # of each word in it: its rarity, weight and role


class _Name(NamedTuple):
    vector: Array
    bag: _Bag
    order: Array
    words: Ragged  # the first ones
    tags: Array  # of those
    key: Array


class _Surroundings(NamedTuple):
    title: _Name
    synonyms: _Bag
    relatives: Array
    words: Ragged
    keys: Ragged


@dataclass(frozen=True)
class Format2Heads:
    weights: Mapping[str, Array]

    def scores(self, encoder: SubwordEncoder, atoms: SubwordFeatures, left: Array, right: Array) -> Array:
        a, b = (_name(encoder, atoms, side) for side in (left, right))
        logits = self._logits("names", by_names := _of_names(a, b))
        if atoms.context:
            ours, theirs = (_surroundings(encoder, atoms, side) for side in (left, right))
            with_context = self._logits(
                "context", np.hstack([by_names, _of_surroundings(a, ours, b, theirs)])
            )
            logits = np.where(atoms.has_context(left) | atoms.has_context(right), with_context, logits)
        return atoms.vetted(expit(logits), left, right, _NAMES)

    def _logits(self, head: str, rows: Array) -> Array:
        for depth in range(3):
            rows = np.maximum(rows, 0) if depth else rows
            rows = rows @ self.weights[f"{head}_{depth}.kernel"] + self.weights[f"{head}_{depth}.bias"]
        return rows.reshape(2, -1).mean(0)


def _bag(encoder: SubwordEncoder, atoms: SubwordFeatures, lists: Ragged) -> _Bag:
    used, places = np.unique(np.append(lists.values, 0), return_inverse=True)
    words = Words.of(atoms.packer.vocabulary, used, encoder.shape)
    states, lists = encoder.word_states(words), Ragged(places[:-1], lists.offsets)
    summed = (
        states.vectors * states.weights,
        words.spelling * states.rarities**2,
        atoms.packer.vocabulary.initials(used),
    )
    tags = np.hstack([states.rarities, states.weights, states.roles[:, :_ROLE_TAGS]])
    return _Bag._make([*(unit(lists.sums(own)) for own in summed), tags[lists.values]])


def _name(encoder: SubwordEncoder, atoms: SubwordFeatures, rows: Array) -> _Name:
    batch, words = atoms.pack(rows), atoms.names.words.take(rows).head(atoms.packer.name_words)
    vector, order = encoder.name_states(batch, encoder.word_states(batch.words))
    bag, first = _bag(encoder, atoms, words), Ragged(np.arange(len(words.values)), words.offsets).head(_WORDS)
    return _Name(vector, bag, order, words.head(_WORDS), bag.tags[first.values], atoms.names.keys[rows])


def _surroundings(encoder: SubwordEncoder, atoms: SubwordFeatures, rows: Array) -> _Surroundings:
    synonyms = atoms.synonyms(rows, _NAMES)
    words = atoms.names.words.joined_rows(synonyms).head(atoms.context_words)
    return _Surroundings(
        _name(encoder, atoms, synonyms.values[synonyms.offsets[:-1]]),
        _bag(encoder, atoms, words),
        _bag(encoder, atoms, atoms.relatives(rows)).weighted,
        words.head(_SYNONYM_WORDS),
        Ragged(atoms.names.keys[synonyms.values], synonyms.offsets),
    )


def _of_names(a: _Name, b: _Name) -> Array:
    cosines = map(_cosine, (a.vector, *a.bag[1:3]), (b.vector, *b.bag[1:3]))
    (only_a, both_a), (only_b, both_b) = _split_tags(a, b.words), _split_tags(b, a.words)
    return _both_orders(
        [*cosines, a.key == b.key, (both_a + both_b) / 2], [only_a, a.order], [only_b, b.order]
    )


def _of_surroundings(a: _Name, ours: _Surroundings, b: _Name, theirs: _Surroundings) -> Array:
    def side(name: _Name, own: _Surroundings, other: _Surroundings) -> list[Array]:
        shared, names = shared_counts(own.keys, other.keys), own.keys.lengths
        return [
            _cosine(name.vector, other.synonyms.weighted),
            _cosine(own.title.vector, other.synonyms.weighted),
            _cosine(own.synonyms.weighted, other.relatives),
            is_shared(Ragged(name.key, np.arange(len(names) + 1)), other.keys),
            is_shared(own.keys.head(1), other.keys),
            shared / names,
            np.log1p(shared),
            np.log(names) / 2,
            _split_tags(name, other.words)[0],
            _split_tags(own.title, other.words)[0],
        ]

    cosines = map(_cosine, (*ours.synonyms[:2], ours.relatives), (*theirs.synonyms[:2], theirs.relatives))
    shared = [*cosines, np.logical_and(ours.relatives.any(1), theirs.relatives.any(1))]
    by_side = _both_orders(shared, side(a, ours, theirs), side(b, theirs, ours))
    return np.hstack([by_side, _of_names(ours.title, theirs.title)])


def _both_orders(shared: list[Array], a: list[Array], b: list[Array]) -> Array:
    return np.vstack([np.column_stack([*shared, *a, *b]), np.column_stack([*shared, *b, *a])])


def _split_tags(name: _Name, others: Ragged) -> tuple[Array, Array]:
    """The sums over its words that the others lack, and over those that they have."""
    own, shared = (
        Ragged(np.arange(len(name.tags)), name.words.offsets),
        is_shared(name.words, others)[:, None],
    )
    return own.sums(name.tags * ~shared), own.sums(name.tags * shared)


def _cosine(a: Array, b: Array) -> Array:
    return _COSINE_GAIN * (np.einsum("ij,ij->i", a, b) - 0.5)
