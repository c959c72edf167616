import numpy as np
import pyarrow as pa
import pytest

from atomlink.config import TrainSettings
from atomlink.datasets.feed import feed
from atomlink.datasets.pair_stream import Split
from atomlink.folds import Folds
from atomlink.lake.schemas import PAIRS
from releases import loose_snapshot


def stored(folder, sizes, positive_every=4):
    """Pair `i` has the left id `i`, and lies in fold `i % 5`."""
    ids = np.arange(sum(sizes))
    label = (ids % positive_every == 0).astype(int)
    columns = [ids, ids + 1, label, ids / 1e4, ["x"] * len(ids), ids % 5, ids % 5, (1 - label) * (ids % 4)]
    table = pa.table(columns, names=PAIRS.schema.names).cast(PAIRS.schema)
    parts = [table.slice(end - size, size) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    return loose_snapshot(folder, PAIRS, parts, row_group_size=50)


def epoch(split, number, skip=0):
    return [
        left for window in split.shuffled(0, number, skip, window_pairs=120) for left in window[:, 0].tolist()
    ]


def test_an_epoch_has_each_pair_once_in_a_new_order_and_small_windows(tmp_path):
    split = Split(stored(tmp_path, [700, 0, 20, 280]), (2, 3, 4), 3)
    first, second = epoch(split, 0), epoch(split, 1)
    assert sorted(first) == sorted(second) == [i for i in range(1000) if i % 5 >= 2]
    assert len(split) == 600
    assert first == epoch(split, 0) != second
    assert abs(np.corrcoef(first, range(600))[0, 1]) < 0.5
    assert max(map(len, split.shuffled(0, 0, window_pairs=120))) <= 120 + 50


@pytest.mark.parametrize("skip", [1, 119, 120, 333, 600])
def test_an_epoch_resumes_at_any_pair(tmp_path, skip):
    split = Split(stored(tmp_path, [1000]), (2, 3, 4), 3)
    assert epoch(split, 0, skip) == epoch(split, 0)[skip:]


@pytest.mark.parametrize(("positive_every", "ratio", "expected"), [(4, 1, [250, 250]), (2, 6, [500, 83])])
def test_a_split_has_a_true_ratio(tmp_path, positive_every, ratio, expected):
    split = Split(stored(tmp_path, [400, 600], positive_every), range(5), ratio)
    assert np.bincount(np.concatenate(list(split.shuffled(0, 0)))[:, 2]).tolist() == expected
    assert np.bincount(np.concatenate([chunk.label for chunk in split.share(0, 1)])).tolist() == expected


@pytest.mark.parametrize("sizes", [[5, 1, 0], [500, 0, 3]])
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_make_equal_steps_and_share_pairs_once(tmp_path, sizes, ranks):
    split = Split(stored(tmp_path, sizes, positive_every=1000), range(5), 3)
    steps = [list(feed(split.shuffled(0, 0), np.copy, 2, rank, ranks)) for rank in range(ranks)]
    for step in zip(*steps, strict=True):
        assert sum(batch.weight * len(batch.labels) for batch in step) == pytest.approx(1)
    assert sum(len(batch.labels) for of_rank in steps for batch in of_rank if batch.weight) == sum(sizes)
    shared = [left for rank in range(ranks) for chunk in split.share(rank, ranks) for left in chunk.left]
    assert sorted(shared) == list(range(sum(sizes)))


def test_folds():
    assert Folds.of(TrainSettings(fold=4)) == Folds(train=(1, 2, 3), validation=(0,), test=(4,))
    assert Folds.of(TrainSettings(fold=1, validation=False)) == Folds((0, 2, 3, 4), (), (1,))


def test_a_sample_has_its_size_and_is_another_in_each_epoch(tmp_path):
    pairs = stored(tmp_path, [700, 0, 20, 280])
    whole, sample = Split(pairs, range(5), 3), Split(pairs, range(5), 3, at_most=100)
    everything, first, second = (
        set(np.concatenate(list(split.shuffled(0, epoch)))[:, 0])
        for split, epoch in ((whole, 0), (sample, 0), (sample, 1))
    )
    assert (len(sample), sample.total, len(first), len(second)) == (100, len(whole), 100, 100)
    assert first != second
    assert first | second <= everything
    assert sum(len(chunk.left) for rank in range(2) for chunk in sample.share(rank, 2)) == 100
