import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_curve

from csopt._base.math.costs import confusion
from csopt._decide.constraints import Constraints
from csopt._evidence.report.curves import FACTORS, HeldOut

MISS_FIVE = np.array([[0.0, 1], [5, 0]])


def rows_of(proba, labels, costs, decisions, weights):
    return HeldOut(proba, labels, costs, decisions, weights, Constraints(), None, costs)


def held_out(costs=MISS_FIVE, n_rows=4000):
    """Rows whose probabilities are the true ones."""
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.ones(costs.shape[-2]), n_rows)
    labels = (rng.random((n_rows, 1)) > proba.cumsum(axis=1)).sum(axis=1)
    decisions = (proba[:, :, None] * costs).sum(axis=1).argmin(axis=1)
    return rows_of(proba, labels, costs, decisions, rng.integers(1, 4, n_rows).astype(float))


def test_cost_by_threshold_matches_deciding_row_by_row():
    costs = MISS_FIVE * np.random.default_rng(1).uniform(1, 9, (4000, 2, 2))
    rows = held_out(costs)
    thresholds = np.array([0, 0.2, rows.proba[0, 1], 1])
    expected = [
        np.average(
            costs[range(4000), rows.labels, (rows.proba[:, 1] >= at) * 1], weights=rows.weights
        )
        for at in thresholds
    ]
    assert rows.cost_by_threshold(1, 1, thresholds) == pytest.approx(expected)


def test_rows_under_the_threshold_get_the_cheapest_other_decision():
    costs = np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])
    row = rows_of(np.array([[0.6, 0.3, 0.1]]), np.array([0]), costs, np.array([1]), np.ones(1))
    assert row.cost_by_threshold(1, 1, np.array([0.3, 0.4])).tolist() == [1, 2]


def test_confusion_counts_weights_and_adds_up_to_the_cost():
    rows = held_out()
    counts, money = confusion(rows.labels, rows.decisions, rows.costs, rows.weights)
    assert (
        counts == confusion_matrix(rows.labels, rows.decisions, sample_weight=rows.weights)
    ).all()
    assert (money == counts * MISS_FIVE).all()


def test_wrong_costs_scale_one_classs_mistakes():
    rows = held_out()
    as_made, again, constant = rows.under_wrong_costs(1)
    (_, alarms), (misses, _) = (
        confusion(rows.labels, rows.decisions, rows.costs, rows.weights)[0] / rows.weights.sum()
    )
    share = np.average(rows.labels, weights=rows.weights)
    assert as_made == pytest.approx(alarms + 5 * FACTORS * misses)
    assert constant == pytest.approx(np.minimum(1 - share, 5 * FACTORS * share))
    assert again[FACTORS == 1] == as_made[FACTORS == 1]
    assert (again[[0, -1]] < as_made[[0, -1]]).all()


def test_precision_and_recall_match_scikit_learn():
    rows = held_out(n_rows=200)
    precision, recall, thresholds = precision_recall_curve(
        rows.labels, rows.proba[:, 1], sample_weight=rows.weights
    )
    np.testing.assert_allclose(
        rows.precision_and_recall(0, thresholds), [precision[:-1], recall[:-1]]
    )


def test_true_probabilities_lie_on_the_diagonal():
    said, seen = held_out().reliability(1)
    assert len(said) == 12
    assert seen == pytest.approx(said, abs=0.08)
