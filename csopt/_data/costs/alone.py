"""Costs that come without a table: in a metric, a scorer or a booster's objective."""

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
from csopt._base.messages import respelling, warn
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import classes_named, count_classes, needs_positive, parse_costs
from csopt._data.table.target import Target

_ARGUMENTS = {"dataset.positive": "labels 0 and 1", "costs.matrix": "a matrix"} | {
    f"costs.{key}": f"costs[{key!r}]" for key in ("fn", "fp", "tp", "tn", "path")
}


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
