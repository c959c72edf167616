"""Pairs from the Parquet files of one Delta version, shuffled, in bounded memory.

An epoch is one sequence of pairs that depends on the seed alone. Ranks take turns along it, so they
make equal steps whatever the files' sizes, and a position in it means the same for any number of ranks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from atomlink.config import FOLDS
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.watchdog import heartbeat
from atomlink.evaluation.baselines import LabelledPairs
from atomlink.lake.release import Snapshot, open_parquet
from atomlink.numeric.arrays import Array, slices_of_weight
from atomlink.storage import Location

_FILTER_COLUMNS = ["label", "left_fold", "right_fold", "min_ratio"]
_WINDOW_PAIRS = 2_000_000
_CHUNK_PAIRS = 1_000_000
_ALONE = Ranks()


@dataclass(frozen=True)
class _RowGroup:
    file: Location
    index: int


class Split:
    """The pairs that lie wholly in some folds, at a true `ratio` of negatives to positives."""

    def __init__(
        self, pairs: Snapshot, folds: Sequence[int], ratio: int, at_most: int = 0, ranks: Ranks = _ALONE
    ) -> None:
        """A `ratio` of 0 gives just the positives.

        Of more pairs than `at_most`, it serves a random sample, and in each epoch another. The `ranks` must
        all make it, and all call `shuffled`, as each reads only its share of the files.
        """
        self._in_folds, self._ratio, self._ranks = np.isin(np.arange(FOLDS), folds), ratio, ranks
        files = list(pairs.files) if folds else []
        shares = ranks.gather([self._count(file) for file in files[ranks.rank :: ranks.size]])
        by_file = [shares[at % ranks.size][at // ranks.size] for at in range(len(files))]
        self._groups = [
            _RowGroup(file, index)
            for file, own in zip(files, by_file, strict=True)
            for index in range(len(own))
        ]
        counts = [np.zeros(2, int), *chain.from_iterable(by_file)]
        negatives_before, self._positives_before = np.cumsum(counts, axis=0).T
        self.negatives, self._all_positives = int(negatives_before[-1]), int(self._positives_before[-1])
        self.positives = (
            min(self._all_positives, max(1, self.negatives // ratio)) if ratio else self._all_positives
        )
        ends = negatives_before + self._kept(self._positives_before)
        self.total = self.positives + self.negatives
        self._sizes = np.diff(ends * at_most // self.total if 0 < at_most < self.total else ends)

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def shuffled(
        self, seed: int, epoch: int, skip: int = 0, window_pairs: int = _WINDOW_PAIRS
    ) -> Iterator[Array]:
        """Rows of left id, right id and label: row groups in random order, mixed a window at a time."""
        order = np.random.default_rng([seed, epoch]).permutation(len(self._groups))
        windows = [order[part] for part in slices_of_weight(self._sizes[order], window_pairs)]
        sizes = np.array([self._sizes[window].sum() for window in windows], int)
        skips = np.maximum(0, skip - (np.cumsum(sizes) - sizes))
        wanted = np.flatnonzero(skips < sizes).tolist()
        rows = self._read_together([group for number in wanted for group in windows[number]], [seed, epoch])
        for number in wanted:
            window = np.concatenate(list(islice(rows, len(windows[number]))))
            mixed = np.random.default_rng([seed, epoch, number]).permutation(len(window))
            yield window.take(mixed[skips[number] :], axis=0)

    def share(self, rank: int, ranks: int, at_most: int | None = None) -> Iterator[LabelledPairs]:
        """One rank's pairs, in chunks. Over all ranks, each pair comes once."""
        groups = np.flatnonzero(self._sizes)
        if at_most:
            groups = groups[np.cumsum(self._sizes[groups]) - self._sizes[groups] < at_most]
        # Whole row groups where there are enough to go round, else a stripe of each.
        is_striped = len(groups) < 2 * ranks
        groups, rows = (
            (groups, slice(rank, None, ranks)) if is_striped else (groups[rank::ranks], slice(None))
        )
        for part in slices_of_weight(self._sizes[groups], _CHUNK_PAIRS):
            columns = zip(*(self._read(group, [], "jaccard") for group in groups[part]), strict=True)
            chunk = LabelledPairs(*(np.concatenate(column)[rows] for column in columns))
            if len(chunk.left):
                yield chunk

    def _count(self, file: Location) -> list[Array]:
        """The wanted negatives and positives of each row group."""
        counts = []
        with open_parquet(file) as parquet:
            for index in range(parquet.num_row_groups):
                rows = parquet.read_row_group(index, _FILTER_COLUMNS, use_threads=False)
                counts.append(np.bincount(rows["label"].to_numpy()[self._wanted(rows)], minlength=2))
                heartbeat()
        return counts

    def _read_together(self, groups: list[int], seed: list[int]) -> Iterator[Array]:
        """Each rank decodes one row group of each round, and hands the wanted rows to the others."""
        for start in range(0, len(groups), self._ranks.size):
            own = groups[start : start + self._ranks.size][self._ranks.rank :][:1]
            read = [np.column_stack(self._read(group, seed)) for group in own]
            heartbeat()
            yield from chain.from_iterable(self._ranks.gather(read))

    def _wanted(self, rows: pa.Table) -> Array:
        in_folds = (
            self._in_folds[rows["left_fold"].to_numpy()] & self._in_folds[rows["right_fold"].to_numpy()]
        )
        return in_folds & (rows["min_ratio"].to_numpy() <= self._ratio)

    def _kept(self, positives: Array) -> Array:
        """How many of the first so many positives are kept. They are taken at even intervals."""
        return positives * self.positives // max(1, self._all_positives)

    def _read(self, number: int, seed: list[int], *extra: str) -> list[Array]:
        group = self._groups[number]
        with open_parquet(group.file) as parquet:
            rows = parquet.read_row_group(
                group.index, ["left_id", "right_id", *extra, *_FILTER_COLUMNS], use_threads=False
            )
        wanted = self._wanted(rows)
        positive = np.flatnonzero(wanted & (rows["label"].to_numpy() == 1))
        wanted[positive] = np.diff(self._kept(self._positives_before[number] + np.arange(len(positive) + 1)))
        kept = np.flatnonzero(wanted)
        if len(kept) > self._sizes[number]:
            kept = np.sort(
                np.random.default_rng([*seed, number]).choice(kept, self._sizes[number], replace=False)
            )
        return [rows[column].to_numpy()[kept] for column in ("left_id", "right_id", "label", *extra)]


@dataclass(frozen=True)
class PairList:
    """Pairs that fit in memory, such as a file's, served as a split serves its own."""

    rows: Array  # left id, right id and label

    def __len__(self) -> int:
        return len(self.rows)

    def shuffled(self, seed: int, epoch: int, skip: int = 0) -> Iterator[Array]:
        yield np.random.default_rng([seed, epoch]).permutation(self.rows)[skip:]

    def share(self, rank: int, ranks: int) -> Iterator[LabelledPairs]:
        left, right, label = self.rows[rank::ranks].T
        if len(label):
            yield LabelledPairs(left, right, label, np.full(len(label), np.nan))


def in_steps(windows: Iterator[Array], pairs_per_step: int) -> Iterator[Array]:
    """Cut a stream into equal steps, and a last smaller one."""
    held = np.zeros((0, 3), np.int32)
    for window in windows:
        held = np.concatenate((held, window))
        whole = len(held) - len(held) % pairs_per_step
        yield from held[:whole].reshape(-1, pairs_per_step, 3)
        held = held[whole:]
    if len(held):
        yield held
