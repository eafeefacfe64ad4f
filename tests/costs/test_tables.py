"""Costs by label: how they are read, refused and doubted."""

import numpy as np
import pandas as pd
import pytest
from oracles import M, loans

import csopt

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

LOANS = ("bad", "good")
X = np.arange(4.0)[:, None]


def model(costs, labels=LOANS):
    positive = "bad" if labels == LOANS else None
    classifier = csopt.CostSensitiveClassifier(backend="linear", pos_label=positive)
    return classifier.fit(X, np.resize(labels, len(X)), costs=costs).model_


def words(costs, folder):
    rows, labels = loans(100)
    keys = [
        "backend=linear",
        "search.n_trials=1",
        "search.folds=2",
        "search.repeats=1",
        "tracking=off",
    ]
    keys += [f"costs.matrix={costs}", f"output={folder}"]
    return csopt.run(keys, data=rows.assign(status=labels))["costs"]["words"]


def test_costs_by_label_do_not_depend_on_the_order_of_the_labels(tmp_path):
    by_label = {"good": {"bad": 1}, "bad": {"good": 5}}
    costs = model(by_label).costs
    assert costs == model({"fn": 5, "fp": 1}).costs
    assert costs == model(pd.DataFrame([[0, 5], [1, 0]], LOANS, LOANS)).costs
    assert words(by_label, tmp_path) == [
        "calling a bad row good costs 5",
        "calling a good row bad costs 1",
    ]
    assert csopt.load(tmp_path).costs == costs


def test_decisions_may_outnumber_the_classes_and_earn(tmp_path):
    costs = {
        "good": {"approve": -2, "review": 0.5, "decline": 0},
        "bad": {"approve": 9, "review": 0.5, "decline": 0},
    }
    assert "deciding approve for a good row earns 2" in words(costs, tmp_path)
    assert csopt.load(tmp_path).decisions == ("approve", "review", "decline")


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (M, "3 rows of 3 prices"),
        ([[0, 1], [5]], "2 rows of 1 or 2 prices"),
        (5, "not a matrix"),
        ([[0, 1], [float("nan"), 0]], "finite number"),
        ({"bad": {"good": 5}, "fine": {"bad": 1}}, "'fine', which is not a class"),
        ({"bad": {"good": 5}}, "no row for the class 'good'"),
        ({"bad": {"god": 5}, "good": {"bad": 1}}, "check the spelling"),
        ([[0, "price"], [1, 0]], "neither a number nor a column"),
        (np.zeros((3, 2, 2)), r"need \(4, 2, decisions\)"),
        (np.full((4, 2, 2), np.inf), "row 0"),
    ],
)
def test_unusable_costs_are_refused_with_the_cause(costs, message):
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.mean_cost(LOANS * 2, LOANS * 2, costs, labels=LOANS)


@pytest.mark.parametrize(
    ("costs", "doubt"),
    [
        ([[3, 1], [5, 0]], "calling a bad row bad costs 3, but calling a bad row good costs 1"),
        ([[0, 5], [0, 0]], "'bad' is never dearer than another, so every row will be flagged"),
    ],
)
def test_likely_slips_are_warned_of(costs, doubt):
    with pytest.warns(csopt.CsoptWarning) as caught:
        model(costs)
    assert doubt in " ".join(str(warning.message) for warning in caught)


def test_ordinary_costs_raise_no_doubt():
    assert model(M, (1, 2, 3)).decisions == (1, 2, 3)
