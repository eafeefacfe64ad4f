"""Every form of the costs gives the same answers, wherever costs are taken."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from oracles import FIVE_TO_ONE, loans
from sklearn.linear_model import LogisticRegression

import csopt

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

FRAME, NAMES = loans(200)
X, y = FRAME[["risk", "amount"]].to_numpy(), (NAMES == "bad").astype(int)
# The frame and the file list the classes backwards, so only their labels can place the prices.
BACKWARDS = pd.DataFrame([[0, 5], [1, 0]], [1, 0], [1, 0])
FORMS = {
    "array": np.array(FIVE_TO_ONE),
    "mapping": {1: {0: 5}, 0: {1: 1}},
    "frame": BACKWARDS,
    "outcomes": {"fn": 5, "fp": 1},
    "by row": np.tile(FIVE_TO_ONE, (len(y), 1, 1)),
}


@pytest.fixture(params=[*FORMS, "path", "file name"])
def costs(request, tmp_path):
    BACKWARDS.to_csv(file := tmp_path / "prices.csv")
    return (FORMS | {"path": file, "file name": str(file)})[request.param]


def is_by_row(costs):
    return costs is FORMS["by row"]


@pytest.fixture(scope="module")
def blind():
    """A model that was fitted without the costs."""
    return csopt.CostSensitiveClassifier(backend="linear").fit(X, y)


@pytest.fixture(
    scope="module",
    params=[
        lambda costs: csopt.CostSensitiveClassifier(costs, backend="linear"),
        lambda costs: csopt.CostSearchCV(costs, backend="linear", loss="bregman", n_trials=1, cv=2),
    ],
    ids=["classifier", "search"],
)
def estimator(request):
    return request.param, request.param(FIVE_TO_ONE).fit(X, y)


def test_the_estimators(estimator, costs):
    make, expected = estimator
    for fitted in [
        make(None).fit(X, y, costs=costs),
        *([] if is_by_row(costs) else [make(costs).fit(X, y)]),
    ]:
        # Per-row costs are summed in another order.
        tolerance = 1e-4 if is_by_row(costs) else 0
        np.testing.assert_allclose(fitted.predict_proba(X), expected.predict_proba(X), 0, tolerance)
        assert (fitted.predict(X) == expected.predict(X)).all()


def test_deciding_and_scoring(blind, costs):
    expected = blind.model_.decide(X, FIVE_TO_ONE)
    assert (expected["decision"] != blind.predict(X)).any()
    pd.testing.assert_frame_equal(blind.model_.decide(X, costs), expected)
    assert (blind.predict(X, costs=costs) == expected["decision"]).all()
    assert blind.score(X, y, costs=costs) == -np.array(FIVE_TO_ONE)[y, expected["decision"]].mean()


def test_the_mean_cost(blind, costs):
    made = blind.predict(X)
    assert csopt.mean_cost(y, made, costs) == np.array(FIVE_TO_ONE)[y, made].mean()


@pytest.mark.parametrize("scorer", [csopt.cost_scorer, csopt.savings_scorer])
def test_the_scorers(blind, scorer, costs):
    for model in (blind, LogisticRegression().fit(X, y)):
        assert scorer()(model, X, y, costs=costs) == scorer()(model, X, y, costs=FIVE_TO_ONE)
        if not is_by_row(costs):
            assert (
                scorer(costs)(model, X, y)
                == scorer(FIVE_TO_ONE)(model, X, y)
                != scorer()(model, X, y)
            )


def test_the_bregman_divergence(blind, costs):
    proba = blind.predict_proba(X)
    expected = csopt.bregman_divergence(y, proba, FIVE_TO_ONE, 4)
    np.testing.assert_allclose(csopt.bregman_divergence(y, proba, costs, 4), expected)


def by_xgboost(costs):
    objective, rows = csopt.xgboost_objective(costs, R=4, ramp=1), xgb.DMatrix(X, y)
    return xgb.train(objective.params(y), rows, 4, obj=objective).predict(rows, output_margin=True)


def by_lightgbm(costs):
    lgb = pytest.importorskip("lightgbm")
    params = csopt.lightgbm_objective(costs, R=4, ramp=1).params() | {"verbosity": -1}
    return lgb.train(params, lgb.Dataset(X, y), 4).predict(X)


@pytest.mark.parametrize("margins", [by_xgboost, by_lightgbm])
def test_the_objectives(margins, costs):
    np.testing.assert_allclose(margins(costs), margins(FIVE_TO_ONE), atol=1e-5)
    assert not np.allclose(margins(costs), margins([[0, 5], [1, 0]]), atol=1e-2)
