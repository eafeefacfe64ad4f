"""The Bregman loss of given probabilities, for users' own checks."""

from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.labels import class_numbers
from csopt._base.math.losses import Bregman
from csopt._data.costs.alone import classes_for, costs_for
from csopt.protocols import Array


def bregman_divergence(y_true: Any, proba: Any, costs: Any, R: float) -> Array:
    """Each row's Bregman loss, unscaled.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
    proba : array-like of shape (n_rows, n_classes)
        In sorted label order. With two classes it may be the second column alone.
    costs : matrix, mapping or array
        `[true][decision]`, shared or one matrix for each row.
    R : float
        Above 1. As it grows, the loss tends to the cost of the cheapest decision.

    Returns
    -------
    ndarray of shape (n_rows,)

    Examples
    --------
    >>> import csopt
    >>> right, wrong = csopt.bregman_divergence([0, 1], [0.05, 0.05], [[0, 1], [5, 0]], R=64)
    >>> round(float(right), 1), round(float(wrong))
    (0.0, 5)
    """
    proba = np.asarray(proba, dtype=float)
    if proba.ndim == 1:
        proba = np.column_stack([1 - proba, proba])
    if proba.ndim != 2 or len(proba) != len(y_true):
        raise CsoptError(
            f"proba has shape {proba.shape}, but needs one row for each of {len(y_true)} labels."
        )
    if not ((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1, atol=1e-4)):
        raise CsoptError("proba must hold probabilities that sum to 1 in each row, not margins.")
    classes = classes_for(costs, y_true, proba.shape[1])
    prices = costs_for(costs, classes, y_true).bind(len(proba))
    return Bregman(R).value(proba, class_numbers(y_true, classes), prices)
