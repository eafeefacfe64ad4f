import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from learner_problems import (
    MISS_5,
    THREE_CLASSES,
    clouds,
    fit,
    mean_cost,
    proba,
    run_out_after,
    with_repeats,
)
from registered import Bregman, CrossEntropy, Linear
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from csopt import CsoptError
from csopt._learners import linear
from csopt.protocols import Rows

LOSSES = pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(R=8)], ids=["log", "bregman"])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("costs", "C"), [(MISS_5, 2 / 30), (THREE_CLASSES, 1 / 30)])
def test_cross_entropy_is_logistic_regression(costs, C, layout):
    rows = clouds(costs=costs)
    reference = LogisticRegression(C=C, tol=1e-8).fit(rows.features.astype(float), rows.labels)
    fitted = fit(Linear(), replace(rows, features=layout(rows.features)), l2=30.0)
    np.testing.assert_allclose(
        proba(fitted, rows), reference.predict_proba(rows.features), atol=1e-3
    )


def bent(seed):
    """Likely positives lie along one axis and borderline ones along the other."""
    random = np.random.default_rng(seed)
    features = random.uniform(-2, 2, (6000, 2)).astype(np.float32)
    chance = np.where(features[:, 1] > 0, np.where(features[:, 0] > 0, 0.98, 0.3), 0.01)
    return Rows(features, (random.random(6000) < chance).astype(int), MISS_5 * [[1], [2]])


def test_bregman_beats_cross_entropy_where_a_line_cannot_fit_the_probabilities():
    log, bregman = (fit(Linear(), bent(0), loss) for loss in (CrossEntropy(), Bregman(R=64)))
    assert mean_cost(bregman, bent(1)) < 0.9 * mean_cost(log, bent(1))


@LOSSES
def test_weight_two_is_the_row_twice(loss):
    weighted, repeated = (fit(Linear(), rows, loss) for rows in with_repeats(clouds()))
    np.testing.assert_allclose(proba(weighted, clouds()), proba(repeated, clouds()), atol=3e-3)


@pytest.mark.parametrize(
    "costs",
    [MISS_5 * 1000, MISS_5 / 1000, MISS_5 - [[3], [1]], np.tile(MISS_5, (400, 1, 1))],
    ids=["times 1000", "over 1000", "shifted", "for each row"],
)
def test_equivalent_costs_give_the_same_model(costs):
    expected, found = (
        fit(Linear(), clouds(costs=given), Bregman(R=32)) for given in (MISS_5, costs)
    )
    np.testing.assert_allclose(found.model.weights, expected.model.weights, atol=1e-6)


def test_cross_entropy_is_solved_once_for_each_penalty_and_weighting(monkeypatch):
    solved, minimise = [], linear._LinearSolver.minimise

    def counting(solver, loss, start):
        solved.append(loss)
        return minimise(solver, loss, start)

    monkeypatch.setattr(linear._LinearSolver, "minimise", counting)
    rows = clouds()
    fit(Linear(), rows)
    fit(Linear(), replace(rows, costs=MISS_5.T), Bregman(R=32))
    assert solved[0] == CrossEntropy()
    assert [loss.R for loss in solved[1:]] == pytest.approx([2, 8, 32])
    fit(Linear(), rows, l2=2.0)
    fit(Linear(), replace(rows, weights=1.0 + rows.labels))
    assert solved.count(CrossEntropy()) == 3


def test_a_warm_start_saves_iterations():
    rows = clouds()
    best = fit(Linear(), rows)
    cold = fit(Linear(), rows, max_iterations=1)
    warm = fit(Linear(), rows, max_iterations=1, request={"warm": best.model})
    assert warm.curve[-1] == pytest.approx(best.curve[-1], rel=1e-4)
    assert cold.curve[-1] > 1.01 * best.curve[-1]


def test_stops_at_the_deadline_and_caches_nothing(monkeypatch):
    rows, looks = clouds(), run_out_after(monkeypatch, 2)
    fitted = fit(Linear(), rows, Bregman(R=128))
    assert len(looks) < 15
    assert mean_cost(fitted, rows) < 0.5
    assert "linear" not in rows.cache


@LOSSES
def test_copes_with_separable_repeated_and_constant_columns(loss):
    rows = clouds()
    features = np.column_stack([rows.labels, rows.labels, np.ones(400), np.zeros(400)])
    rows = replace(rows, features=features.astype(np.float32))
    assert mean_cost(fit(Linear(), rows, loss, l2=0.0), rows) == 0


def test_makes_no_copy_of_large_features():
    rows = clouds(60_000, n_columns=100)
    fit(Linear(), clouds(), Bregman(R=2))  # Compiling allocates too.
    tracemalloc.start()
    fit(Linear(), rows, Bregman(R=2), max_iterations=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * rows.features.nbytes


@pytest.mark.parametrize("params", [{"l2": -1}, {"l2": "much"}, {"max_iterations": 2.5}])
def test_a_bad_param_is_named(params):
    with pytest.raises(CsoptError, match=f"{next(iter(params))} must be"):
        fit(Linear(), clouds(), **params)
