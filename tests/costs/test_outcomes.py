"""Costs that are known only afterwards."""

import json

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._cli.main import main

KEYS = ["backend=linear", "search.n_trials=1", "search.folds=2", "tracking=off"]
KEYS += ["dataset.target=y", "dataset.positive=bad", "costs.fp=300"]


def loans(n_rows, seed=0):
    """A bad loan loses half its amount on average; a good one has nothing written off."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"debt": rng.normal(size=n_rows), "amount": rng.uniform(100, 5e3, n_rows)})
    bad = 1.5 * rows["debt"] + rng.logistic(size=n_rows) > 2
    lost = (rows["amount"] * rng.random(n_rows)).where(bad)
    return rows.assign(lost=lost, y=np.where(bad, "bad", "good"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcome")
    keys = [*KEYS, "costs.fn=lost", "dataset.outcome=[lost]", f"output={folder}"]
    return csopt.run(keys, data=loans(4_000))


def test_it_costs_what_the_true_expectation_does_and_does_not_read_the_label(run, tmp_path):
    rows = loans(4_000).drop(columns="lost")
    known = csopt.run([*KEYS, "costs.fn=amount / 2", f"output={tmp_path}"], data=rows)
    assert run["test"]["mean_cost"] == pytest.approx(known["test"]["mean_cost"], rel=0.1)
    assert run["best"]["cv_cost"] == pytest.approx(known["best"]["cv_cost"], rel=0.05)
    assert run["data"]["n_features"] == 2
    assert not run["doubts"]
    new = loans(1_000, seed=1)[["debt", "amount"]]
    assert (
        csopt.load(run["output"]).predict(new) == csopt.load(tmp_path).predict(new)
    ).mean() > 0.97


def test_decisions_are_judged_by_what_happened(run, tmp_path):
    rows, scores = loans(1_000, seed=1), tmp_path / "scores.json"
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    assert main(["evaluate", run["output"], str(file), "-o", str(scores)]) == 0
    made = csopt.load(run["output"]).predict(rows.drop(columns="lost"))
    bills = np.where(made == rows["y"], 0, rows["lost"].fillna(300))
    assert json.loads(scores.read_text())["test"]["mean_cost"] == pytest.approx(bills.mean())
    assert main(["predict", run["output"], str(file), "-o", str(tmp_path / "made.csv")]) == 0
    assert (pd.read_csv(tmp_path / "made.csv")["decision"] == made).all()


def test_new_costs_may_scale_the_amount_but_not_bend_it(run):
    model, rows = csopt.load(run["output"]), loans(200, seed=2)[["debt", "amount"]]
    doubled = model.decide(rows, {"fn": "lost + lost", "fp": 600})
    assert doubled["expected_cost"].tolist() == pytest.approx(
        2 * model.decide(rows)["expected_cost"]
    )
    with pytest.raises(csopt.CsoptError, match=r"has not learned what to expect of min"):
        model.decide(rows, {"fn": "min(lost, 100)"})


def test_a_capped_amount_is_expected_as_a_whole(tmp_path):
    keys = [*KEYS, "costs.fn=min(lost, 1000)", "dataset.outcome=lost", f"output={tmp_path}"]
    csopt.run(keys, data=loans(6_000))
    rows = pd.DataFrame({"debt": 0.0, "amount": np.linspace(2_000, 4_000, 50)})
    made = csopt.load(tmp_path).decide(rows, {"fp": 1e6})
    # The cap of the mean would be 1,000 for each of these.
    truth = (1_000 - 500_000 / rows["amount"]).mean()
    assert (made["expected_cost"] / made["p_bad"]).mean() == pytest.approx(truth, rel=0.08)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["costs.fn=5", "dataset.outcome=lost"], "which no cost uses"),
        (["costs.fn=lost", "dataset.outcome=loss"], "no such column"),
        (
            ["costs.fn=lost", "dataset.outcome=lost", "dataset.keep=lost"],
            "cannot be in dataset.keep",
        ),
        (["costs.fn=9", "costs.tn=lost", "dataset.outcome=lost"], "data row 1 is empty"),
    ],
)
def test_refusals(tmp_path, keys, message):
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.run([*KEYS, *keys, f"output={tmp_path}"], data=loans(200))


def test_an_estimator_learns_and_is_scored_by_the_outcome():
    rows, new = loans(2_000), loans(500, seed=1)
    options = {"backend": "linear", "pos_label": "bad", "outcome": ["lost"]}
    fitted = csopt.CostSensitiveClassifier({"fn": "lost", "fp": 300}, **options)
    made = fitted.fit(rows.drop(columns="y"), rows["y"]).predict(new[["debt", "amount"]])
    assert fitted.explain(new).columns.tolist() == ["debt", "amount"]
    bills = np.where(made == new["y"], 0, new["lost"].fillna(300))
    assert -fitted.score(new, new["y"]) == pytest.approx(bills.mean())
    assert -csopt.cost_scorer()(fitted, new, new["y"]) == pytest.approx(bills.mean())
    with pytest.raises(csopt.CsoptError, match="outcome names 'loss'"):
        fitted.set_params(outcome=["loss"]).fit(rows, rows["y"])
