import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import FIVE_TO_ONE, M, loans
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs

from csopt import CostSensitiveClassifier, CsoptError, CsoptWarning, mean_cost

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

BY_LABEL = {"bad": {"good": 5}, "good": {"bad": 1}}
X, y = loans()
IS_BAD = (y == "bad").astype(int)


def linear(costs=None, **settings):
    return CostSensitiveClassifier(costs, backend="linear", **settings)


@pytest.fixture(scope="module")
def fitted():
    return linear(BY_LABEL).fit(X, y)


def test_predict_and_score_use_the_costs(fitted):
    bad = fitted.predict_proba(X)[:, 0]
    assert ((fitted.predict(X) == "bad") == (bad > 1 / 6)).all()
    assert ((fitted.predict(X, costs=[[0, 1], [1, 0]]) == "bad") == (bad > 0.5)).all()
    weights = X["amount"]
    paid = mean_cost(y, fitted.predict(X), BY_LABEL, sample_weight=weights)
    assert fitted.score(X, y, weights) == pytest.approx(-paid)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 1]),
        np.array([False, True]),
        np.array([-1.0, 1.0], dtype=np.float32),
        np.array(["1", "1.0"], dtype=object),
        np.array(["a", "A"]),
        np.array([7, "rest"], dtype=object),
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]"),
    ],
)
def test_labels_of_any_type_give_the_same_decisions(fitted, labels):
    good, bad = labels
    renamed = linear({bad: {good: 5}, good: {bad: 1}}).fit(X, labels[IS_BAD])
    assert renamed.predict(X).dtype == labels.dtype
    assert ((renamed.predict(X) == bad) == (fitted.predict(X) == "bad")).all()
    assert renamed.score(X, labels[IS_BAD]) == fitted.score(X, y)


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_the_form_and_currency_of_the_costs_do_not_matter(backend):
    model = CostSensitiveClassifier(FIVE_TO_ONE, backend=backend, params={"R": 4})
    expected = clone(model).fit(X, IS_BAD)
    fives = clone(model).set_params(costs=None)
    fives.fit(X, IS_BAD, costs=np.tile(FIVE_TO_ONE, (len(X), 1, 1)))
    np.testing.assert_allclose(fives.predict_proba(X), expected.predict_proba(X), atol=1e-4)
    for factor in (1e-3, 1e3):
        scaled = clone(model).set_params(costs=factor * np.array(FIVE_TO_ONE)).fit(X, IS_BAD)
        assert (scaled.predict(X) == expected.predict(X)).all()


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_a_constant_feature_gives_the_prior_and_the_cheapest_decision(backend):
    flat, rare = np.ones((500, 1)), np.arange(500) < 10
    model = CostSensitiveClassifier([[0, 1], [100, 0]], backend=backend).fit(flat, rare)
    assert model.predict_proba(flat[:1])[0, 1] == pytest.approx(0.02, abs=0.005)
    assert model.predict(flat[:1])[0]


def test_a_negligible_learning_rate_leaves_the_prior():
    model = CostSensitiveClassifier(FIVE_TO_ONE, params={"learning_rate": 1e-9, "n_rounds": 5})
    proba = model.fit(X, IS_BAD).predict_proba(X)
    np.testing.assert_allclose(proba[:, 1], IS_BAD.mean(), atol=1e-4)


def test_three_classes_get_probabilities_and_the_cheapest_decision():
    blobs, labels = make_blobs(200, centers=3, cluster_std=3, random_state=0)
    model = CostSensitiveClassifier(M, params={"n_rounds": 20}).fit(blobs, labels)
    proba = model.predict_proba(blobs)
    assert proba.min() >= 0
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert (model.predict(blobs) == (proba @ M).argmin(axis=1)).all()


def test_a_further_decision_is_returned_by_name():
    costs = {"bad": {"good": 5, "review": 0.3}, "good": {"bad": 1, "review": 0.3}}
    model = linear(costs).fit(X, y)
    assert set(model.predict(X)) == set(model.decisions_) == {"bad", "good", "review"}
    assert model.score(X, y) == pytest.approx(-mean_cost(y, model.predict(X), costs))


def test_columns_are_matched_by_name_in_pandas_and_polars(fitted):
    expected = fitted.predict_proba(X)
    shuffled = X[X.columns[::-1]].assign(extra=1)
    np.testing.assert_array_equal(fitted.predict_proba(shuffled), expected)
    np.testing.assert_array_equal(fitted.predict_proba(pl.from_pandas(shuffled)), expected)
    from_polars = linear(BY_LABEL).fit(pl.from_pandas(X), pl.Series(y))
    np.testing.assert_allclose(from_polars.predict_proba(X), expected)
    assert list(from_polars.feature_names_in_) == list(X)
    with pytest.raises(CsoptError, match=r"lack 1 column.*'town'"):
        fitted.predict(X.drop(columns="town"))


def test_lists_of_mixed_values_and_sparse_rows_are_read(fitted):
    listed = linear(BY_LABEL).fit(X.to_numpy().tolist(), y.tolist())
    np.testing.assert_allclose(listed.predict_proba(X.to_numpy()), fitted.predict_proba(X))
    risk = sparse.coo_array(X[["risk"]].to_numpy())
    assert linear(BY_LABEL).fit(risk, pd.Categorical(y)).score(risk, y) > -0.45


def test_rows_get_the_same_decisions_alone_or_together(fitted):
    alone = [fitted.predict(X[at : at + 1])[0] for at in range(20)]
    assert alone == list(fitted.predict(X)[:20])


def test_per_row_costs_that_predict_does_not_get_are_missed_aloud():
    costs = np.multiply.outer(X["amount"].to_numpy(), [[0, 0], [1, 0]]) + np.array([[0, 3], [0, 0]])
    model = linear().fit(X, IS_BAD, costs=costs)
    risk = model.predict_proba(X)[:, 1]
    assert (model.predict(X, costs=costs) == (risk * X["amount"] > 3 * (1 - risk))).all()
    with pytest.warns(CsoptWarning, match="decides by their mean"):
        model.predict(X)


def test_uncalibrated_probabilities_at_a_large_r_come_with_a_warning():
    with pytest.warns(CsoptWarning, match="Set cv=5"):
        linear(BY_LABEL, R=64).fit(X, y).predict_proba(X)
    proba = linear(BY_LABEL, R=64, cv=3).fit(X, y).predict_proba(X)
    assert proba[:, 0].mean() == pytest.approx(IS_BAD.mean(), abs=0.04)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([[2, 1], [5, 0]], "rightly deciding 0 costs 2"),
        ([[0, 0], [5, 0]], "every row will be"),
    ],
)
def test_doubtful_costs_are_questioned(costs, message):
    with pytest.warns(CsoptWarning) as caught:
        linear(costs).fit(X, IS_BAD)
    assert message in str(caught[0].message)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"costs": M}, {}, "3 rows of 3 prices"),
        ({"costs": {"bad": {"good": 5}, "fine": {"bad": 1}}}, {}, "'fine', which is not a class"),
        ({"costs": np.ones((400, 2, 2))}, {}, r"fit\(X, y, costs="),
        ({}, {"costs": np.ones((3, 2, 2))}, r"need \(400, 2, decisions\)"),
        ({"costs": BY_LABEL}, {"costs": np.ones((400, 2, 3))}, "Make them agree"),
        ({}, {"sample_weight": -IS_BAD}, "negative"),
        ({}, {"sample_weight": IS_BAD}, "Only one class"),
        ({"cv": 3}, {"groups": [1, 2]}, "each of the 400 rows"),
        ({"cv": 1}, {}, "2 or more folds"),
        ({"backend": "lineal"}, {}, "Did you mean 'linear'"),
        ({"backend": "svm"}, {}, "set loss='hinge'"),
        ({"R": 1}, {}, "greater than 1"),
        ({"params": {"l3": 1}}, {}, "not a param"),
        ({"params": {"l2": [1, 2]}}, {}, "use CostSearchCV"),
        ({"params": {"l2": np.array([1, 2])}}, {}, "use CostSearchCV"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    with pytest.raises(CsoptError, match=message):
        linear().set_params(**settings).fit(X, y, **arguments)
