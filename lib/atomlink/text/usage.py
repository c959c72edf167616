"""What a catalog's own names show: its words, the swaps that keep a concept, and the edits that part two.

Two names are a lesson when they have the same words but for one. The words that they share are its frame.
That a word may be left out is never learned: to a catalog of diseases, `liver` would be `liver disease`.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Postfix, Prefix

from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import pair_hashes, text_hashes
from atomlink.text.differences import Explanation
from atomlink.text.general_words import word_checksums
from atomlink.text.parsing import FILLERS
from atomlink.text.spelling import SpellingIndex, letters_in

_LEAST_CONCEPTS = 3  # that must show a swap
_JOINS_FOR_EACH_PARTING = 10
_LEAST_PARTED_WORDS = 3  # pairs of them, that must show an edit
_MOST_IN_A_FRAME = 8  # of one concept's words, that are paired with each other
_SHORTEST_EDITED = 4
_NAMES_AT_ONCE = 500_000
_FRAME_BITS = np.uint64(40)  # A word's number has the other bits of an entry.


def _no_texts() -> pa.Array:
    return pa.array([], pa.string())


@dataclass(frozen=True, eq=False)
class Usage:
    words: Array  # their checksums, ascending
    uses: Array
    swaps: pa.Array  # each of two words, with a space between
    parting_edits: pa.Array
    taught_swaps: pa.Array = field(default_factory=_no_texts)  # that only the user's examples show

    @classmethod
    def learn(cls, texts: pa.Array, concept_of: Array) -> "Usage":
        """A name whose concept is negative only shows its words."""
        vocabulary, names = _words_of(texts)
        checksums, place = np.unique(word_checksums(vocabulary), return_inverse=True)
        uses = np.bincount(place, np.bincount(names.values, minlength=len(vocabulary))).astype(int)
        lessons = _Lessons.of(vocabulary, names, concept_of)
        swaps, edits = _harmless_swaps(lessons), _parting_edits(lessons)
        return cls(checksums, uses, pa.array(swaps, pa.string()), pa.array(edits, pa.string()))

    @classmethod
    def joined(cls, parts: Sequence["Usage"]) -> "Usage":
        """All that any of several catalogs shows."""
        words, place = np.unique(np.concatenate([part.words for part in parts]), return_inverse=True)
        uses = np.bincount(place, np.concatenate([part.uses for part in parts])).astype(int)
        swaps = pa.concat_arrays([part.swaps for part in parts])
        return cls(words, uses, swaps, pa.concat_arrays([part.parting_edits for part in parts]))

    def taught(self, swaps: pa.Array) -> "Usage":
        """With the swaps that show once a user's examples count as names too."""
        return replace(self, taught_swaps=swaps.filter(pc.invert(pc.is_in(swaps, self.swaps))))

    def uses_of(self, word: str) -> int:
        return self._uses.get(zlib.crc32(word.encode()), 0)

    def used(self, words: Sequence[str]) -> Iterator[str]:
        """Those of the words that the catalog has."""
        return compress(words, map(self._uses.__contains__, map(zlib.crc32, map(str.encode, words))))

    @cached_property
    def _uses(self) -> dict[int, int]:
        return dict(zip(self.words.tolist(), self.uses.tolist(), strict=True))

    def explanation_of_swap(self, one: str, other: str) -> Explanation | None:
        """Who shows that either word may stand for the other."""
        if _swap(one, other) in self._swaps:
            return Explanation.CATALOG
        return Explanation.EXAMPLES if _swap(one, other) in self._taught_swaps else None

    def edit_parts_concepts(self, one: str, other: str) -> bool:
        return not self._parting_edits.isdisjoint(_edits_in_context(one, other))

    @cached_property
    def _swaps(self) -> frozenset[str]:
        return frozenset(self.swaps.to_pylist())

    @cached_property
    def _taught_swaps(self) -> frozenset[str]:
        return frozenset(self.taught_swaps.to_pylist())

    @cached_property
    def _parting_edits(self) -> frozenset[str]:
        return frozenset(self.parting_edits.to_pylist())


class _Lessons(NamedTuple):
    """An entry is a word's number and the hash of a frame that it stands in."""

    vocabulary: list[str]
    anywhere: Array  # entries, ascending
    in_concept: Array  # the same, where the frame's hash is also of the concept
    joined: Array  # [pair, 2]: the words that several concepts have in one frame

    @classmethod
    def of(cls, vocabulary: list[str], names: Ragged, concept_of: Array) -> "_Lessons":
        hashes = text_hashes(pa.array(vocabulary), 0) * np.array(
            [word not in FILLERS for word in vocabulary], np.uint64
        )
        is_plain = (hashes != 0) & np.array([word.isalpha() and len(word) > 1 for word in vocabulary])
        anywhere, in_concept, joined = [], [], []
        for turn in range(turns := 1 + len(concept_of) // _NAMES_AT_ONCE):  # This bounds the memory.
            rows = np.flatnonzero((concept_of >= 0) & (concept_of % turns == turn))
            part = names.take(rows)
            sums = np.append(np.uint64(0), np.cumsum(hashes[part.values], dtype=np.uint64))
            whole, is_used = np.diff(sums[part.offsets]), is_plain[part.values]
            word, name = part.values[is_used], part.owners[is_used]
            frame, concept = whole[name] - hashes[word], concept_of[rows][name]
            own_frame = frame + pair_hashes(concept, concept, np.uint64(1))
            anywhere.append(_entries(word, frame))
            in_concept.append(_entries(word, own_frame))
            joined.append(_joined(word, own_frame, concept))
        seen = (
            pa.concat_tables(joined).group_by(["one", "other"]).aggregate([("concept_count_distinct", "sum")])
        )
        seen = seen.filter(pc.field("concept_count_distinct_sum") >= _LEAST_CONCEPTS)
        pairs = np.column_stack([seen["one"].to_numpy(), seen["other"].to_numpy()])
        return cls(vocabulary, _ascending(anywhere), _ascending(in_concept), pairs)

    def counts(self, pairs: Array) -> tuple[Array, Array]:
        """For pairs of words: the frames in which one concept has both, and those in which two have them."""
        joins, together = (_shared_frames(entries, pairs) for entries in (self.in_concept, self.anywhere))
        return joins, np.maximum(together - joins, 0)


def _words_of(texts: pa.Array) -> tuple[list[str], Ragged]:
    """The distinct words in small letters, the first of which is empty; and each name's."""
    distinct, parts = [pa.array([""])], [Ragged.from_lengths(np.zeros(0, np.int32), np.zeros(0, int))]
    for at in range(0, len(texts), _NAMES_AT_ONCE):
        plain = pc.replace_substring_regex(
            pc.utf8_lower(texts[at : at + _NAMES_AT_ONCE]), r"[^\pL\pN ]+", " "
        )
        split = pc.ascii_split_whitespace(plain)
        numbered = pc.list_flatten(split).dictionary_encode()
        places = np.asarray(numbered.indices) + sum(map(len, distinct))
        parts.append(Ragged.from_lengths(places, np.asarray(pc.list_value_length(split))))
        distinct.append(numbered.dictionary)
    merged, words = pa.concat_arrays(distinct).dictionary_encode(), Ragged.concatenate(parts)
    return merged.dictionary.to_pylist(), Ragged(np.asarray(merged.indices)[words.values], words.offsets)


def _entries(word: Array, frame: Array) -> Array:
    return word.astype(np.uint64) << _FRAME_BITS | frame >> (np.uint64(64) - _FRAME_BITS)


def _ascending(parts: list[Array]) -> Array:
    """Their distinct entries. The list is emptied, to free them."""
    entries = np.concatenate(parts)
    parts.clear()
    entries.sort()
    return entries[np.append(np.ones(min(len(entries), 1), bool), entries[1:] != entries[:-1])]


def _joined(word: Array, frame: Array, concept: Array) -> pa.Table:
    """Pairs of words, and how many concepts have both in one frame."""
    order = np.argsort(frame)
    word, frame, concept = word[order], frame[order], concept[order]
    found = [np.zeros((0, 3), np.int64)]
    for step in range(1, _MOST_IN_A_FRAME):
        first = np.flatnonzero((frame[step:] == frame[:-step]) & (word[step:] != word[:-step]))
        words = np.sort(np.column_stack([word[first], word[first + step]]), axis=1)
        found.append(np.column_stack([words, concept[first]]))
    seen = pa.table(list(np.concatenate(found).T), names=["one", "other", "concept"])
    return seen.group_by(["one", "other"]).aggregate([("concept", "count_distinct")])


def _harmless_swaps(lessons: _Lessons) -> list[str]:
    joins, partings = lessons.counts(lessons.joined)
    pairs = lessons.joined[joins >= _JOINS_FOR_EACH_PARTING * partings]
    return sorted(_swap(lessons.vocabulary[one], lessons.vocabulary[other]) for one, other in pairs.tolist())


def _parting_edits(lessons: _Lessons) -> list[str]:
    """Those that lie between two concepts' names in more pairs of words than within one's."""
    vocabulary = lessons.vocabulary
    words = np.flatnonzero([len(word) >= _SHORTEST_EDITED and word.isalpha() for word in vocabulary])
    letters = letters_in(vocabulary[word] for word in words.tolist())
    index, parted, joined = SpellingIndex.of(letters, words), Counter[str](), Counter[str]()
    for start in range(0, len(words), _NAMES_AT_ONCE):
        rows = np.arange(start, min(start + _NAMES_AT_ONCE, len(words)))
        row, neighbour, _ = index.near(letters.take(rows))
        pairs = np.column_stack([words[rows[row]], neighbour])
        pairs = pairs[pairs[:, 0] < pairs[:, 1]]
        joins, partings = lessons.counts(pairs)
        for counter, is_shown in ((parted, partings > joins), (joined, (joins >= partings) & (joins > 0))):
            for one, other in pairs[is_shown].tolist():
                counter.update(_edits_in_context(vocabulary[one], vocabulary[other]))
    return sorted(
        edit for edit, count in parted.items() if count >= max(_LEAST_PARTED_WORDS, joined[edit] + 1)
    )


def _swap(one: str, other: str) -> str:
    return f"{one} {other}" if one < other else f"{other} {one}"


def _edits_in_context(one: str, other: str) -> tuple[str, str]:
    """What differs, with the two letters before it and with the two after it: `ex[a e]` and `[a e]ne`."""
    start = Prefix.similarity(one, other)
    end = Postfix.similarity(one[start:], other[start:])
    edit = _swap(one[start : len(one) - end], other[start : len(other) - end])
    after = one[len(one) - end :][:2]
    # At a word's start, no letters come before, and the edit alone would say too little.
    return f"{one[max(0, start - 2) : start]}[{edit}]{'' if start else after}", f"[{edit}]{after}"


@kernel
def _shared_frames(entries: Array, pairs: Array) -> Array:
    """For each pair of words, looks for each frame of the rarer one among those of the other."""
    shared = np.zeros(len(pairs), np.int64)
    for pair in range(len(pairs)):
        firsts = pairs[pair].astype(np.uint64) << _FRAME_BITS
        starts = np.searchsorted(entries, firsts)
        ends = np.searchsorted(entries, firsts + (np.uint64(1) << _FRAME_BITS))
        rarer = np.argmin(ends - starts)
        others = entries[starts[1 - rarer] : ends[1 - rarer]]
        for entry in entries[starts[rarer] : ends[rarer]]:
            wanted = entry - firsts[rarer] + firsts[1 - rarer]
            at = np.searchsorted(others, wanted)
            shared[pair] += at < len(others) and others[at] == wanted
    return shared
