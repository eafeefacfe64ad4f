import numpy as np
import pandas as pd
import pytest
from oracles import FIVE_TO_ONE, M, loans
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from csopt import (
    CostSearchCV,
    CostSensitiveClassifier,
    CsoptError,
    cost_scorer,
    mean_cost,
    savings_scorer,
)

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

FRAME, NAMES = loans()
X, y = FRAME[["risk", "amount"]].to_numpy(), (NAMES == "bad").astype(int)
BY_ROW = np.multiply.outer(X[:, 1], [[0, 0], [1, 0]]) + np.array([[0, 3], [0, 0]])
BY_LABEL = {"bad": {"good": 5}, "good": {"bad": 1}}


@pytest.mark.parametrize(
    ("truth", "made", "costs", "options", "expected"),
    [
        ([1, 1, 0, 0], [0, 1, 1, 0], FIVE_TO_ONE, {}, 1.5),
        ([1, 1, 0, 0], [0, 1, 1, 0], None, {}, 0.5),
        (["a"], ["a"], None, {}, 0),
        ([1, 0], [0, 1], FIVE_TO_ONE, {"sample_weight": [3, 1]}, 4),
        (["bad", "good"], ["good", "good"], BY_LABEL, {}, 2.5),
        (["bad"], ["bad"], BY_LABEL, {}, 0),
        (["bad"], ["good"], [[0, 5], [1, 0]], {}, 5),
        (["bad"], ["good"], FIVE_TO_ONE, {"labels": ["good", "bad"]}, 5),
        (["b"], ["g"], pd.DataFrame(FIVE_TO_ONE, ["g", "b"], ["g", "b"]), {}, 5),
        ([1, 1], [0, 2], M, {}, 3.5),
        ([0, 1], [2, 2], [[0, 1, 0.25], [5, 0, 0.75]], {}, 0.5),
        ([1, 1], [0, 0], [FIVE_TO_ONE, [[0, 1], [50, 0]]], {}, 27.5),
    ],
)
def test_mean_cost(truth, made, costs, options, expected):
    assert mean_cost(truth, made, costs, **options) == expected


@pytest.mark.parametrize(
    ("truth", "made", "costs", "message"),
    [
        ([0, 1], [0], FIVE_TO_ONE, "one label for each row"),
        ([], [], FIVE_TO_ONE, "there must be a row"),
        ([0, 1], [0.2, 0.9], FIVE_TO_ONE, "Unknown decision"),
        (["a"], ["a"], FIVE_TO_ONE, "Give the costs by label"),
        ([0, 1], [0, 1], 5, "not a matrix"),
    ],
)
def test_mean_cost_refuses_what_it_would_have_to_guess(truth, made, costs, message):
    with pytest.raises(CsoptError, match=message):
        mean_cost(truth, made, costs)


def test_a_grid_search_picks_the_cheapest_with_either_scorer():
    for scorer in (cost_scorer(BY_LABEL), savings_scorer(BY_LABEL)):
        grid = {"class_weight": [{"good": 5}, {"bad": 5}]}
        search = GridSearchCV(LogisticRegression(), grid, scoring=scorer, cv=2).fit(X, NAMES)
        assert search.best_params_ == {"class_weight": {"bad": 5}}


def test_savings_run_from_the_best_constant_to_perfection():
    flag_all = DummyClassifier(strategy="constant", constant=1).fit(X, y)
    perfect = LogisticRegression(C=1e6).fit(y[:, None], y)
    profits = [[-1, 0], [5, 0]]
    for costs in (FIVE_TO_ONE, profits):
        assert savings_scorer(costs)(flag_all, X, y) == pytest.approx(0)
        assert savings_scorer(costs)(perfect, y[:, None], y) == pytest.approx(1)


def test_a_scorer_without_costs_takes_the_estimators_own():
    model = CostSensitiveClassifier(
        {"bad": {"good": "amount"}, "good": {"bad": 3}}, backend="linear"
    )
    model.fit(FRAME, NAMES)
    paid = mean_cost(y, model.predict(FRAME) == "bad", BY_ROW)
    assert cost_scorer()(model, FRAME, NAMES) == model.score(FRAME, NAMES) == -paid


@pytest.mark.parametrize("scoring", [None, cost_scorer(), {"score": cost_scorer()}])
def test_per_row_costs_and_weights_reach_fit_and_predict_through_a_pipeline(scoring):
    weights = 1 + np.arange(len(y)) % 3
    with config_context(enable_metadata_routing=True):
        model = CostSensitiveClassifier(backend="linear")
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        params = {"costs": BY_ROW, "sample_weight": weights}
        found = cross_validate(pipeline, X, y, cv=KFold(2), scoring=scoring, params=params)
    train, test = next(KFold(2).split(X))
    by_hand = clone(model).fit(X[train], y[train], weights[train], costs=BY_ROW[train])
    made = by_hand.predict(X[test], costs=BY_ROW[test])
    paid = mean_cost(y[test], made, BY_ROW[test], sample_weight=weights[test])
    assert found["test_score"][0] == pytest.approx(-paid)


def test_a_foreign_estimator_is_scored_by_routed_costs():
    with config_context(enable_metadata_routing=True):
        params = {"costs": BY_ROW}
        found = cross_validate(DummyClassifier(), X, y, scoring=cost_scorer(), params=params)
    assert found["test_score"].mean() == pytest.approx(-(X[:, 1] * y).mean())


def test_groups_of_an_outer_split_reach_the_inner_one():
    search = CostSearchCV(estimator=LogisticRegression(), cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        params = {"groups": np.arange(len(y)) % 8}
        found = cross_validate(search, X, y, cv=GroupKFold(2), params=params, return_estimator=True)
    assert len(set(found["estimator"][0].model_.validation.groups)) == 4
