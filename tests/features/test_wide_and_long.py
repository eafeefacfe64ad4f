"""Tables that are wide, long or of many classes."""

from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._base.math.losses import Bregman

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_two_telling_columns_are_found_among_hundreds(backend, onnx):
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(900, 400))).add_prefix("x")
    y = 2.5 * X["x17"] - 2.5 * X["x300"] > np.random.default_rng(2).logistic(size=len(X))
    search = csopt.CostSearchCV(backend=backend, n_trials=2, cv=2).fit(X[:400], y[:400])
    assert search.best_params_["features"] == "generated"
    assert np.mean(search.predict(X[400:]) == y[400:]) > 0.8
    sizes = search.explain(X[400:]).abs().mean()
    assert set(sizes.nlargest(2).index) == {"x17", "x300"}
    assert (sizes == 0).sum() > 350
    exported = onnx.decide(search.model_, X[400:450])
    assert exported["decision"].tolist() == search.predict(X[400:450]).tolist()


def test_on_many_rows_a_booster_still_learns_from_gaps():
    random = np.random.default_rng(0)
    X = random.normal(size=(110_000, 3))
    is_gap = random.random(len(X)) < 0.1
    y = (is_gap | (X[:, 0] > 1)) ^ (random.random(len(X)) < 0.1)
    X[is_gap, 0] = np.nan
    model = csopt.CostSensitiveClassifier(loss="cross_entropy", params={"n_rounds": 25}).fit(X, y)
    assert model.predict([[np.nan, 0, 0], [-1, 0, 0], [2, 0, 0]]).tolist() == [True, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("features", ["plain", "generated"])
def test_rows_that_are_encoded_in_blocks_give_the_same_booster(monkeypatch, features):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(110_000, 3)), columns=["a", "b", "c"])
    shops = random.integers(300, size=len(X))
    X["shop"] = np.char.add("shop ", shops.astype(str))
    y = X["a"] + shops % 2 > random.logistic(size=len(X))
    model = csopt.CostSensitiveClassifier(features=features, params={"n_rounds": 10})
    in_blocks = model.fit(X, y).predict_proba(X[:500])
    monkeypatch.setattr(
        entry_points(group="csopt.backends")["xgboost"].load(), "reads_in_blocks", False
    )
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X[:500]), in_blocks)


def test_many_classes_have_the_derivatives_of_a_matrix_for_each_row():
    costs, labels = RANDOM.uniform(1, 3, (20, 20)) * (1 - np.eye(20)), np.arange(20)
    proba, loss = RANDOM.dirichlet(np.ones(20), 20), Bregman(8.0)
    by_row = np.tile(costs, (20, 1, 1))
    np.testing.assert_allclose(
        loss.gradient(proba, labels, costs), loss.gradient(proba, labels, by_row), atol=1e-10
    )
    np.testing.assert_allclose(loss.curvature(proba, costs), loss.curvature(proba, by_row))


def test_equal_mistakes_train_as_nearly_equal_ones_do():
    labels = np.arange(300) % 5
    X = np.eye(5)[labels] + np.random.default_rng(0).normal(size=(300, 5))
    equal = 1 - np.eye(5)
    nearly = equal.copy()
    nearly[0, 1] -= 1e-4
    fitted = [csopt.CostSensitiveClassifier(c, backend="linear", R=4) for c in (equal, nearly)]
    np.testing.assert_allclose(*(one.fit(X, labels).predict_proba(X) for one in fitted), atol=5e-3)


def test_a_linear_model_survives_rows_that_it_is_very_sure_of():
    X = np.append(np.linspace(-1, 1, 200), [500.0, -500.0])[:, None]
    y = np.append((X[:200, 0] > 0) ^ (np.arange(200) % 10 == 0), [True, False])
    model = csopt.CostSensitiveClassifier(
        backend="linear", loss="cross_entropy", params={"l2": 1e-3}
    )
    with np.errstate(over="raise", invalid="raise"):
        assert np.mean(model.fit(X, y).predict(X) == y) > 0.85
