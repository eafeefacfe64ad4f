"""Probabilities under a changed class balance, where each class still looks as it did."""

from typing import Any

import numpy as np

from csopt._graph.nodes import row_sums
from csopt.protocols import Array

_MOST_STEPS = 100
_TOLERANCE = 1e-8


def shifted(proba: Any, ratios: Array) -> Any:
    """`ratios` holds each class's new share divided by its old one."""
    scaled = proba * ratios
    return scaled / row_sums(scaled)


def estimate_priors(proba: Array, old: Array) -> tuple[Array, Array]:
    """The class shares under which unlabelled rows are likeliest, and their standard errors.

    One imagined row, split among the classes as in `old`, keeps every share above zero. The
    likelihood is the one that Saerens et al. climb by EM; Newton's method needs far fewer steps.
    """
    likelihoods = proba / old

    def height(shares: Array) -> float:
        return float(np.log(likelihoods @ shares).sum() + old @ np.log(shares))

    shares = old
    for _ in range(_MOST_STEPS):
        # Derivatives are by each share's relative change, which keeps rare classes well scaled.
        posterior = shifted(likelihoods, shares)
        inverse = np.linalg.inv(posterior.T @ posterior + np.diag(old))
        along = inverse @ shares
        covariance = inverse - np.outer(along, along) / (shares @ along)
        gradient = posterior.sum(axis=0) + old - (len(proba) + 1) * shares
        step = covariance @ gradient
        if gradient @ step < _TOLERANCE:
            break
        step /= max(1.0, -step.min() / 0.9)
        reached = height(shares)
        while height(shares * (1 + step)) < reached and abs(step).max() > _TOLERANCE:
            step /= 2
        shares = shares * (1 + step)
    return shares / shares.sum(), shares * np.sqrt(np.diag(covariance).clip(0))
