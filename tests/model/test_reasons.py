"""Contributions add up to the log-odds, and reasons point toward the decision taken."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import csopt

BACKENDS = ["linear", "svm", "xgboost", "forest", "network", "blend"]


@cache
def applicants(n_classes=2, n_rows=500):
    """Debt and a rented home raise the risk, income lowers it, and the rest say nothing."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "debt": random.normal(10, 2, n_rows).round(1),
            "income": random.integers(20, 80, n_rows),
            "home": random.choice(["own", "rent"], n_rows, p=[0.8, 0.2]),
            "noise": np.where(random.random(n_rows) < 0.2, np.nan, random.random(n_rows)),
            "same": 1.0,
        }
    )
    risk = X.debt - X.income / 15 + 2 * (X.home == "rent") + random.normal(0, 0.7, n_rows)
    labels = ["good", "late", "bad"] if n_classes == 3 else ["good", "bad"]
    edges = np.quantile(risk, [0.4, 0.7] if n_classes == 3 else [0.7])
    return X, np.array(labels)[np.searchsorted(edges, risk)]


def trained(backend, X, y):
    if backend == "blend":
        return csopt.CostSearchCV(n_trials=4, cv=2).fit(X, y).model_
    return csopt.CostSensitiveClassifier(backend=backend, loss="auto", cv=2).fit(X, y).model_


@cache
def model_of(backend, n_classes=2):
    return trained(backend, *applicants(n_classes))


def assert_adds_up(model, X, label=None):
    table, proba = model.explain(X, label=label), model.predict_proba(X)
    own = model.classes.index(table.attrs["label"])
    log_odds = np.log(proba[:, own] / np.delete(proba, own, axis=1).sum(axis=1))
    np.testing.assert_allclose(table.sum(axis=1) + table.attrs["base"], log_odds, atol=2e-5)
    return table


@pytest.mark.parametrize("backend", BACKENDS)
def test_contributions_add_up_and_find_the_columns_that_matter(backend):
    X, model = applicants()[0], model_of(backend)
    table = assert_adds_up(model, X)
    assert table.attrs["label"] == "bad"
    assert list(table) == list(X)
    assert table.debt.corr(X.debt) > 0.85
    assert table.income.corr(X.income) < -0.8
    assert table.home[X.home == "rent"].mean() > 2 * abs(table.home[X.home == "own"].mean())
    assert table.noise.abs().mean() < 0.2 * table.debt.abs().mean()
    assert not table.same.any()
    np.testing.assert_allclose(model.explain(X, label="good"), -table, atol=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_of_several_classes_is_explained(backend):
    X, model = applicants(3)[0], model_of(backend, 3)
    tables = {label: assert_adds_up(model, X, label) for label in model.classes}
    assert tables["bad"].debt.corr(X.debt) > 0.8 > -0.8 > tables["good"].debt.corr(X.debt)
    decided = model.decide(X, reasons=1)
    for row in decided[decided.reason_1 != ""].head(50).itertuples():
        assert row.reason_1 == tables[row.decision].loc[row.Index].idxmax()


@pytest.mark.parametrize("backend", BACKENDS)
def test_wild_rows_add_up_too(backend):
    rows = pd.DataFrame(
        {"debt": [1e9, -1e9, None], "income": [0, None, 1e20], "home": ["own", "tent", None]}
    )
    assert_adds_up(model_of(backend), rows.assign(noise=0.5, same=7))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_row_gets_the_same_reasons_alone_and_after_saving(backend, tmp_path):
    X, model = applicants()[0].head(6), model_of(backend)
    wanted = model.decide(X, reasons=3).filter(like="reason")
    loaded = csopt.load(model.save(tmp_path))
    alone = pd.concat(loaded.decide(X[at : at + 1], reasons=3) for at in range(len(X)))
    assert alone.filter(like="reason").equals(wanted)
    assert model.explain(X[:0]).attrs == model.explain(X).attrs
    assert list(model.decide(X[:0], reasons=3)) == list(alone)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("backend", BACKENDS[:-1])
def test_wide_sparse_rows(backend, n_classes):
    X = sparse.random(300, 3_000, 0.002, "lil", rng=0)
    y = np.arange(300) % n_classes
    X[y == 1, 2_500] = 4
    model = trained(backend, X.tocsr(), y)
    assert_adds_up(model, X, label=1)
    decided = model.decide(X, reasons=1).query("decision == 1")
    assert decided.reason_1_text.str.startswith("2501 = 4: +").mean() > 0.8


def test_a_linear_model_contributes_its_weight_times_the_distance_from_the_mean():
    X, y = applicants()
    X = X[["debt", "income"]]
    fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, y)
    proba = fitted.predict_proba(X)
    slopes = np.linalg.lstsq(X.assign(one=1), np.log(proba[:, 0] / proba[:, 1]))[0]
    np.testing.assert_allclose(fitted.model_.explain(X), (X - X.mean()) * slopes[:2], atol=1e-4)


def test_reasons_are_the_largest_pushes_toward_the_decision():
    X, model = applicants()[0], model_of("xgboost")
    table, decided = model.explain(X), model.decide(X, reasons=6)
    for at, row in decided.head(60).iterrows():
        pushes = table.loc[at] * (1 if row.decision == "bad" else -1)
        pushes = pushes[pushes > 0].sort_values(ascending=False)
        names = [row[f"reason_{rank}"] for rank in range(1, 7)]
        assert names == [*pushes.index] + [""] * (6 - len(pushes))


def test_a_text_has_the_value_as_it_was_given_and_the_effect():
    model = model_of("linear")
    row = pd.DataFrame({"same": 1, "noise": 0.5, "home": ["RENT"], "income": None, "debt": 16.25})
    effects, texts = model.explain(row).iloc[0], model.decide(row, reasons=2).iloc[0]
    assert texts.reason_1_text == f"debt = 16.25: +{effects.debt:.2f} toward bad"
    assert texts.reason_2_text == f"home = RENT: +{effects.home:.2f} toward bad"


def test_a_review_is_explained_against_what_the_average_row_gets():
    X, model = applicants()[0], model_of("linear")
    costs = {
        "good": {"approve": 0, "review": 0.9, "refuse": 5},
        "bad": {"approve": 2, "review": 1.2, "refuse": 0},
    }
    decided, table = model.decide(X, costs, reasons=1), model.explain(X)
    assert set(decided.decision) == {"approve", "review", "refuse"}
    wanted = table.idxmax(axis=1).where(decided.decision != "approve", table.idxmin(axis=1))
    assert (decided.reason_1 == wanted).all()


@pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")
def test_no_column_is_a_reason_where_the_costs_alone_decide():
    decided = model_of("linear").decide(applicants()[0], [[0, 1], [0, 1]], reasons=1)
    assert set(decided.reason_1) == {"(costs and limits)"}
    assert decided.reason_1_text.str.contains("no column speaks for it").all()


def test_explaining_leaves_a_forest_fit_to_pickle():
    X, model = applicants()[0], model_of("forest")
    table = model.explain(X)
    assert pickle.loads(pickle.dumps(model)).explain(X).equals(table)


def test_refusals():
    X, y = applicants()
    with pytest.raises(csopt.CsoptError, match="Name the class to explain"):
        model_of("linear", 3).explain(X)
    with pytest.raises(csopt.CsoptError, match="no class 'bda'"):
        model_of("linear").explain(X, label="bda")
    for count in (-1, 1.5, True, "2", 101):
        with pytest.raises(csopt.CsoptError, match="number of reasons"):
            model_of("linear").decide(X, reasons=count)
    wrapped = csopt.CostSearchCV(estimator=LogisticRegression(), cv=2).fit(X[["debt"]], y)
    with pytest.raises(csopt.CsoptError, match="no reasons, since a wrapped estimator"):
        wrapped.model_.explain(X)
