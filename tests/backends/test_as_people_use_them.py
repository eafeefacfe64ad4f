"""csopt beside scikit-learn's tools, imbalanced-learn and the boosters' own habits."""

import signal
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost as xgb
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import csopt

lgb = pytest.importorskip("lightgbm")

FIVE = [[0, 1], [5, 0]]
X, y = make_classification(400, n_features=6, weights=[0.75], flip_y=0.15, random_state=0)
FRAME = pd.DataFrame(X, columns=["a", "b", "c d", "e", "f", "g"])


def booster(library):
    if library == "xgboost":
        objective = csopt.xgboost_objective(FIVE)
        return objective, xgb.XGBClassifier(objective=objective, n_estimators=5, max_depth=2)
    objective = csopt.lightgbm_objective(FIVE)
    return objective, lgb.LGBMClassifier(n_estimators=5, verbosity=-1, **objective.params())


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_in_a_pipeline_in_a_search_is_decided_and_scored_by_cost(library):
    objective, model = booster(library)
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {}, scoring=csopt.cost_scorer(FIVE), cv=2).fit(X, y)
    scaler, fitted = search.best_estimator_
    made = objective.decide(fitted, scaler.transform(X))
    np.testing.assert_array_equal(objective.decide(search, X), made)
    for scorer in (csopt.cost_scorer(FIVE), csopt.cost_scorer()):
        assert -scorer(search, X, y) == csopt.mean_cost(y, made, FIVE)


def test_a_wrapped_lightgbm_with_the_objective_gives_probabilities():
    search = csopt.CostSearchCV(FIVE, estimator=booster("lightgbm")[1], cv=2).fit(X, y)
    assert -search.score(X, y) < 0.7


def test_lightgbm_refuses_columns_in_another_order():
    objective, model = booster("lightgbm")
    model.fit(FRAME, y, init_model=objective.init_model(FRAME, y))
    np.testing.assert_array_equal(objective.proba(model, FRAME), objective.proba(model.booster_, X))
    for each in (model, model.booster_):
        with pytest.raises(csopt.CsoptError, match="same order"):
            objective.decide(each, FRAME.iloc[:, ::-1])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_the_metric_warns_beside_a_built_in_loss_only(library):
    def train(objective, params):
        metric = objective.metric()
        if library == "xgboost":
            own = {} if params else {"obj": objective}
            data = xgb.DMatrix(X, y)
            settings = {"eta": 0.01} | params
            xgb.train(settings, data, 3, evals=[(data, "all")], custom_metric=metric, **own)
        else:
            data = lgb.Dataset(X, y, init_score=np.full(len(y), 0.5))
            settings = {"learning_rate": 0.01, "verbosity": -1} | (params or objective.params())
            lgb.train(settings, data, 3, valid_sets=[data], feval=metric)

    objective = booster(library)[0]
    with pytest.warns(csopt.CsoptWarning, match="own loss"):
        train(objective, {"objective": "binary:logistic" if library == "xgboost" else "binary"})
    with warnings.catch_warnings(action="error", category=csopt.CsoptWarning):
        train(objective, {})  # Its margins lie between 0 and 1 too.


@pytest.mark.parametrize("by_hand", [False, True])
def test_rounds_added_to_the_best_ones_of_an_early_stop_count(by_hand):
    objective = csopt.xgboost_objective(FIVE)
    data, params = xgb.DMatrix(X[:300], y[:300]), objective.params(y)
    watch = {"evals": [(xgb.DMatrix(X[300:], y[300:]), "valid")], "early_stopping_rounds": 2}
    model = xgb.train(params, data, 99, obj=objective, verbose_eval=False, **watch)
    assert model.best_iteration == model.num_boosted_rounds() - 3
    model = model[: model.best_iteration + 1]
    if by_hand:
        model.update(data, model.num_boosted_rounds(), objective)
    else:
        model = xgb.train(params, data, 3, obj=objective, xgb_model=model)
    expected = model.predict(xgb.DMatrix(X))
    np.testing.assert_allclose(objective.proba(model, X)[:, 1], expected, atol=1e-6)


def test_scorers_in_a_dict_take_sample_weights():
    weights, halves = 1.0 + 3 * (X[:, 0] > 0), [(np.arange(200), np.arange(200, 400))]
    scoring = {"cost": csopt.cost_scorer(FIVE), "saved": csopt.savings_scorer(FIVE)}
    search = GridSearchCV(LogisticRegression(), {}, scoring=scoring, refit=False, cv=halves)
    search.fit(X, y, sample_weight=weights)
    made = LogisticRegression().fit(X[:200], y[:200], weights[:200]).predict(X[200:])
    # Before 1.7, scikit-learn gives no scorer the weights.
    held = None if sklearn.__version__.startswith("1.6") else weights[200:]
    expected = csopt.mean_cost(y[200:], made, FIVE, sample_weight=held)
    assert -search.cv_results_["mean_test_cost"][0] == pytest.approx(expected)


@pytest.mark.parametrize("make", [csopt.cost_scorer, csopt.savings_scorer])
def test_scorers_tune_a_threshold(make):
    scorer, model = make(FIVE), LogisticRegression().fit(X, y)
    tuned = TunedThresholdClassifierCV(model, scoring=scorer, cv="prefit", refit=False).fit(X, y)
    assert tuned.best_threshold_ < 0.4
    assert tuned.best_score_ == pytest.approx(scorer(tuned, X, y))


def test_workers_get_the_callers_scikit_learn_config():
    by_name = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(SimpleImputer(), by_name, LogisticRegression())
    space = {"logisticregression__C": [0.1, 1]}
    search = csopt.CostSearchCV(
        FIVE, estimator=pipeline, param_distributions=space, n_trials=2, cv=2, n_jobs=2
    )
    with sklearn.config_context(transform_output="pandas"):
        assert np.isfinite(search.fit(FRAME, y).cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("weights", [None, 1.0 + (X[:, 0] > 0)])
def test_a_pipeline_may_resample_its_rows(weights):
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.over_sampling.SMOTE()
    pipeline = imblearn.pipeline.make_pipeline(sampler, LogisticRegression())
    search = csopt.ConeSearchCV(pipeline, n_trials=3, cv=2, random_state=0)
    assert search.fit(X, y, sample_weight=weights).score(X, y) > 0.6


class InterruptedInItsThirdFit(LogisticRegression):
    n_fits = 0

    def fit(self, X, y):
        type(self).n_fits += 1
        if self.n_fits == 3:
            raise KeyboardInterrupt
        return super().fit(X, y)


def test_ctrl_c_stops_a_cross_validation_of_a_search():
    search = csopt.CostSearchCV(
        FIVE, estimator=InterruptedInItsThirdFit(), param_distributions={"C": [1, 2]}, cv=2
    )
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(search.set_params(n_trials=3), X, y, cv=2)


@pytest.mark.parametrize(
    "model",
    ["CostSensitiveClassifier(C, backend='xgboost')", "CostSearchCV(C, estimator=XGBClassifier())"],
)
@pytest.mark.slow
def test_ctrl_c_while_xgboost_bins_is_a_keyboard_interrupt_and_no_abort(model):
    script = f"""
import signal, numpy, xgboost
from csopt import CostSearchCV, CostSensitiveClassifier
from xgboost import XGBClassifier
signal.signal(signal.SIGINT, signal.default_int_handler)
real, signals, C = xgboost.core.DataIter._next_wrapper, [signal.SIGINT], {FIVE}
def interrupted(*arguments):
    if signals:
        signal.raise_signal(signals.pop())
    return real(*arguments)
xgboost.core.DataIter._next_wrapper = interrupted
{model}.fit(numpy.random.rand(2000, 5), numpy.arange(2000) % 2)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == -signal.SIGINT
    assert "ignored" not in done.stderr
