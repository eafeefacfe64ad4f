"""A fit that branches from an earlier one is the fit that it would have been alone."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost as xgb
from registered import Bregman, CrossEntropy, Linear, XGBoost
from scipy import optimize

from csopt.protocols import FitRequest, Rows

COSTS = {2: np.array([[0.0, 1], [5, 0]]), 3: np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])}


def rows(n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y = (X[:, :n_classes] + rng.gumbel(size=(400, n_classes))).argmax(axis=1)
    return Rows(X, y, COSTS[n_classes])


def margins(backend, request):
    return backend().fit(request).model.margins(request.train.features)


def alone(request):
    return replace(request, train=replace(request.train, cache={}))


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


@pytest.mark.parametrize("n_classes", COSTS)
@pytest.mark.parametrize("watched", [True, False])
def test_boosted_branches_grow_no_cross_entropy_trees(n_classes, watched, monkeypatch):
    rounds = {} if watched else {"n_rounds": 800, "loss_rounds": 30, "kept_rounds": 30}
    valid = rows(n_classes, 1) if watched else None
    trunk = FitRequest(rows(n_classes), CrossEntropy(), {**XGBoost.defaults, **rounds}, valid)
    branches = [replace(trunk, loss=Bregman(**setting)) for setting in Bregman.branches]
    expected = [margins(XGBoost, alone(branch)) for branch in branches]
    start = margins(XGBoost, trunk)
    updates = count_calls(monkeypatch, xgb.Booster, "update")
    for branch, plain in zip(branches, expected, strict=True):
        np.testing.assert_array_equal(margins(XGBoost, branch), plain)
        assert not np.allclose(plain, start)
    assert not updates


@pytest.mark.parametrize("n_classes", COSTS)
def test_each_linear_branch_solves_one_more_stage(n_classes, monkeypatch):
    trunk = FitRequest(rows(n_classes), CrossEntropy(), Linear.defaults)
    path = [trunk, *(replace(trunk, loss=Bregman(**setting)) for setting in Bregman.branches)]
    expected = [margins(Linear, alone(request)) for request in path]
    solves = count_calls(monkeypatch, optimize, "minimize")
    for request, plain in zip(path, expected, strict=True):
        np.testing.assert_array_equal(margins(Linear, request), plain)
    assert len(solves) == len(path)


@pytest.mark.parametrize("backend", [Linear, XGBoost])
@pytest.mark.parametrize(
    "change",
    [
        lambda r: replace(r, train=replace(r.train, weights=1.0 + r.train.labels)),
        lambda r: replace(r, train=replace(r.train, costs=r.train.costs.T)),
        lambda r: replace(r, params=r.params | {"l2": 50.0, "max_depth": 1}),
        lambda r: replace(r, monotone=np.array([1, 0, 0, 0])),
        lambda r: replace(r, valid=rows(seed=2)),
        lambda r: replace(r, seed=1),
        lambda r: replace(r, deadline=0.0),
    ],
    ids=["weights", "costs", "params", "monotone", "valid", "seed", "deadline"],
)
def test_a_fit_that_differed_leaves_no_trace(backend, change):
    request = FitRequest(rows(), Bregman(8), backend.defaults, rows(seed=1))
    margins(backend, change(request))
    np.testing.assert_array_equal(margins(backend, request), margins(backend, alone(request)))
