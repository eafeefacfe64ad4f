"""What the XGBoost backend promises beyond the contract of every backend."""

import itertools
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from registered import Bregman, CrossEntropy, XGBoost
from scipy import sparse

from csopt import CsoptError
from csopt._learners.xgboost_data import Layout
from csopt.protocols import FitRequest, Rows

COSTS = {2: np.array([[0.0, 1], [5, 0]]), 3: np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])}
NO_SAMPLING = {"subsample": 1.0, "colsample_bynode": 1.0}
each_size = pytest.mark.parametrize("n_classes", COSTS)


@dataclass(frozen=True)
class CustomCrossEntropy(CrossEntropy):
    """The same loss, kept from the built-in objective by its type."""


def rows(n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).round(1).astype(np.float32)
    y = (X[:, :n_classes] + rng.gumbel(size=(400, n_classes))).argmax(axis=1)
    return Rows(X, y, COSTS[n_classes])


def fit(train, loss=None, valid=None, **params):
    params = {**XGBoost.defaults, **params}
    return XGBoost().fit(FitRequest(train, loss or CrossEntropy(), params, valid))


@each_size
@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(32)], ids=repr)
def test_a_refit_retraces_the_fit_that_stopped_early(n_classes, loss):
    train, valid = rows(n_classes), rows(n_classes, 1)
    params = {**NO_SAMPLING, "schedule": "inverse", "half_life": 0.05}
    first = fit(train, loss, valid, **params)
    assert first.settled["kept_rounds"] < first.settled["n_rounds"] / 4
    again = fit(train, loss, **params, **first.settled)
    np.testing.assert_allclose(
        again.model.margins(valid.features), first.model.margins(valid.features), atol=1e-4
    )


def test_the_final_loss_is_reached_although_the_warmup_stalls(monkeypatch):
    used = []
    value = Bregman.value
    monkeypatch.setattr(Bregman, "value", lambda *a: used.append(a[0].R) or value(*a))
    settled = fit(rows(), Bregman(32), rows(seed=1)).settled
    assert [R for R, _ in itertools.groupby(used)] == [2, 8, 32]
    assert settled["loss_rounds"] < settled["n_rounds"] * 0.3
    assert settled["kept_rounds"] > 0.65 * settled["loss_rounds"]


@each_size
def test_the_custom_objective_matches_the_built_in_one(n_classes):
    train = replace(rows(n_classes), weights=np.linspace(0.5, 2, 400))
    built_in, custom = (
        fit(train, loss, n_rounds=5, **NO_SAMPLING).model.margins(train.features)
        for loss in (CrossEntropy(), CustomCrossEntropy())
    )
    np.testing.assert_allclose(custom, built_in, atol=1e-4)


def test_a_falling_schedule_moves_the_margins_less():
    train = rows()
    constant, linear = (
        fit(train, schedule=schedule, learning_rate=1e-3, n_rounds=100).model
        for schedule in ("constant", "linear")
    )
    moved = [model.margins(train.features)[:, 1].std() for model in (constant, linear)]
    assert moved[1] / moved[0] == pytest.approx(0.55, abs=0.05)


def test_the_binned_rows_are_reused_without_the_last_fits_weights():
    train = rows()
    expected = fit(train, n_rounds=3).model.margins(train.features)
    cached = list(train.cache["xgboost.binned.128.()"])
    fit(replace(train, weights=1.0 + 9 * train.labels), n_rounds=3)
    np.testing.assert_array_equal(fit(train, n_rounds=3).model.margins(train.features), expected)
    assert train.cache["xgboost.binned.128.()"] == cached


def test_indicators_as_gaps_give_the_same_trees():
    train = rows()
    bands = np.digitize(train.features[:, 0], [-1, -0.5, 0, 0.5, 1.5])
    features = np.column_stack([np.eye(6)[bands], train.features[:, 1]]).astype(np.float32)
    assert Layout.of(features).indicators.tolist() == list(range(6))
    fast, plain = (
        fit(Rows(X, train.labels, train.costs), n_rounds=10, **NO_SAMPLING).model
        for X in (features, features * 2)
    )
    loaded = pickle.loads(pickle.dumps(fast))
    np.testing.assert_allclose(loaded.margins(features), plain.margins(features * 2), atol=1e-5)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_a_zero_is_a_zero_however_it_is_stored(store):
    train = rows()
    dense = np.where(train.features > 0, 0, train.features)
    model = fit(replace(train, features=store(dense)), n_rounds=10).model
    stored_zeros = sparse.csr_matrix(np.ones_like(dense))
    stored_zeros.data[:] = dense.ravel()
    for same in (sparse.csr_matrix(dense), stored_zeros):
        np.testing.assert_array_equal(model.margins(same), model.margins(dense))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", 0),
        ("n_rounds", 2.5),
        ("subsample", 7),
        ("max_depth", "deep"),
        ("schedule", "steep"),
        ("max_bin", 1),
    ],
)
def test_a_bad_param_is_named(name, value):
    with pytest.raises(CsoptError, match=name):
        fit(rows(), **{name: value})
