"""`tune_xgboost`, as someone with their own XGBoost code uses it."""

import pickle

import mlflow
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import csopt
from csopt._base.math.smoothing import smoothed_cost
from csopt._boosters.search.judging import Choices, Judge, duel
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits

pytestmark = pytest.mark.slow

FIVE = np.array([[0.0, 1], [5, 0]])
THREE = np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])
PARAMS = {"max_depth": 2, "eta": 0.4, "subsample": 0.7, "seed": 3, "nthread": 1}


def sample(n_classes=2, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).round(1)
    return X, (1.5 * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


def framed(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    return frame.assign(d=pd.cut(frame["d"], 3, labels=["low", "mid", "high"]), amount=X[:, 2] + 6)


def tune(X, y, costs=FIVE, params=PARAMS, **more):
    settings = {"n_trials": 6, "cv": 2, "tracking": False, "num_boost_round": 30} | more
    return csopt.tune_xgboost(params, X, y, costs, **settings)


def margins(booster, data):
    return booster.predict(data, output_margin=True)


def again(tuned, data, **more):
    more = {"obj": tuned.objective, "callbacks": tuned.callbacks} | more
    return xgb.train(tuned.params, data, tuned.num_boost_round, **more)


@pytest.fixture(params=["bregman", "built-in"])
def winner(request, monkeypatch):
    """Either loss wins, whatever the rows say."""
    outcome = request.param == "bregman", "It was made to win."
    monkeypatch.setattr("csopt._boosters.search.watcher.duel", lambda *given: outcome)
    return request.param


@pytest.mark.parametrize(
    ("form", "costs", "per_row"),
    [(np.asarray, FIVE, False), (framed, FIVE, True), (sparse.csr_matrix, THREE, False),
     (framed, THREE, True)],
)  # fmt: skip
@pytest.mark.filterwarnings("error")
def test_the_result_repeats_its_booster_in_the_users_own_training(winner, form, costs, per_row):
    X, y = sample(len(costs))
    X, rng = form(X), np.random.default_rng(1)
    costs = costs * rng.uniform(0.5, 2, (len(y), 1, 1)) if per_row else costs
    weights = rng.uniform(0.2, 2, len(y))
    tuned = tune(X, y, costs, sample_weight=weights, n_trials=9)
    assert tuned.winner == winner
    assert tuned.params.items() >= PARAMS.items()
    data = xgb.DMatrix(X, y, weight=weights, enable_categorical=True)
    for result in (tuned, tuned, pickle.loads(pickle.dumps(tuned))):
        np.testing.assert_array_equal(
            margins(again(result, data), data), margins(tuned.booster, data)
        )


@pytest.mark.parametrize(
    ("costs", "more"), [(FIVE, {}), (THREE, {}), (FIVE, {"objective": "multi:softmax"})]
)
def test_the_first_trial_is_the_users_own_training(costs, more):
    X, y = sample(len(costs))
    y[::2] = 0
    rows, params = np.arange(len(y)), PARAMS | more
    tuned = tune(X, y, costs, params, n_trials=1, cv=[(rows[:250], rows[250:])])
    assert "built-in loss won unopposed" in tuned.verdict
    data = xgb.DMatrix(X, y)
    built_in = again(tuned, data, obj=None, callbacks=None)
    np.testing.assert_allclose(margins(built_in, data), margins(tuned.booster, data), atol=1e-4)
    own = again(tuned, data.slice(rows[:250]), obj=None, callbacks=None)
    cost = smoothed_cost(tuned.objective.proba(own, X[250:]), y[250:], costs, None)
    assert tuned.study.best_value == pytest.approx(cost)


@pytest.mark.parametrize("name", ["eta", "learning_rate"])
def test_the_schedule_sets_every_rounds_rate(name):
    X, y = sample()
    tuned = tune(X, y, params={name: 0.4, "nthread": 1}, n_trials=1)
    tuned.callbacks[0].rates = [0.1, 0.1, 1e-9]
    data = xgb.DMatrix(X, y)
    scheduled = xgb.train(tuned.params, data, 5, callbacks=tuned.callbacks)
    constant = xgb.train(tuned.params | {name: 0.1}, data, 2)
    np.testing.assert_allclose(margins(scheduled, data), margins(constant, data), atol=1e-6)


def test_r_its_rise_and_the_schedule_are_searched_and_so_is_the_built_in_loss():
    trials = tune(*sample(), n_trials=13).study.trials_dataframe()
    assert (trials["params_loss"] == "built-in").sum() == 4
    for name in ("bregman.R - 1", "bregman.warmup", "bregman.ramp", "xgboost.learning_rate"):
        assert trials[f"params_{name}"].nunique() > 5
    assert trials["params_xgboost.schedule"].nunique() > 1


def test_constraints_hold(winner):
    X, y = sample()
    frame = framed(X)
    tuned = tune(frame, y, params=PARAMS | {"monotone_constraints": {"c": 1, "a": -1}})
    for name, sign in (("c", 1), ("a", -1)):
        steps = [frame.assign(**{name: value}) for value in np.linspace(-3, 3, 13)]
        proba = [tuned.objective.proba(tuned.booster, rows)[:, 1] for rows in steps]
        assert (sign * np.diff(proba, axis=0) >= 0).all()


def test_every_form_of_costs_gives_the_same_decisions_by_label(tmp_path):
    X, y = sample()
    frame, labels = framed(X).assign(amount=5.0), np.array(["no", "yes"])[y]
    by_label = {"no": {"no": 0, "yes": 1}, "yes": {"no": 5, "yes": 0}}
    pd.DataFrame(by_label).T.to_csv(tmp_path / "costs.csv")
    wanted = np.array(["no", "yes"])[tune(frame, y, n_trials=2).decide(frame)]
    for costs in (by_label, {"fn": 5, "fp": 1}, {"fn": "amount"}, tmp_path / "costs.csv"):
        assert (tune(frame, labels, costs, n_trials=2).decide(frame) == wanted).all()


def test_a_cost_column_is_read_from_the_rows_to_decide():
    X, y = sample()
    tuned = tune(framed(X), y, {"fn": "amount", "fp": 1}, n_trials=2)
    assert tuned.decide(framed(X[:9]).assign(amount=1e9)).all()
    assert not tuned.decide(framed(X[:9]).assign(amount=1e-9)).any()


def test_the_users_folds_and_groups_are_kept(monkeypatch):
    X, y = sample()
    groups, seen, cut = np.arange(len(y)) // 20, [], xgb.DMatrix.slice
    monkeypatch.setattr(xgb.DMatrix, "slice", lambda *given: seen.append(given[1]) or cut(*given))
    for cv, more in ((TimeSeriesSplit(3), {}), (GroupKFold(3), {"groups": groups})):
        seen.clear()
        tune(X, y, n_trials=2, cv=cv, **more)
        assert [*map(list, seen)] == [
            list(rows) for pair in cv.split(X, y, **more) for rows in pair
        ]


def test_a_timeout_that_is_spent_still_gives_a_booster_and_says_so():
    with pytest.warns(csopt.CsoptWarning, match="Raise timeout"):
        tuned = tune(*sample(), n_trials=None, timeout=1e-6)
    assert tuned.booster.num_boosted_rounds() == 1


def duel_of(seed, skill):
    """Forty noisy copies of one forecast against a single one, which `skill` makes worse."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(-1, 1.5, 600)
    data = Dataset(truth, (rng.logistic(size=600) < truth).astype(int), FIVE)
    splits = make_splits(data, 2, 2, seed)
    judge = Judge(data, splits, seed)
    many, one = Choices(judge), Choices(judge)
    for choices, noise in [(many, 1.0)] * 40 + [(one, 1.0 + skill)]:
        proba = 1 / (1 + np.exp(-truth - rng.normal(0, noise, 600)))[splits.validated]
        choices.offer(*judge.rate(np.column_stack([1 - proba, proba])))
    return one.cost() - many.cost(), *duel(judge, many, one, 8)


def test_the_luckiest_of_many_trials_is_not_called_better():
    duels = [duel_of(seed, 0) for seed in range(30)]
    savings = [saving for saving, _, _ in duels]
    assert abs(np.mean(savings)) < 2.5 * np.std(savings) / np.sqrt(len(savings))
    assert sum(won and "more than noise" in words for _, won, words in duels) <= 3
    clear = duel_of(0, 4)[2]
    assert "Bregman loss at R = 8 won" in clear
    assert "is more than noise" in clear


def test_the_verdict_names_the_winner():
    tuned = tune(*sample())
    assert tuned.verdict.lower().startswith(f"the {tuned.winner} loss")
    assert "may be noise" in tuned.verdict


def test_trials_verdict_and_booster_are_logged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = sample()
    uri = f"sqlite:///{tmp_path / 'runs.db'}"
    tuned = tune(X, y, n_trials=3, tracking={"uri": uri, "experiment": "mine"})
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("mine").experiment_id])
    (parent,) = [run for run in runs if run.data.tags["csopt.kind"] == "search"]
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert {run.data.params.get("R") for run in runs} == {None, "2.0", "8.0"}
    assert parent.data.params["backend.max_depth"] == "2"
    assert tuned.verdict[:30] in parent.data.tags["mlflow.note.content"]
    saved = client.download_artifacts(parent.info.run_id, "booster.ubj", str(tmp_path))
    data = xgb.DMatrix(X)
    assert (margins(xgb.Booster(model_file=saved), data) == margins(tuned.booster, data)).all()


def test_class_weights_give_way_to_the_costs_with_a_warning():
    with pytest.warns(csopt.CsoptWarning, match="scale_pos_weight"):
        tuned = tune(*sample(), params=PARAMS | {"scale_pos_weight": 5}, n_trials=1)
    assert "scale_pos_weight" not in tuned.params


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"params": xgb.XGBClassifier()}, "get_xgb_params"),
        ({"params": {"objective": "reg:squarederror"}}, r"params\['objective'\]"),
        ({"params": {"n_estimators": 9}}, "num_boost_round"),
        ({"params": {"num_class": 3}}, "y has 2 classes"),
        ({"params": {"eta": 0}}, r"params\['eta'\]"),
        ({"params": {"max_depth": -2}}, "refuses params.*max_depth"),
        ({"params": {"nthread": "many"}}, "refuses params"),
        ({"X": pd.DataFrame({"text": ["a", "b"] * 200})}, "astype"),
        ({"X": xgb.DMatrix(sample()[0])}, "frame or array"),
        ({"y": [0, 1]}, "y has 2"),
        ({"costs": None}, "costs is None"),
        ({"costs": THREE}, "need 2 rows"),
        ({"costs": np.ones((3, 2, 2))}, "400 rows"),
        ({"n_trials": 0}, "^n_trials"),
        ({"timeout": -1}, "^timeout"),
        ({"cv": 1}, "^cv"),
        ({"num_boost_round": 0}, "^num_boost_round"),
        ({"sample_weight": [1]}, "^sample_weight"),
        ({"tracking": "yes"}, "^tracking"),
    ],
)
def test_misuse_is_named(changes, message):
    X, y = sample()
    with pytest.raises(csopt.CsoptError, match=message):
        tune(**{"X": X, "y": y} | changes)


def test_a_decision_does_not_depend_on_the_categories_of_other_rows():
    jobs = pd.DataFrame({"job": np.resize(["clerk", "cook", "vet"], 150)})
    tuned = tune(jobs.astype("category"), (jobs["job"] == "vet") * 1, n_trials=1)
    assert tuned.decide(jobs[2:3].astype("category")).tolist() == [1]
    assert tuned.decide(jobs[1:3]).tolist() == [0, 1]
