import numpy as np
import pandas as pd
import pytest

from csopt import CsoptError
from csopt._base.math.costs import zero_one
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits, set_aside


def rows(labels, **columns):
    labels = np.asarray(labels)
    features = pd.DataFrame({"x": np.zeros(len(labels), dtype=np.float32)})
    return Dataset(features, labels, zero_one(labels.max() + 1), **columns)


def all_pairs(data):
    held_out = make_splits(data, 1, None, 0).pairs
    return [set_aside(data, 0.25, 0)[:2], *held_out, *make_splits(data, 4, 2, 0).pairs]


def test_random_splits_keep_each_class_in_proportion():
    data = rows(np.repeat([0, 1], [360, 40]))
    for train, valid in all_pairs(data):
        assert sorted([*train, *valid]) == list(range(400))
        assert data.labels[valid].mean() == pytest.approx(0.1)


def test_a_class_with_one_row_is_kept_for_training():
    train, _, _ = set_aside(rows([0] * 20 + [1] * 20 + [2]), 0.6, 0)
    assert 40 in train


def test_no_group_is_on_both_sides():
    rng = np.random.default_rng(0)
    data = rows(rng.integers(2, size=400), groups=rng.integers(40, size=400))
    for train, valid in all_pairs(data):
        assert not set(data.groups[train]) & set(data.groups[valid])


@pytest.mark.parametrize("grouped", [False, True])
def test_validation_rows_are_later_than_training_rows(grouped):
    rng = np.random.default_rng(0)
    times = rng.integers(60, size=600)
    groups = (times + rng.integers(3, size=600)) // 3 if grouped else None
    data = rows(rng.integers(2, size=600), times=times.astype(float), groups=groups)
    for train, valid in all_pairs(data):
        assert times[train].max() < times[valid].min()
        assert not grouped or not set(groups[train]) & set(groups[valid])


def test_large_data_is_searched_on_a_sample():
    splits = make_splits(rows(np.arange(400_000) % 2), None, None, 0)
    [(train, valid)] = splits.pairs
    assert (len(train), len(valid), splits.partial) == (200_000, 60_000, True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (rows([0] * 30 + [1]), "one class to learn from"),
        (rows([0, 1] * 10, groups=np.arange(20) // 10), "2 groups"),
        (rows([0, 1] * 10, times=np.ones(20)), "too few distinct values"),
    ],
)
def test_rows_that_cannot_be_split_are_refused(data, message):
    with pytest.raises(CsoptError, match=message):
        make_splits(data, 5, None, 0)


def test_groups_that_last_all_through_time_still_leave_rows_to_train_on():
    times, groups = np.divmod(np.arange(1200), 30)
    data = rows(np.arange(1200) // 7 % 2, times=times.astype(float), groups=groups)
    train, test, description = set_aside(data, 0.25, 0)
    assert times[train].max() < times[test].min()
    assert not set(groups[train]) & set(groups[test])
    assert (len(train), len(test)) == (600, 100)
    assert "500 rows unused" in description
