from dataclasses import replace

import numpy as np
import pytest
from learner_problems import (
    MISS_5,
    clouds,
    crossed,
    fit,
    mean_cost,
    proba,
    run_out_after,
    with_repeats,
)
from registered import Bregman, CrossEntropy, Linear, Network
from scipy import sparse

from csopt import CsoptError
from csopt._base.math.schedules import SCHEDULES
from csopt._learners.network import PAPER
from csopt.protocols import Problem, Rows

DEPTHS = pytest.mark.parametrize("hidden_layers", [0, 1, 2])


def test_the_papers_form_is_a_start_and_follows_its_equations():
    assert PAPER in Network().starts(Problem("cost", 1000, 20, 2))
    rows = clouds()
    fitted = fit(Network(), rows, Bregman(), **PAPER, epochs=5)
    powers = np.exp(np.column_stack([rows.features, np.ones(400)]) @ fitted.model.head.T)
    by_unit = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(proba(fitted, rows), by_unit.reshape(400, 2, 2).sum(axis=2))


@pytest.mark.parametrize("params", [PAPER, {"hidden_layers": 1}, {}], ids=["mixture", "one", "two"])
@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman()], ids=["log", "bregman"])
def test_learns_what_no_line_can(loss, params):
    assert mean_cost(fit(Network(), crossed(), loss, **params), crossed(seed=1)) < 0.06


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_one_unit_converges_to_the_linear_model(schedule):
    rows = clouds()
    params = {"hidden_layers": 0, "learning_rate": 0.05, "l2": 3.0, "schedule": schedule}
    found, expected = fit(Network(), rows, **params), fit(Linear(), rows, l2=3.0)
    np.testing.assert_allclose(proba(found, rows), proba(expected, rows), atol=0.02)


@DEPTHS
def test_a_negligible_rate_leaves_the_priors(hidden_layers):
    rows = replace(clouds(), labels=(np.arange(400) % 10 < 3).astype(int))
    params = {"hidden_layers": hidden_layers, "units": 2, "learning_rate": 1e-9, "epochs": 2}
    assert proba(fit(Network(), rows, Bregman(), **params), rows)[:, 1] == pytest.approx(
        0.3, abs=0.01
    )


@DEPTHS
def test_sparse_and_dense_rows_give_the_same_model(hidden_layers):
    rows = clouds()
    dense = replace(rows, features=rows.features.clip(0))
    stored = replace(rows, features=sparse.csr_matrix(dense.features))
    one, other = (fit(Network(), x, hidden_layers=hidden_layers, epochs=1) for x in (dense, stored))
    np.testing.assert_allclose(proba(one, dense), proba(other, stored), atol=1e-3)


def test_weight_two_is_the_row_twice():
    weighted, repeated = (fit(Network(), rows, epochs=3) for rows in with_repeats(clouds()))
    np.testing.assert_allclose(proba(weighted, clouds()), proba(repeated, clouds()), atol=1e-5)


@pytest.mark.parametrize("costs", [MISS_5 * 1000, MISS_5 / 1000, np.tile(MISS_5, (400, 1, 1))])
def test_equivalent_costs_give_the_same_model(costs):
    one, other = (fit(Network(), clouds(costs=c), Bregman(), epochs=10) for c in (MISS_5, costs))
    np.testing.assert_array_equal(one.model.head, other.model.head)


def test_expensive_rows_weigh_more():
    labels = np.arange(400) % 2
    costs = (1 - np.eye(2)) * np.where(labels, 9.0, 1.0)[:, None, None]
    rows = Rows(np.zeros((400, 1), np.float32), labels, costs)
    assert proba(fit(Network(), rows, Bregman(R=2)), rows)[:, 1] == pytest.approx(0.9, abs=0.03)


@DEPTHS
def test_wild_rows_and_rates_do_not_wreck_it(hidden_layers):
    rows, test = clouds(), clouds(seed=1)
    hasty = fit(Network(), rows, Bregman(R=1000), hidden_layers=hidden_layers, learning_rate=1e6)
    assert np.isfinite(hasty.model.margins(test.features)).all()
    rows.features[:3] *= 1e4
    assert mean_cost(fit(Network(), rows, hidden_layers=hidden_layers, epochs=10), test) < 0.42


@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(R=32)], ids=["log", "bregman"])
def test_early_stopping_is_repeated_by_its_settled_params(loss):
    train, valid = clouds(150, n_columns=20), clouds(seed=1, n_columns=20)
    stopped = fit(Network(), train, loss, valid=valid)
    assert stopped.settled["first_stop"] < 0.5
    np.testing.assert_array_equal(
        proba(fit(Network(), train, loss, **stopped.settled), valid), proba(stopped, valid)
    )
    assert mean_cost(stopped, valid) < mean_cost(fit(Network(), train, loss), valid)


def test_stops_at_the_deadline_with_what_it_has_learned(monkeypatch):
    looks = run_out_after(monkeypatch, 20)
    fitted = fit(Network(), crossed(), Bregman(), epochs=10**6)
    assert len(looks) < 30
    assert mean_cost(fitted, crossed(seed=1)) < 0.1


@pytest.mark.parametrize(
    "params", [{"hidden_layers": 3}, {"units": 0}, {"epochs": 0}, {"schedule": "cosin"}]
)
def test_a_bad_param_is_named(params):
    with pytest.raises(CsoptError, match=next(iter(params))):
        fit(Network(), clouds(), **params)
