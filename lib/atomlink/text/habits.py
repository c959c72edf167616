"""A source's habits: words that it puts before or after many names, and that mean nothing there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.numeric.arrays import Array, Ragged, look_up
from atomlink.text.names import Names, keys_of
from atomlink.text.stems import DIRECTIONS, Kind, kind_of

_LONGEST, _MOST_HABITS = 3, 6
_LEAST_NAMES = 5
_LEAST_SHARE = 0.1  # names that show it, for each concept
_LEAST_GAIN = 0.12  # of the names that show it. Fewer meet an equal by chance: "blood cell" meets "blood".
_MARGIN = 3


class Habit(NamedTuple):
    words: tuple[str, ...]
    is_last: bool

    def __str__(self) -> str:
        return f"“{' '.join(self.words)}” at the {'end' if self.is_last else 'start'}"


@dataclass(frozen=True)
class Source:
    names: Names
    concept_of: Array  # negative for a name that is not the source's

    def concepts(self, keys: Array) -> Array:
        """A concept that has each key, or -1."""
        ascending, concepts = self._by_key
        return np.append(concepts, -1)[look_up(ascending, keys)]

    def showing(self, habit: Habit) -> tuple[Array, Array]:
        """The names that show a habit, and their keys without it."""
        wanted = np.asarray(pc.index_in(pa.array(habit.words), self.names.vocabulary).fill_null(-1))
        rows, ends = self.ends(len(wanted), habit.is_last)
        rows = rows[(ends == wanted).all(1)]
        bare = self.names.take(rows)
        return rows, keys_of(_trimmed(bare.words, np.arange(len(rows)), habit), bare.vocabulary)

    def ends(self, length: int, is_last: bool) -> tuple[Array, Array]:
        """The names that have more words than `length`, and their first or last so many."""
        words = self.names.words
        rows = np.flatnonzero((self.concept_of >= 0) & (words.lengths > length))
        starts = words.offsets[rows + 1] - length if is_last else words.offsets[rows]
        return rows, words.values[starts[:, None] + np.arange(length)]

    @cached_property
    def _by_key(self) -> tuple[Array, Array]:
        rows = self.names.key_order[self.concept_of[self.names.key_order] >= 0]
        return self.names.keys[rows], self.concept_of[rows]


def without_habits(source: Source, other: Source, known: Sequence[Habit] = ()) -> tuple[Names, list[Habit]]:
    """And the habits that were found. `known` are those that the other side's names have lost."""
    for habit in known:
        source = without_habit(habit, source, other)
    found: list[Habit] = []
    while len(found) < _MOST_HABITS:
        gains = {habit: gain for habit in _frequent_ends(source) if (gain := _gain(habit, source, other))}
        if not gains:
            break
        found.append(max(gains, key=gains.__getitem__))
        source = without_habit(found[-1], source, other)
    return source.names, found


def without_habit(habit: Habit, source: Source, other: Source) -> Source:
    """Only stems and keys change. A name that the other side has as it is stays whole."""
    names, (rows, bare) = source.names, source.showing(habit)
    is_new, keys = other.concepts(names.keys[rows]) < 0, names.keys.copy()
    keys[rows[is_new]] = bare[is_new]
    return replace(source, names=replace(names, words=_trimmed(names.words, rows[is_new], habit), keys=keys))


def _frequent_ends(source: Source) -> Iterator[Habit]:
    least = max(_LEAST_NAMES, _LEAST_SHARE * np.count_nonzero(np.bincount(source.concept_of + 1)[1:]))
    for is_last in (False, True):
        for length in range(1, _LONGEST + 1):
            ends = source.ends(length, is_last)[1]
            for column in range(length):  # Frequent runs are of frequent words, and this is far cheaper.
                ends = ends[np.bincount(ends[:, column])[ends[:, column]] >= least]
            runs, counts = np.unique(ends, axis=0, return_counts=True)
            for run in runs[counts >= least]:
                words = tuple(source.names.vocabulary.take(run).to_pylist())
                if all(kind_of(word) == Kind.PLAIN and word not in DIRECTIONS for word in words):
                    yield Habit(words, is_last)


def _gain(habit: Habit, source: Source, other: Source) -> int:
    """How many names meet their equal only without it. 0 if either side tells concepts apart by it."""
    rows, bare = source.showing(habit)
    is_known, ours = other.concepts(source.names.keys[rows]) >= 0, source.concepts(bare)
    is_taken = (ours >= 0) & (ours != source.concept_of[rows])
    gain = int(((other.concepts(bare) >= 0) & ~is_known & ~is_taken).sum())
    if gain < max(_LEAST_NAMES, _LEAST_GAIN * len(rows), _MARGIN * (is_known | is_taken).sum()):
        return 0
    rows, bare = other.showing(habit)
    theirs = other.concepts(bare)
    within = (theirs == other.concept_of[rows]).sum()
    apart = (theirs >= 0).sum() - within
    return gain if apart <= max(within, gain / _MARGIN) else 0


def _trimmed(words: Ragged, rows: Array, habit: Habit) -> Ragged:
    cut = np.zeros(len(words.lengths), int)
    cut[rows] = len(habit.words)
    return Ragged.gather(words.values, words.offsets[:-1] + cut * (not habit.is_last), words.lengths - cut)
