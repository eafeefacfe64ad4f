"""The blend's shares under the Bregman loss."""

import numpy as np
import pandas as pd
import pytest

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import cheapest, paid
from csopt._base.math.smoothing import log_loss
from csopt._base.math.stacking import pool
from csopt._base.spec import ComponentSpec
from csopt._data.table.dataset import Dataset
from csopt._decide.goals.cost import LeastCost
from csopt._search.final import choose_shares
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import Plan
from csopt._search.search import Search

COSTS = np.array([[0.0, 1], [19, 0]])


def forecasts(seed, n_rows=12_000):
    """Labels and three forecasts: right near the cut-off of 0.05, right far above it, noise."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(-1, 2, n_rows)
    noise = rng.normal(size=(3, n_rows))
    near = np.where(truth < -1.5, truth, 0.5 + 0.5 * noise[0])
    far = np.where(truth < -1.5, -2.7 + noise[1], truth)
    yes = 1 / (1 + np.exp(-np.array([truth, near, far, noise[2]])))
    return (rng.random(n_rows) < yes[0]).astype(int), [np.column_stack([1 - p, p]) for p in yes[1:]]


def fitted(loss):
    """Shares, their R, and the cost and log loss of their calibrated blend on new rows."""
    labels, each = forecasts(0)
    rows = Dataset(pd.DataFrame({"x": np.zeros(len(labels), np.float32)}), labels, COSTS)
    job = Search(rows, GoalWithLimits(LeastCost()), Plan(loss=loss)).job
    shares, R = choose_shares(job, [proba[job.folds.rows] for proba in each])
    calibrator = Calibrator.fit(pool(each, shares), labels, trusted=True)
    labels, each = forecasts(1, 100_000)
    proba = calibrator.proba(pool(each, shares))
    return shares, R, paid(labels, cheapest(proba, COSTS), COSTS).mean(), proba, labels


def test_shares_attend_to_the_cut_off_and_the_blend_stays_calibrated():
    _, no_R, plain_cost, plain, labels = fitted(ComponentSpec("cross_entropy"))
    shares, R, cost, proba, _ = fitted(ComponentSpec())
    assert no_R is None
    assert R > 1
    assert (shares >= 0).all()
    assert cost < 0.99 * plain_cost
    assert log_loss(proba, labels, None) > log_loss(plain, labels, None)
    for tenth in np.array_split(np.argsort(proba[:, 1]), 10):
        assert proba[tenth, 1].mean() == pytest.approx(labels[tenth].mean(), abs=0.03)


def test_a_fixed_r_is_the_only_one_tried():
    assert fitted(ComponentSpec("auto", {"R": 24}))[1] == 24
