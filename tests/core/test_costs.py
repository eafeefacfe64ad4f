import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csopt import CsoptError
from csopt._costs import Costs, parse_costs
from csopt._math import (
    best_constant,
    cheapest,
    class_numbers,
    expected_costs,
    find_label,
    paid,
    regrets,
)
from csopt._table import Target

M = [[0, 1, 2], [6, 0, 1], [3, 2, 0]]
LOANS = ("bad", "good")
TARGET = Target("y", LOANS, 0)


def test_the_cheapest_decision_is_not_the_likeliest_class():
    proba, costs = np.array([[0.6, 0.3, 0.1]]), np.array(M, dtype=float)
    np.testing.assert_allclose(expected_costs(proba, costs), [[2.1, 0.8, 1.5]])
    assert cheapest(proba, costs).tolist() == [1]


def test_each_row_is_decided_by_its_own_costs():
    table = parse_costs({"fn": "loss", "fp": 1}, Target("y", (0, 1), 1))
    costs = table.bind(2, {"loss": np.array([5.0, 50.0])}.get)
    decisions = cheapest(np.array([[0.9, 0.1], [0.9, 0.1]]), costs)
    assert decisions.tolist() == [0, 1]
    assert paid(np.array([1, 0]), decisions, costs).tolist() == [5, 1]


@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-3, 1e3]))
def test_currency_and_regret_change_no_decision(seed, rate):
    rng = np.random.default_rng(seed)
    proba, costs = rng.dirichlet(np.ones(3), 20), rng.normal(size=(20, 3, 4))
    assert (cheapest(proba, costs) == cheapest(proba, regrets(costs) * rate)).all()


def test_the_best_constant_follows_the_weights():
    labels, costs = np.array([0, 0, 1]), np.array([[0.0, 1], [1, 0]])
    assert best_constant(labels, costs) == 0
    assert best_constant(labels, costs, np.array([1.0, 1, 3])) == 1


def test_costs_by_label_do_not_depend_on_the_order_of_the_labels():
    by_label = {"good": {"bad": 1}, "bad": {"good": 5}}
    table = parse_costs(by_label, TARGET)
    assert table == parse_costs({"fn": 5, "fp": 1}, TARGET)
    assert table == parse_costs(pd.DataFrame([[0, 5], [1, 0]], LOANS, LOANS), TARGET)
    assert table.in_words() == ["calling a bad row good costs 5", "calling a good row bad costs 1"]
    assert Costs.from_json(table.to_json()) == table


def test_decisions_may_outnumber_the_classes_and_earn():
    table = parse_costs(
        {
            "good": {"approve": -2, "review": 0.5, "decline": 0},
            "bad": {"approve": 9, "review": 0.5, "decline": 0},
        },
        TARGET,
    )
    assert table.decisions == ("approve", "review", "decline")
    assert "deciding approve for a good row earns 2" in table.in_words()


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
    with pytest.raises(CsoptError, match=message):
        parse_costs(costs, TARGET).bind(4)


@pytest.mark.parametrize(
    ("costs", "doubt"),
    [
        ([[3, 1], [5, 0]], "calling a bad row bad costs 3, but calling a bad row good costs 1"),
        ([[0, 5], [0, 0]], "'bad' is never dearer than another, so every row will be flagged"),
    ],
)
def test_likely_slips_are_warned_of(costs, doubt):
    table = parse_costs(costs, TARGET)
    assert doubt in " ".join(table.doubts(table.bind()))


def test_ordinary_costs_raise_no_doubt():
    table = parse_costs(M, Target("y", (1, 2, 3), None))
    assert table.doubts(table.bind()) == []


def test_labels_match_across_case_spaces_and_number_forms():
    assert find_label(" Bad ", LOANS) == 0
    assert find_label("1.0", (0, 1)) == 1
    assert find_label("A", ("a", "A")) == 1
    assert find_label("worse", LOANS) is None
    with pytest.raises(CsoptError, match="'worse'"):
        class_numbers(["bad", "worse"], LOANS)
