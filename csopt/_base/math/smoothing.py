"""A cost that is less noisy than the realised one, for choosing among models.

On a few hundred rows, a model's realised cost turns on which side of the boundary a handful of
rows fall, so the best of many trials is mostly the luckiest. Here a row near a boundary pays a
mix of the decisions on both sides. The mix narrows as rows grow, toward the realised cost.
"""

import numpy as np

from csopt._base.math.costs import expected_costs, of_true_class, regrets
from csopt.protocols import Array

_NEAR = 0.5
"""In log-odds."""
SAY_OF_ANY_ROW = 0.25
"""A row's weight in a fit to the cut-offs, beside a mean of 1 from `near_cutoffs`."""


def bandwidth(labels: Array) -> float:
    """In log-odds, shrinking at a kernel estimator's rate with the rows outside the main class."""
    return 0.8 * max(len(labels) - int(np.bincount(labels).max()), 1) ** -0.2


def soft_decisions(proba: Array, costs: Array, width: float) -> Array:
    """Each decision's share of each row, (n, K)."""
    scores = -np.log(np.maximum(expected_costs(proba, regrets(costs)), 1e-300)) / width
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def near_cutoffs(proba: Array, costs: Array) -> Array:
    """How much hangs on each row's probability: most for the dear rows in doubt. 1 on average."""
    doubt = 1 - (soft_decisions(proba, costs, _NEAR) ** 2).sum(axis=1)
    at_stake = doubt * regrets(costs).mean(axis=-2).min(axis=-1)
    return at_stake / (at_stake.mean() or 1.0)


def smoothed_cost(proba: Array, labels: Array, costs: Array, weights: Array | None) -> float:
    shares = soft_decisions(proba, costs, bandwidth(labels))
    by_row = np.einsum("nk,nk->n", shares, of_true_class(costs, labels))
    return float(np.average(by_row, weights=weights))


def log_loss(proba: Array, labels: Array, weights: Array | None) -> float:
    return float(np.average(-np.log(proba[np.arange(len(labels)), labels]), weights=weights))
