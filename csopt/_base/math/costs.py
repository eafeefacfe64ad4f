"""Arithmetic on costs, which are (J, K) when rows share them and (n, J, K) otherwise."""

import numpy as np

from csopt.protocols import Array


def zero_one(n_classes: int) -> Array:
    return 1.0 - np.eye(n_classes)


def costs_of_rows(costs: Array, rows: Array | slice) -> Array:
    return costs if costs.ndim == 2 else costs[rows]


def of_true_class(costs: Array, labels: Array) -> Array:
    """What each decision would cost each row, (n, K)."""
    return costs[labels] if costs.ndim == 2 else costs[np.arange(len(labels)), labels]


def regrets(costs: Array) -> Array:
    """Costs above the cheapest for each true class; they lead to the same decisions."""
    return costs - costs.min(axis=-1, keepdims=True)


def expected_costs(proba: Array, costs: Array) -> Array:
    return proba @ costs if costs.ndim == 2 else np.einsum("nj,njk->nk", proba, costs)


def cheapest(proba: Array, costs: Array) -> Array:
    """The decision of least expected cost; the first on a tie."""
    return expected_costs(proba, costs).argmin(axis=1)


def paid(labels: Array, decisions: Array, costs: Array) -> Array:
    """What each row's decision turned out to cost."""
    if costs.ndim == 2:
        return costs[labels, decisions]
    return costs[np.arange(len(labels)), labels, decisions]


def best_constant(labels: Array, costs: Array, weights: Array | None = None) -> int:
    """The one decision that is cheapest to give to all these rows."""
    return int(np.average(of_true_class(costs, labels), axis=0, weights=weights).argmin())


def class_priors(labels: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Each class's share of the rows; an absent class gets a sliver, so its log is finite."""
    totals = np.bincount(labels, weights, minlength=n_classes).astype(float)
    totals = np.maximum(totals, 1e-9 * totals.sum())
    return totals / totals.sum()


def right_decisions(costs: Array) -> Array:
    """For each class, the decision that suits it: the cheapest, and its namesake on a tie."""
    usual = costs if costs.ndim == 2 else costs.sum(axis=0)
    is_cheapest = usual == usual.min(axis=1, keepdims=True)
    return (is_cheapest * (1 + np.eye(*usual.shape))).argmax(axis=1)


def confusion(labels: Array, decisions: Array, costs: Array, weights: Array | None) -> Array:
    """The rows, and what they cost in all, each as `[true][decision]`."""
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.zeros((2, *costs.shape[-2:]))
    np.add.at(totals[0], (labels, decisions), weights)
    np.add.at(totals[1], (labels, decisions), weights * paid(labels, decisions, costs))
    return totals
