"""Both objectives through each of their library's APIs."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from registered import Bregman
from scipy.special import softmax
from sklearn.base import clone

import csopt
from csopt._base.math.link import loss_scale
from csopt._learners.derivatives import reference

lgb = pytest.importorskip("lightgbm")

FIVE = np.array([[0.0, 1], [5, 0]])
M = np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])
QUIET = {"verbosity": -1, "n_jobs": 1}
APIS = ["xgb.train", "XGBClassifier", "lgb.train", "LGBMClassifier"]
each_api = pytest.mark.parametrize("api", APIS)
each_size = pytest.mark.parametrize("costs", [FIVE, M], ids=["binary", "multiclass"])
each_factory = pytest.mark.parametrize("make", [csopt.xgboost_objective, csopt.lightgbm_objective])


def sample(n_classes, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).round(1)
    return X, (1.5 * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


def by_row(costs, n_rows, seed=0):
    return costs * np.random.default_rng(seed).uniform(0.2, 5, (n_rows, *costs.shape))


def objective_for(api, *args, **options):
    make = csopt.xgboost_objective if api.lower().startswith("x") else csopt.lightgbm_objective
    return make(*args, **options)


def train(api, objective, X, y, weights=None, *, rounds=15, valid=None, metric=None, **more):
    """Train as the docs say. With `valid`, stop early and return the metric's history too."""
    params, history = {"max_depth": 3, "learning_rate": 0.3, **more}, {}
    if api == "xgb.train":
        watch = valid and {
            "evals": [(xgb.DMatrix(*valid), "valid")],
            "custom_metric": metric,
            "early_stopping_rounds": 5,
            "evals_result": history,
            "verbose_eval": False,
        }
        params |= objective.params(y, weights)
        data = xgb.DMatrix(X, y, weight=weights)
        model = xgb.train(params, data, rounds, obj=objective, **(watch or {}))
    elif api == "XGBClassifier":
        params |= {"eval_metric": metric, "early_stopping_rounds": 5} if valid else {}
        start = objective.base_score(y, weights)
        model = xgb.XGBClassifier(
            objective=objective, base_score=start, n_estimators=rounds, **params
        )
        model.fit(X, y, sample_weight=weights, eval_set=valid and [valid], verbose=False)
        history = valid and model.evals_result()
    else:
        params |= objective.params() | QUIET
        shared = {
            "init_model": objective.init_model(X, y, weights),
            "callbacks": valid and [lgb.early_stopping(5), lgb.record_evaluation(history)],
        }
        if api == "lgb.train":
            data, held = lgb.Dataset(X, y, weight=weights), valid and [lgb.Dataset(*valid)]
            model = lgb.train(params, data, rounds, valid_sets=held, feval=metric, **shared)
        else:
            model = lgb.LGBMClassifier(n_estimators=rounds, **params)
            model.fit(X, y, weights, eval_set=valid and [valid], eval_metric=metric, **shared)
    return (model, next(iter(history.values()))[metric.__name__]) if valid else model


def fitted_proba(api, costs, X, y, weights=None, **options):
    objective = objective_for(api, costs, **options)
    return objective.proba(train(api, objective, X, y, weights), X)


def mean_cost(labels, decisions, costs):
    costs = np.broadcast_to(costs, (len(labels), *costs.shape[-2:]))
    return costs[np.arange(len(labels)), labels, decisions].mean()


@each_api
@each_size
@pytest.mark.parametrize("R", [None, 8])
def test_probabilities_sum_to_one_and_decisions_beat_any_constant(api, costs, R):
    X, y = sample(len(costs), 1200)
    objective = objective_for(api, costs, R, ramp=8)
    model = train(api, objective, X[:600], y[:600])
    proba = objective.proba(model, X[600:])
    assert proba.min() >= 0
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    cost = mean_cost(y[600:], objective.decide(model, X[600:]), costs)
    assert cost < 0.92 * costs[y[600:]].mean(axis=0).min()


@each_api
@pytest.mark.parametrize("priors", [(0.7, 0.3), (0.6, 0.3, 0.1)])
def test_a_negligible_learning_rate_leaves_the_priors(api, priors):
    if len(priors) > 2 and api[0] in "xX" and xgb.__version__.startswith("3.0."):
        pytest.skip("XGBoost 3.0 has one base score for all classes")
    y = np.repeat(range(len(priors)), np.multiply(priors, 200).round().astype(int))
    X = sample(2, 200)[0]
    objective = objective_for(api, FIVE if len(priors) == 2 else M)
    model = train(api, objective, X, y, rounds=2, learning_rate=1e-8)
    np.testing.assert_allclose(objective.proba(model, X), np.tile(priors, (200, 1)), atol=1e-5)


@each_api
@pytest.mark.parametrize("R", [None, 32])
def test_a_constant_feature_gives_the_rare_rate_and_flags_the_row(api, R):
    X, y = np.ones((500, 1)), np.arange(500) < 10
    objective = objective_for(api, [[0, 1], [100, 0]], R)
    model = train(api, objective, X, y.astype(int))
    assert objective.proba(model, X[:1])[0, 1] == pytest.approx(0.02, abs=1e-3)
    assert objective.decide(model, X[:1]).tolist() == [1]


@each_api
@each_size
def test_the_currency_and_the_form_of_the_costs_do_not_matter(api, costs):
    X, y = sample(len(costs))
    expected = fitted_proba(api, costs, X, y)
    for same in (costs * 1000, costs / 1000, costs - 7, np.tile(costs, (len(y), 1, 1))):
        np.testing.assert_allclose(fitted_proba(api, same, X, y), expected, atol=1e-4)


@each_api
def test_the_costs_and_the_weights_reach_the_trees(api):
    X, y = sample(2)
    plain = fitted_proba(api, FIVE, X, y)
    assert np.abs(fitted_proba(api, FIVE.T, X, y) - plain).max() > 0.05
    assert fitted_proba(api, FIVE, X, y, 1 + 4.0 * y)[:, 1].mean() > plain[:, 1].mean() + 0.1


def doubled_softmax(labels, margins):
    """XGBoost's own objective for several classes, which 3.5 gives another Hessian."""
    proba = softmax(margins, axis=1)
    return proba - np.eye(proba.shape[1])[labels.astype(int)], 2 * proba * (1 - proba)


@each_api
@each_size
def test_cross_entropy_matches_the_library_in_size(api, costs):
    X, y = sample(len(costs))
    options = {"max_depth": 3, "learning_rate": 0.3, "n_estimators": 15}
    is_xgboost = api.lower().startswith("x")
    own = xgb.XGBClassifier(**options) if is_xgboost else lgb.LGBMClassifier(**options, **QUIET)
    if is_xgboost and len(costs) > 2:
        start = csopt.xgboost_objective(costs).base_score(y)
        own.set_params(objective=doubled_softmax, base_score=start)
    ours = fitted_proba(api, costs, X, y, loss="cross_entropy")
    assert np.abs(ours - own.fit(X, y).predict_proba(X)).mean() < 0.015


@each_factory
@each_size
@pytest.mark.parametrize("per_row", [False, True])
def test_a_weight_of_two_is_the_row_twice(make, costs, per_row):
    y = sample(len(costs), 50)[1]
    margins = np.random.default_rng(0).normal(size=(50, 3) if len(costs) == 3 else 50)
    rows, weights = np.r_[:50, :20], 1.0 + (np.arange(50) < 20)
    costs = by_row(costs, 50) if per_row else costs
    weighted = make(costs, 4)(y, margins, weights)
    repeated = make(costs[rows] if per_row else costs, 4)(y[rows], margins[rows])
    for one, other in zip(weighted, repeated, strict=True):
        np.testing.assert_allclose(one.sum(axis=0), other.sum(axis=0), rtol=1e-4)


@each_api
@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize("per_row", [False, True])
def test_early_stopping_keeps_the_cheapest_round(api, unit, per_row):
    X, y = sample(3, 700)
    costs = unit * (by_row(M, 700) if per_row else M)
    own, held = (costs[:400], costs[400:]) if per_row else (costs, costs)
    objective = objective_for(api, own)
    metric = objective.metric(held) if per_row else objective.metric()
    valid = (X[400:], y[400:])
    model, history = train(api, objective, X[:400], y[:400], rounds=200, valid=valid, metric=metric)
    assert len(history) < 200
    assert metric.__name__ == ("cost" if unit == 1 else "cost_per_1e9_rows")
    cost = mean_cost(y[400:], objective.decide(model, X[400:], costs=held), held)
    assert cost / unit == pytest.approx(min(history), abs=1e-5)


@pytest.mark.parametrize("api", ["xgb.train", "lgb.train"])
@each_size
def test_cross_validation_gives_each_fold_its_own_rows_costs(api, costs):
    X, y = sample(len(costs))
    costs = by_row(costs, len(y))
    halves = [np.arange(0, 400, 2), np.arange(1, 400, 2)]
    folds = [halves, halves[::-1]]
    objective = objective_for(api, costs, 8, ramp=4)
    if api == "xgb.train":
        data = xgb.DMatrix(X, y, **objective.row_numbers())
        params = objective.params(y)
        scores = xgb.cv(
            params, data, 8, folds=folds, obj=objective, custom_metric=objective.metric()
        )
        found = scores["test-cost-mean"].iloc[-1]
    else:
        data, params = lgb.Dataset(X, y, free_raw_data=False), objective.params() | QUIET
        found = lgb.cv(params, data, 8, folds=folds, feval=objective.metric())["valid cost-mean"][
            -1
        ]
    expected = []
    for rows, held in folds:
        alone = objective_for(api, costs[rows], 8, ramp=4)
        if api == "xgb.train":
            model = xgb.train(params, xgb.DMatrix(X[rows], y[rows]), 8, obj=alone)
        else:
            part = data.subset(rows).construct()
            part.used_indices = None
            model = lgb.train(alone.params() | QUIET, part, 8)
        decisions = alone.decide(model, X[held], costs=costs[held])
        expected.append(mean_cost(y[held], decisions, costs[held]))
    assert found == pytest.approx(np.mean(expected), abs=1e-5)


def test_lightgbm_cv_starts_from_the_priors():
    X, y = sample(3)
    objective = csopt.lightgbm_objective(by_row(M, 400))
    params = objective.params() | QUIET | {"learning_rate": 1e-8}
    start = objective.init_model(X, y)
    result = lgb.cv(params, lgb.Dataset(X, y), 2, nfold=2, init_model=start, return_cvbooster=True)
    proba = objective.proba(result["cvbooster"], X[:1])
    np.testing.assert_allclose(proba[0], np.bincount(y) / 400, atol=1e-5)


@each_factory
def test_r_rises_over_the_ramp_and_again_in_the_next_fit(make):
    y = sample(2, 30)[1]
    cold, warm = np.zeros(30), np.linspace(-3, 1, 30)

    def gradient_at(R):
        loss = Bregman(R, 0, 0)
        return loss_scale(loss, y, FIVE) * reference(loss, warm, y, FIVE)[0]

    objective = make(FIVE, 32, ramp=8)
    for _ in range(2):
        objective(y, cold)
        rounds = [objective(y, warm)[0] for _ in range(9)]
        np.testing.assert_allclose(rounds[2], 1 / (1 + np.exp(-warm)) - y, atol=1e-5)
        for index, R in [(3, 2), (6, 8), (7, 32), (8, 32)]:
            np.testing.assert_allclose(rounds[index], gradient_at(R), atol=1e-3)
    np.testing.assert_allclose(make(FIVE, 32)(y, warm)[0], gradient_at(32), atol=1e-3)


@each_api
def test_margins_stay_moderate_at_a_large_r_without_any_penalty(api):
    X, y = sample(2)
    objective = objective_for(api, FIVE, 64, ramp=6)
    model = train(api, objective, X, y, rounds=60, reg_lambda=0, min_child_weight=0)
    assert np.abs(np.log(objective.proba(model, X))).max() < 100


@each_api
def test_a_pickled_model_scores_the_same_and_an_objective_can_be_reused(api):
    X, y = sample(3)
    objective = objective_for(api, by_row(M, 400), 8, ramp=6)
    model = train(api, objective, X, y)
    expected = objective.proba(model, X)
    other, loaded = pickle.loads(pickle.dumps((objective, model)))
    np.testing.assert_array_equal(other.proba(loaded, X), expected)
    for again in (objective, other, copy.deepcopy(objective)):
        np.testing.assert_array_equal(again.proba(train(api, again, X, y), X), expected)


@pytest.mark.slow
def test_saved_models_keep_the_priors_in_a_new_process(tmp_path):
    X, y = sample(3)
    np.save(tmp_path / "X.npy", X)
    expected = []
    for api, name in [("XGBClassifier", "x.ubj"), ("lgb.train", "l.txt")]:
        objective = objective_for(api, M)
        model = train(api, objective, X, y)
        model.save_model(tmp_path / name)
        expected.append(objective.proba(model, X))
    script = f"""
import csopt, lightgbm, numpy, xgboost
X, M = numpy.load("X.npy"), {M.tolist()}
numpy.save("proba.npy", [
    csopt.xgboost_objective(M).proba(xgboost.Booster(model_file="x.ubj"), X),
    csopt.lightgbm_objective(M).proba(lightgbm.Booster(model_file="l.txt"), X),
])"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "proba.npy"), expected)


def test_one_objective_serves_clones_and_threads():
    objective = csopt.xgboost_objective(FIVE, 16, ramp=6)
    model = xgb.XGBClassifier(objective=objective, n_estimators=10, eval_metric=objective.metric())
    sets = [sample(2, seed=seed) for seed in range(4)]
    expected = [clone(model).fit(X, y).predict_proba(X) for X, y in sets]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda each: copy.copy(model).fit(*each).predict_proba(each[0]), sets)
        np.testing.assert_array_equal(list(found), expected)


@pytest.mark.parametrize("params", [{}, {"num_class": 2}, {"objective": "binary:logistic"}])
def test_xgboost_gives_log_odds_whatever_the_link(params):
    X, y = sample(2, 2000)
    objective = csopt.xgboost_objective(FIVE)
    model = xgb.train({"max_depth": 2, **params}, xgb.DMatrix(X, y), 30, obj=objective)
    truth = 1 / (1 + np.exp(1.5 * (X[:, 0] - X[:, 1])))
    assert np.abs(objective.proba(model, X)[:, 1] - truth).mean() < 0.08


def test_costs_by_label_give_decisions_by_label_with_frames():
    X, y = sample(2)
    X = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(["a", "b"] * 200))
    names = np.array(["good", "bad"])
    objective = csopt.lightgbm_objective({"good": {"bad": 1}, "bad": {"good": 5}})
    by_name = objective.decide(train("LGBMClassifier", objective, X, names[y]), X)
    numbered = csopt.lightgbm_objective(FIVE)
    by_number = numbered.decide(train("LGBMClassifier", numbered, X, y), X)
    assert by_name.tolist() == names[by_number].tolist()


@each_factory
def test_margins_lead_to_the_cheapest_decision(make):
    assert make(M).decide(np.log([[0.6, 0.3, 0.1]])).tolist() == [1]
    misses = np.array([[[0, 1], [5, 0]], [[0, 1], [50, 0]]])
    assert make(FIVE).decide(np.log([1 / 9, 1 / 9]), costs=misses).tolist() == [0, 1]
    review = make({0: {1: 9, "review": 1}, 1: {0: 9, "review": 1}})
    assert review.decide([-5, 0, 5]).tolist() == [0, "review", 1]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda make: make(5), "two classes or more"),
        (lambda make: make(None), "two classes or more"),
        (lambda make: make([[0, 1], [5]]), "rows of"),
        (lambda make: make([[0, 1], ["amount", 0]]), "amount"),
        (lambda make: make(np.full((3, 2, 2), np.nan)), "missing or infinite"),
        (lambda make: make(FIVE, 1), "greater than 1"),
        (lambda make: make(FIVE, 2, ramp=-1), "ramp"),
        (lambda make: make(FIVE, loss="bregmann"), "Did you mean 'bregman'"),
        (lambda make: make(FIVE, loss=len), "instance of"),
        (lambda make: make(FIVE, 2, loss="cross_entropy"), "not both"),
        (lambda make: make(FIVE)([1, 2], [0.0, 0.0]), "must be 0 to 1"),
        (lambda make: make(FIVE)([-1, 1], [0.0, 0.0]), "must be 0 to 1"),
        (lambda make: make(FIVE)([0, 1], [0.0, 0.0], [1, -1]), "finite weight"),
        (lambda make: make(M)([0, 1], [0.0, 0.0]), "num_class"),
        (lambda make: make(by_row(FIVE, 3))([0, 1], [0.0, 0.0]), "for 3 rows, not 2"),
        (lambda make: make(by_row(FIVE, 2)).decide([-1, 2]), "costs="),
        (lambda make: make(by_row(FIVE, 2)).metric()([0, 1], [0.0, 0.0]), "no costs for"),
        (lambda make: make(FIVE).metric(by_row(FIVE, 2), by_row(FIVE, 2)), "by length"),
        (lambda make: make(FIVE).proba([np.nan]), "finite"),
        (lambda make: make(FIVE).proba(xgb.XGBClassifier()), "rows to score"),
    ],
)
@each_factory
def test_misuse_is_named(make, misuse, message):
    with pytest.raises(csopt.CsoptError, match=message):
        misuse(make)


def test_xgboost_cv_without_row_numbers_says_how_to_add_them():
    X, y = sample(2)
    with pytest.raises(csopt.CsoptError, match="row_numbers"):
        xgb.cv({}, xgb.DMatrix(X, y), 1, obj=csopt.xgboost_objective(by_row(FIVE, 400)))


def test_the_metric_refuses_a_second_set_of_the_same_length():
    metric = csopt.xgboost_objective(FIVE).metric(by_row(FIVE, 2))
    metric([0, 1], [0.0, 0.0])
    with pytest.raises(csopt.CsoptError, match="Two evaluation sets"):
        metric([1, 0], [0.0, 0.0])


@each_factory
def test_likely_slips_draw_a_warning(make):
    with pytest.warns(csopt.CsoptWarning, match="every row will be flagged"):
        make([[0, 0], [5, 0]])
    with pytest.warns(csopt.CsoptWarning, match="look like probabilities"):
        make(FIVE).decide(np.linspace(0.01, 0.9, 50))
    with pytest.warns(csopt.CsoptWarning, match="look like probabilities"):
        make(M).decide([[0.6, 0.3, 0.1]])


@pytest.mark.parametrize("api", ["xgb.train", "lgb.train"])
@pytest.mark.filterwarnings("error")
def test_the_objectives_own_early_stopping_waits_for_r(api):
    (X, y), valid = sample(2), sample(2, 200, seed=1)
    objective = objective_for(api, FIVE, R=8, ramp=60)
    stop = {"callbacks": [objective.early_stopping(3)], "num_boost_round": 200}
    if api == "xgb.train":
        watch = {"evals": [(xgb.DMatrix(*valid), "valid")], "custom_metric": objective.metric()}
        model = xgb.train(objective.params(y), xgb.DMatrix(X, y), obj=objective, **watch, **stop)
    else:
        watch = {"valid_sets": [lgb.Dataset(*valid)], "feval": objective.metric()}
        model = lgb.train(objective.params() | QUIET, lgb.Dataset(X, y), **watch, **stop)
    assert 60 <= model.best_iteration < 120
