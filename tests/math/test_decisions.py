import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csopt import CsoptError
from csopt._base.math.costs import best_constant, cheapest, expected_costs, paid, regrets
from csopt._base.math.labels import class_numbers, find_label

M = [[0, 1, 2], [6, 0, 1], [3, 2, 0]]
LOANS = ("bad", "good")


def test_the_cheapest_decision_is_not_the_likeliest_class():
    proba, costs = np.array([[0.6, 0.3, 0.1]]), np.array(M, dtype=float)
    np.testing.assert_allclose(expected_costs(proba, costs), [[2.1, 0.8, 1.5]])
    assert cheapest(proba, costs).tolist() == [1]


def test_each_row_is_decided_by_its_own_costs():
    costs = np.array([[[0.0, 1], [5, 0]], [[0, 1], [50, 0]]])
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


def test_labels_match_across_case_spaces_and_number_forms():
    assert find_label(" Bad ", LOANS) == 0
    assert find_label("1.0", (0, 1)) == 1
    assert find_label("A", ("a", "A")) == 1
    assert find_label("worse", LOANS) is None
    with pytest.raises(CsoptError, match="'worse'"):
        class_numbers(["bad", "worse"], LOANS)
