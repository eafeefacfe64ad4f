"""A monotone column holds in the final model, whatever the data say and whatever the rows hold."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import csopt

pytestmark = pytest.mark.slow

HELD = {"debt": 1, "income": -1, "insured": -1, "since": 1}


def loans(n_rows=600):
    """The risk waves with every held column, so a free model breaks each direction."""
    random = np.random.default_rng(0)
    days = random.integers(0, 900, n_rows)
    X = pd.DataFrame(
        {
            "debt": random.normal(0, 2, n_rows),
            "income": 1e7 + random.uniform(0, 10, n_rows),
            "insured": random.random(n_rows) < 0.3,
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "age": random.uniform(20, 70, n_rows),
            "shop": random.choice(list("abcdefghijkl"), n_rows),
        }
    )
    risk = X.debt + 2 * np.sin(2 * X.debt) + 0.2 * (X.income - 1e7 - 3) ** 2 / 3 + X.insured
    risk += 2 * (X.since.dt.day_of_week > 4) - days / 500 + X.debt * (X.age - 45) / 15
    X.loc[::9, ["debt", "income"]] = np.nan
    return X, np.where(risk + random.logistic(size=n_rows) > 1.5, "bad", "good")


SWEEPS = {
    "debt": [-1e35, -1e6, *np.linspace(-6, 6, 41), 1e6, 1e35],
    "income": [-1e9, 0, *(1e7 + np.linspace(-1, 11, 25)), 1e12],
    "insured": [-1, 0, 0.4, 0.6, 1, 2],
    "since": pd.to_datetime(["1950-01-01", *pd.date_range("2019-12-01", periods=40, freq="25D")]),
}


def steps(model, column, label="bad"):
    """The changes in each row's probability as the column rises."""
    rows, values = loans()[0].head(30), pd.Series(SWEEPS[column])
    swept = rows.iloc[np.tile(np.arange(len(rows)), len(values))]
    proba = model.predict_proba(swept.assign(**{column: values.repeat(len(rows)).to_numpy()}))
    return np.diff(proba[:, model.classes.index(label)].reshape(len(values), -1), axis=0)


def assert_holds(model, label="bad"):
    for column, direction in HELD.items():
        assert (direction * steps(model, column, label)).min() >= -1e-12, column


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_a_free_model_breaks_the_directions(backend):
    model = csopt.CostSensitiveClassifier(backend=backend).fit(*loans()).model_
    assert all((HELD[column] * steps(model, column)).min() < -1e-3 for column in list(HELD)[1:])


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.parametrize("backend", ["linear", "xgboost", "scorecard"])
def test_it_holds_under_the_bregman_loss_for_either_positive_class(backend, cv, positive):
    settings = {"backend": backend, "R": 6, "cv": cv, "pos_label": positive, "monotone": HELD}
    model = csopt.CostSensitiveClassifier({"fn": 3, "fp": 1}, **settings).fit(*loans()).model_
    assert_holds(model, positive)
    if positive == "bad":
        assert steps(model, "debt").sum(axis=0).mean() > 0.2


def test_it_holds_in_a_saved_blend_and_the_run_says_who_sat_out(tmp_path):
    X, y = loans()
    keys = ["dataset.target=y", "dataset.positive=bad", "costs.fn=3", "costs.fp=1", "tracking=off"]
    keys += ["search.n_trials=6", "search.folds=2", f"output={tmp_path}"]
    held = "dataset.monotone={DEBT:1,income:-1,insured:-1,since:1,age:0}"
    result = csopt.run([*keys, held], data=X.assign(y=y))
    assert result["monotone"] == {"columns": HELD, "sat_out": ["network", "forest"]}
    assert {part["backend"] for part in result["blend"]} == {"linear", "xgboost"}
    assert_holds(csopt.load(tmp_path))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "sat out: network, forest" in page
    assert "Held so that the risk never falls" in page
    curve = next(each for each in result["effects"] if each["column"] == "debt")
    assert (np.diff(np.array(curve["proba"])[:, 0]) >= 0).all()
    for other in [], ["dataset.monotone={debt:-1}"]:
        with pytest.raises(csopt.CsoptError, match="monotone"):
            csopt.run([*keys, *other], data=X.assign(y=y))


def test_it_holds_under_the_f_measure():
    search = csopt.ConeSearchCV(n_trials=4, n_candidates=2, cv=2, pos_label="bad", monotone=HELD)
    assert_holds(search.fit(*loans()).model_)


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_a_zero_of_a_sparse_matrix_has_its_place_in_the_order(backend, tmp_path):
    X = np.random.default_rng(0).choice([-1.0, 0, 0, 1, 2], (400, 3))
    y = (X[:, 0] == 0) | (X[:, 0] == 2)
    fitted = csopt.CostSensitiveClassifier(backend=backend, monotone={0: 1})
    model = csopt.load(fitted.fit(sparse.csr_matrix(X), y).model_.save(tmp_path))
    rows = sparse.csr_matrix([[value, 1, 0] for value in (-1, 0, 1, 2)])
    rises = np.diff(model.predict_proba(rows)[:, 1])
    assert rises.min() >= 0 < rises.sum()


def test_a_linear_model_is_the_best_that_keeps_the_signs():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, 1)) + 0.3 * random.normal(size=(2_000, 4))
    y = X @ [3, -2, 1, -1] + random.logistic(size=len(X)) > 0
    settings = {"backend": "linear", "loss": "cross_entropy"}
    held = csopt.CostSensitiveClassifier(**settings, monotone={0: 1, 1: 1}).fit(X, y)
    without = csopt.CostSensitiveClassifier(**settings).fit(X[:, [0, 2, 3]], y)
    wanted = without.predict_proba(X[:, [0, 2, 3]])
    np.testing.assert_allclose(held.predict_proba(X), wanted, atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"dept": 1}}, "monotone names 'dept'.* Did you mean 'debt'"),
        ({"monotone": {"shop": 1}}, "'shop', which is read as text"),
        ({"monotone": {"debt": 2}}, "'debt' has 2"),
        ({"monotone": {"debt": True}}, "'debt' has True"),
        ({"monotone": {"debt": 1, "Debt": -1}}, "two directions"),
        ({"monotone": ["debt"]}, "maps each column"),
        ({"monotone": HELD, "backend": "forest"}, "forest .* cannot keep a column monotone"),
        ({"monotone": HELD, "backend": ["linear", "svm"]}, "svm .* cannot keep"),
        ({"monotone": HELD, "estimator": LogisticRegression()}, "wrapped estimator"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.CostSearchCV(**settings).fit(*loans())


def test_several_classes_are_refused():
    with pytest.raises(csopt.CsoptError, match="needs two classes, but there are 3"):
        csopt.CostSearchCV(monotone=HELD).fit(loans()[0], np.arange(600) % 3)
