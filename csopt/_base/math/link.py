"""From a loss on probabilities to one on margins, at the scale of cross-entropy."""

from collections.abc import Callable

import numpy as np

from csopt._base.math.costs import class_priors, costs_of_rows, regrets
from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt.protocols import Array, Loss

_MOST_ROWS_FOR_SCALE = 20_000
_PROGRESS_POINTS = 64


def softmax(margins: Array) -> Array:
    powers = np.exp(margins - margins.max(axis=1, keepdims=True), dtype=float)
    return np.maximum(powers / powers.sum(axis=1, keepdims=True), SMALLEST_PROBABILITY)


def margin_gradient(loss: Loss, proba: Array, labels: Array, costs: Array) -> Array:
    """The derivative by each margin, (n, J), where `proba` is the margins' softmax."""
    pull = proba * loss.gradient(proba, labels, costs)
    return pull - proba * pull.sum(axis=1, keepdims=True)


def margin_curvature(loss: Loss, proba: Array, costs: Array) -> Array:
    """The expected second derivative by each margin; the true one can be negative."""
    return proba**2 * loss.curvature(proba, costs)


def loss_scale(
    loss: Loss,
    labels: Array,
    costs: Array,
    weights: Array | None = None,
    total: Callable[[Array], Array] | None = None,
) -> float:
    """The factor that makes `loss` equal cross-entropy for a model that knows only the priors.

    It gives step sizes and penalties one meaning in any currency and at any R. One factor
    serves a whole training set, so expensive rows still weigh more. `total` adds an array up
    over the workers that share the rows; every row then counts, however they are shared out.
    """
    if not loss.uses_costs:
        return 1.0
    n_classes, summed = costs.shape[-2], total or np.asarray
    by_class = summed(np.bincount(labels, weights, n_classes).astype(float))
    if not by_class.sum() > 0:
        return 1.0
    priors = class_priors(np.arange(n_classes), n_classes, by_class)
    if costs.ndim == 3 and not total and (costs == costs[0]).all():
        costs = costs[0]
    sums = np.zeros((2, n_classes + 1))
    if costs.ndim == 2:
        present = np.unique(labels)
        sums[0, present] = loss.value(np.tile(priors, (len(present), 1)), present, costs)
        sums[1, present] = 1
    else:
        for label in range(n_classes):
            rows = np.flatnonzero(labels == label)
            rows = rows[:: 1 if total else len(rows) // _MOST_ROWS_FOR_SCALE + 1]
            proba = np.tile(priors[:, None], len(rows)).T
            share = np.ones(len(rows)) if weights is None else weights[rows]
            values = loss.value(proba, labels[rows], costs_of_rows(costs, rows))
            sums[:, label] = values @ share, share.sum()
    stakes = regrets(costs).max(axis=(-2, -1))
    sums[:, -1] = stakes.sum(), stakes.size
    amounts, counts = summed(sums.ravel()).reshape(2, -1)
    *means, stake = amounts / np.where(counts > 0, counts, 1)
    # Where one decision is always right the loss at the priors is nil.
    at_priors = float(max(priors @ means, 1e-4 * stake))
    return float(-priors @ np.log(priors)) / at_priors if at_priors > 0 else 1.0


def stages(loss: Loss) -> list[tuple[float, Loss]]:
    """The distinct losses that training passes through, each with the progress it starts at."""
    found: list[tuple[float, Loss]] = []
    for point in range(_PROGRESS_POINTS + 1):
        progress = point / _PROGRESS_POINTS
        current = loss.at(progress)
        if not found or current != found[-1][1]:
            found.append((progress, current))
    return found
