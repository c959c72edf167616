"""The one index of a catalog's names, which gives each query the concepts that are worth a close look."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.index.vectors import NameVectors
from atomlink.matching.index.words import QueryWords, WordIndex
from atomlink.numeric.arrays import Array, Ragged, ranks_by, slices_of_weight
from atomlink.numeric.hashing import HashIndex
from atomlink.numeric.quantised import Quantised
from atomlink.text.names import NameEncoder, Names
from atomlink.text.spelling import SpellingIndex, spelling_hashes

_NAMES_SEARCHED = 8  # of each query
_MOST_EQUAL, _MOST_INITIALS = 24, 6
_NAMES_AT_ONCE, _SPELT_AT_ONCE = 8000, 500_000


class Likeness(IntEnum):
    """Of the letters of a query's name and of the name by which a candidate was found."""

    NONE = 0
    INITIALS = 1
    SLIP = 2
    SAME_KEY = 3
    SAME = 4


class Candidates(NamedTuple):
    """In the order of their queries."""

    query: Array
    concept: Array
    name: Array  # by which it was found
    likeness: Array

    def take(self, rows: Array) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    @property
    def pairs(self) -> Array:
        return pair_numbers(self.query, self.concept)

    def union(self, other: "Candidates") -> "Candidates":
        """Ours win where both have a concept."""
        both = Candidates(*map(np.concatenate, zip(self, other, strict=True)))
        return both.take(np.unique(both.pairs, return_index=True)[1])

    def by_label_in(self, targets: Catalog) -> "Candidates":
        """Those that another catalog of the same concepts has names for."""
        offsets = targets.distinct.offsets
        kept = self.take(offsets[self.concept + 1] > offsets[self.concept])
        return kept._replace(name=targets.distinct.values[offsets[kept.concept]], likeness=kept.likeness * 0)


class Queries(NamedTuple):
    """Some concepts of a catalog, with their names as one index reads them."""

    catalog: Catalog
    rows: Array  # ascending
    members: Ragged  # for each of those, its names among `names`
    names: Names
    origins: Array  # of each of those in the catalog
    words: QueryWords
    vectors: Quantised | None


class _Hits(NamedTuple):
    ours: Array
    theirs: Array
    scores: Array
    likeness: Array


@dataclass(frozen=True)
class Index:
    """Of names and not of concepts, so that one index serves any grouping of any part of them."""

    keys: Array
    words: WordIndex
    by_spelling: SpellingIndex
    by_initials: HashIndex
    vectors: NameVectors | None = None
    allowed: Array | None = None  # the names that can be found, if not all

    @classmethod
    def of(cls, catalog: Catalog, encoder: NameEncoder | None = None) -> "Index":
        names, words = catalog.names, WordIndex.of(catalog.names, catalog.distinct)
        starts = range(0, len(names) or 1, _SPELT_AT_ONCE)
        spellings = [spelling_hashes(*unspaced(names.texts[at : at + _SPELT_AT_ONCE])) for at in starts]
        phrases = catalog.distinct.values
        lengths = names.words.lengths[phrases]
        phrases = phrases[(lengths > 1) & (lengths <= _MOST_INITIALS)]
        first_letters = words.words.spellings.letters[words.words.spellings.offsets[:-1]]
        initials = Ragged(first_letters[names.words.values], names.words.offsets)
        return cls(
            names.keys,
            words,
            SpellingIndex.of_hashes(np.concatenate(spellings), np.arange(len(names))),
            HashIndex.of(spelling_hashes(*initials)[phrases], phrases),
            NameVectors.of(names, encoder) if encoder else None,
        )

    def among(self, allowed: Array) -> "Index":
        """One that finds only these names."""
        return self if allowed.all() else replace(self, words=self.words.among(allowed), allowed=allowed)

    def parts(self, catalog: Catalog, rows: Array) -> Iterator[Queries]:
        for part in slices_of_weight(catalog.members.lengths[rows] + 1, _NAMES_AT_ONCE):
            yield self.read(catalog, rows[part])

    def read(self, catalog: Catalog, rows: Array) -> Queries:
        members = catalog.members.take(rows).head(_NAMES_SEARCHED)
        names = catalog.names.take(members.values)
        vectors = (
            Quantised.of(self.vectors.encoder.name_vectors(names)) if self.vectors and len(names) else None
        )
        own = Ragged(np.arange(len(names)), members.offsets)
        return Queries(catalog, rows, own, names, members.values, self.words.read(names), vectors)

    def candidates(
        self, queries: Queries, targets: Catalog, limit: int, within: float = np.inf
    ) -> Candidates:
        """The ways of finding take turns, so that each one's best comes before any one's second.

        A search's scores run up to 1, and those that are not `within` so much of its best are dropped.
        """
        every = np.arange(len(queries.names))
        searches = [self.words.search(queries.words, every, targets.concept_of, limit)]
        if self.vectors and queries.vectors:
            searches.append(self.vectors.nearest(queries.vectors, self.allowed, limit))
        found = [self._spelt_alike(queries.names, targets)]
        for names, scores in searches:
            ours, place = np.nonzero((names >= 0) & (scores >= scores[:, :1] - within))
            found.append(_Hits(ours, names[ours, place], scores[ours, place], np.zeros(len(ours), np.int8)))

        query_of, parts = queries.rows[queries.members.owners], []
        for ours, theirs, scores, likeness in found:
            rows = np.arange(len(theirs)) if self.allowed is None else np.flatnonzero(self.allowed[theirs])
            pairs = pair_numbers(query_of[ours[rows]], targets.concept_of[theirs[rows]])
            kept = _best_of_each(pairs, scores[rows])
            pairs, rows = pairs[kept], rows[kept]
            parts.append((pairs, theirs[rows], likeness[rows], ranks_by(pairs >> 32, scores[rows])))
        pairs, names, likeness, ranks = map(np.concatenate, zip(*parts, strict=True))
        ranks = np.where(likeness > Likeness.INITIALS, -likeness, ranks)
        kept = _best_of_each(pairs, -ranks)
        kept = kept[ranks_by(pairs[kept] >> 32, -ranks[kept]) < limit]
        return Candidates(*np.divmod(pairs[kept], 1 << 32), names[kept], likeness[kept])

    def _spelt_alike(self, names: Names, targets: Catalog) -> _Hits:
        letters = unspaced(names.texts)
        spelt, near, is_equal = self.by_spelling.near(letters)
        with_key = targets.names.with_keys(names.keys, _MOST_EQUAL)
        initials = self.by_initials.find(spelling_hashes(*letters) * (names.words.lengths <= 2), _MOST_EQUAL)
        likeness = np.concatenate(
            [
                np.where(is_equal, Likeness.SAME, Likeness.SLIP),
                np.full(len(with_key.values), Likeness.SAME_KEY),
                np.full(len(initials.values), Likeness.INITIALS),
            ]
        ).astype(np.int8)
        ours = np.concatenate([spelt, with_key.owners, initials.owners])
        return _Hits(ours, np.concatenate([near, with_key.values, initials.values]), likeness, likeness)


def pair_numbers(query: Array, concept: Array) -> Array:
    return query.astype(np.int64) << 32 | concept


def unspaced(texts: pa.Array) -> Ragged:
    """The letters and digits of each text, in lower case."""
    return Ragged.from_texts(pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\pN]+", ""))


def _best_of_each(keys: Array, scores: Array) -> Array:
    """For each distinct key in ascending order, its row with the highest score."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(keys[order], return_index=True)[1]]
