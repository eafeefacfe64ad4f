"""Costs that come without a table: in a metric, a scorer, a loss or a booster's objective."""

from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import (
    Label,
    class_numbers,
    likely_positive,
    positive_by_name,
    sorted_labels,
)
from csopt._base.math.losses import Bregman
from csopt._base.messages import respelling, warn
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import classes_named, count_classes, needs_positive, parse_costs
from csopt._data.table.target import Target
from csopt.protocols import Array

_ARGUMENTS = {"dataset.positive": "labels 0 and 1", "costs.matrix": "a matrix"} | {
    f"costs.{key}": f"costs[{key!r}]" for key in ("fn", "fp", "tp", "tn", "path")
}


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


def costs_for(given: Any, classes: tuple[Label, ...], labels: Any = None) -> Costs:
    """`labels` are rows' labels, which tell the positive class if its name does not."""
    positive = None
    if needs_positive(given, classes) and len(classes) == 2:
        positive = positive_by_name(classes)
        if positive is None and labels is not None:
            positive = likely_positive(classes, class_numbers(labels, classes))
            if positive is not None:
                warn(
                    f"Took {str(classes[positive])!r}, the rarer class, as positive. Costs by "
                    "label, {true: {decision: cost}}, settle it."
                )
    with respelling(_ARGUMENTS):
        return parse_costs(given, Target("y", classes, positive))


def classes_for(given: Any, labels: Any, n_classes: int | None = None) -> tuple[Label, ...]:
    """The classes of some labels, among which a class may be absent."""
    classes = classes_named(given) or sorted_labels(np.asarray(labels, object).ravel().tolist())
    n_classes = n_classes or count_classes(given) or len(classes)
    if len(classes) < n_classes and set(classes) <= set(range(n_classes)):
        return tuple(range(n_classes))
    if len(classes) != n_classes:
        raise CsoptError(
            f"Expected {n_classes} classes but found the labels {listing(classes)}. "
            "Give the costs by label, as {true: {decision: cost}}, to name every class."
        )
    return classes
