"""Cost cells that are arithmetic over columns."""

import json

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._cli.main import main

ROWS = pd.DataFrame(
    {
        "loan amount": [100.0, 2000.0, 30.0],
        "rate": [0.1, 0.0, 0.25],
        "term": ["36 months", "60 Months", "it's"],
        "fee.net": [4.0, np.nan, 9.0],
        "a-b": [7.0, 8.0, 9.0],
        "a": [1.0, 2.0, 3.0],
        "b": [3.0, 2.0, 1.0],
    }
)
QUICK = ["backend=linear", "search.n_trials=1", "search.folds=2", "tracking=off"]


@pytest.fixture(scope="module")
def model():
    X = pd.DataFrame({"a": [1.0, 2, 3, 7, 8, 9]})
    return csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 0, 0, 1, 1, 1]).model_


def values_of(model, formula):
    """With one price for every cell, it is each row's expected cost."""
    with pytest.warns(csopt.CsoptWarning, match="never dearer"):
        return model.decide(ROWS, [[formula] * 2] * 2)["expected_cost"].tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("0.45 * `loan amount`", [45, 900, 13.5]),
        ("=LOAN_AMOUNT × (1 − rate)", [90, 2000, 22.5]),
        ("min(`loan amount`, 500, 200 * a) + max(a, b)", [103, 402, 33]),
        ("abs(a - b) + log(exp(a))", [3, 2, 5]),
        ("-a^2 + 2**b", [7, 0, -7]),
        ("10 if a > b else 1", [1, 1, 10]),
        ("IF(a = b, 5, where(1 <= a < 2 or not rate, 6, 7))", [6, 5, 7]),
        ("a / rate if rate <> 0 else 0", [10, 0, 12]),
        ("fee.net if a != 2 else 1", [4, 1, 9]),
        ("(term == '60 months') + 2 * (term == 'it''s') + 4 * (term != \"it's\")", [4, 5, 2]),
        ("a-b", [7, 8, 9]),
        ("a - b", [-2, 0, 2]),
        ("3 / 4", [0.75] * 3),
    ],
)
def test_values(model, formula, expected):
    assert values_of(model, formula) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2 * amount", "names 'amount', which is not a column"),
        ("a / rate", "not finite in 1 row: in 'a' data row 2 has '2.0'; in 'rate' data row 2"),
        ("min(fee.net, 5)", "in 'fee.net' data row 2 is empty"),
        ("1 if fee.net > 5 else 2", "not finite in 1 row"),
        ("1 / 0", "not finite"),
        ("9 ** 9 ** 9 * a", "not finite"),
        ("1" + "0" * 400 + " * a", "cannot hold"),
        ("2 * loan amount", "backticks"),
        ("45% * a", "cannot be read"),
        ("a + 1 # or 2", "has a #"),
        ("abs(a, b)", "gives abs 2 values"),
        ("sqrt(a)", r"cannot hold 'sqrt\(a\)'"),
        ("a + 'x'", "only == and != take"),
        ("__import__('os').getcwd()", "cannot hold"),
        ("(lambda: a)()", "cannot hold"),
        ("[a][0] + 1", "cannot hold"),
        ("a + " * 300 + "a", "longer than 1,000"),
        ("-" * 50 + "a", "nests more than 30"),
        ("(" * 400 + "a" + ")" * 400, "cannot be read"),
    ],
)
def test_faults_are_named(model, formula, message):
    with pytest.raises(csopt.CsoptError, match=message):
        model.decide(ROWS, {"fn": formula})


def loans(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"debt": rng.normal(size=n_rows).round(3)})
    rows["Loan Amount"] = rng.integers(100, 5_000, n_rows)
    return rows.assign(y=np.where(2 * rows["debt"] + rng.logistic(size=n_rows) > 1, "bad", "good"))


@pytest.mark.slow
def test_a_run_equals_one_on_columns_worked_out_by_hand(tmp_path):
    rows = loans()
    keys = [*QUICK, "dataset.target=y", "dataset.positive=bad"]
    formulas = ["costs.fn=0.45 * `loan amount`", "costs.fp=min(loan_amount, 2000) / 10"]
    result = csopt.run([*keys, *formulas, f"output={tmp_path / 'a'}"], data=rows)
    by_hand = rows.assign(fn=0.45 * rows["Loan Amount"], fp=rows["Loan Amount"].clip(0, 2000) / 10)
    other = csopt.run(
        [*keys, "costs.fn=fn", "costs.fp=fp", f"output={tmp_path / 'b'}"], data=by_hand
    )
    assert result["test"] == other["test"]
    assert result["data"]["n_features"] == 2
    said = " ".join(result["costs"]["words"])
    assert "costs 0.45 times Loan Amount" in said
    assert "(the lesser of Loan Amount and 2,000) divided by 10" in said
    pd.testing.assert_frame_equal(
        csopt.load(tmp_path / "a").decide(rows), csopt.load(tmp_path / "b").decide(by_hand)
    )
    rows = loans(seed=1)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    scores = tmp_path / "scores.json"
    assert main(["evaluate", str(tmp_path / "a"), str(file), "-o", str(scores)]) == 0
    made = csopt.load(tmp_path / "a").predict(rows)
    missed, refused = 0.45 * rows["Loan Amount"], rows["Loan Amount"].clip(0, 2000) / 10
    bills = np.where(made == rows["y"], 0, np.where(made == "good", missed, refused))
    assert json.loads(scores.read_text())["test"]["mean_cost"] == pytest.approx(bills.mean())


def test_a_cost_table_and_an_estimator_take_formulas(tmp_path):
    rows = loans()
    (table := tmp_path / "prices.csv").write_text(
        'class,bad,good\nbad,0,0.45 * `Loan Amount`\ngood,"max(`Loan Amount` / 10, 50)",0\n'
    )
    csopt.run([*QUICK, f"costs.path={table}", f"output={tmp_path / 'run'}"], data=rows)
    costs = {
        "bad": {"good": "0.45 * `Loan Amount`"},
        "good": {"bad": "max(`Loan Amount` / 10, 50)"},
    }
    X = rows.drop(columns="y")
    fitted = csopt.CostSensitiveClassifier(costs, backend="linear").fit(X, rows["y"])
    assert fitted.model_.costs == csopt.load(tmp_path / "run").costs
    bad = fitted.predict_proba(X)[:, 0]
    refuses = bad * 0.45 * X["Loan Amount"] > (1 - bad) * np.maximum(X["Loan Amount"] / 10, 50)
    assert ((fitted.predict(X) == "bad") == refuses).all()


def test_a_formula_may_not_read_the_label(tmp_path):
    with pytest.raises(csopt.CsoptError, match="names 'y', which is not a column that it can use"):
        csopt.run([*QUICK, "costs.fn=1 + (y == 'bad')", f"output={tmp_path}"], data=loans())
