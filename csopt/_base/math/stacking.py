"""A softmax over a few weighted scores: the small model behind calibration and blending."""

from collections.abc import Sequence

import numpy as np

from csopt.protocols import Array

_MOST_STEPS = 40
_TOLERANCE = 1e-3


def pool(each: Sequence[Array], shares: Array) -> Array:
    """Margins: the weighted sum of the log-probabilities."""
    return np.tensordot(shares, np.log(each), 1)


def fit_shares(each: Sequence[Array], labels: Array, weights: Array | None) -> Array:
    """Shares for `pool`, none negative, from probabilities on rows the models did not train on."""
    even = np.full(len(each), 1 / len(each))
    shares, _ = fit_stack(
        np.ascontiguousarray(np.log(each).transpose(0, 2, 1)),
        labels,
        weights,
        centre=even,
        precision=30.0 * np.eye(len(each)),
        bias_precision=10.0,
    )
    return shares if shares.any() else even


def fit_stack(
    terms: Array,
    labels: Array,
    weights: Array | None,
    *,
    centre: Array,
    precision: Array,
    bias_precision: float,
    lowest: float = 0.0,
) -> tuple[Array, Array]:
    """Slopes (P,) and biases (J,) for `softmax(slopes @ terms + biases)`; `terms` is (P, J, n).

    They minimise the log loss under a normal prior, with no slope below `lowest`.
    """
    n_terms, n_classes, n_rows = terms.shape
    weights = np.ones(n_rows) if weights is None else weights / weights.mean()
    rows = np.arange(n_rows)
    prior = np.zeros((n_terms + n_classes,) * 2)
    prior[:n_terms, :n_terms] = precision
    prior[n_terms:, n_terms:] = bias_precision * np.eye(n_classes)
    middle = np.concatenate([centre, np.zeros(n_classes)])
    floor = np.concatenate([np.full(n_terms, lowest), np.full(n_classes, -np.inf)])
    observed = np.concatenate(
        [terms[:, labels, rows] @ weights, np.bincount(labels, weights, n_classes)]
    )

    def assess(point: Array) -> tuple[float, Array]:
        margins = np.tensordot(point[:n_terms], terms, 1) + point[n_terms:, None]
        top = margins.max(axis=0)
        powers = np.exp(margins - top)
        total = powers.sum(axis=0)
        penalty = (point - middle) @ prior @ (point - middle) / 2
        return weights @ (top + np.log(total)) - observed @ point + penalty, powers / total

    point = np.maximum(middle, floor)
    value, proba = assess(point)
    for _ in range(_MOST_STEPS):
        expected, hessian = _moments(terms, proba, weights)
        gradient = expected - observed + prior @ (point - middle)
        free = (point > floor) | (gradient < 0)
        step = np.zeros_like(point)
        step[free] = np.linalg.solve((hessian + prior)[np.ix_(free, free)], gradient[free])
        if gradient @ step < _TOLERANCE:
            break
        for length in 0.5 ** np.arange(30):
            moved = np.maximum(point - length * step, floor)
            moved_value, moved_proba = assess(moved)
            if moved_value < value:
                point, value, proba = moved, moved_value, moved_proba
                break
        else:
            break
    return point[:n_terms], point[n_terms:]


def _moments(terms: Array, proba: Array, weights: Array) -> tuple[Array, Array]:
    """The summed mean and covariance, under `proba`, of the terms and the class indicators."""
    mass = proba * weights
    means = np.einsum("pjn,jn->pn", terms, proba)
    centred = terms - means[:, None, :]
    weighted = centred * mass
    among_terms = weighted.reshape(len(terms), -1) @ centred.reshape(len(terms), -1).T
    across = weighted.sum(axis=2)
    totals = mass.sum(axis=1)
    hessian = np.block([[among_terms, across], [across.T, np.diag(totals) - mass @ proba.T]])
    return np.concatenate([means @ weights, totals]), hessian
