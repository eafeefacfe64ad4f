"""Features that are worked out from a row's own cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from csopt._features.view import as_values
from csopt._graph.calendar import day_of_month, hour, month, weekday
from csopt._graph.nodes import Node, apply, concat, ratio, row_sums
from csopt._graph.tables import Columns
from csopt.protocols import Array, Feature, FeatureRequest

PROSE = "prose"
"""The name of the nodes that read it."""
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ratio": ratio,
    "difference": partial(apply, "-"),
    "product": partial(apply, "*"),
    "sum": partial(apply, "+"),
}
_WORDS = {
    "value": "{}",
    "ratio": "{} ÷ {}",
    "difference": "{} − {}",
    "product": "{} × {}",
    "sum": "{} + {}",
    "days": "days from {1} to {0}",
    "weekday": "weekday of {}",
    "day": "day of the month of {}",
    "month": "month of {}",
    "hour": "hour of {}",
    "length": "length of {}",
    "digits": "digits in {}",
    "missing": "number of missing values",
}
_OF_VALUES: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "value": lambda values: values,
    "days": lambda end, start: (end - start) / 86_400.0,
    "weekday": weekday,
    "day": day_of_month,
    "month": month,
    "hour": hour,
}
_OF_PROSE: dict[str, Callable[..., Any]] = {
    "length": lambda texts: texts.str.len(),
    "digits": lambda texts: texts.str.count("[0-9]"),
}


@dataclass(frozen=True)
class Derived:
    operation: str
    columns: tuple[str, ...]

    _stored_kind: ClassVar[str] = "formula"

    @property
    def features(self) -> list[Feature]:
        return [Feature(str(self), self.columns)]

    def __str__(self) -> str:
        return _WORDS[self.operation].format(*self.columns)

    def fit(self, request: FeatureRequest) -> tuple[Self, Array]:
        return self, self.transform(request.rows).astype(np.float32)

    def transform(self, rows: pd.DataFrame) -> Array:
        if self.operation in _OF_PROSE:
            return np.asarray(_OF_PROSE[self.operation](rows[self.columns[0]]), dtype=float)
        values = [as_values(rows[name]) for name in self.columns]
        if self.operation == "missing":
            return np.isnan(values).sum(axis=0, dtype=float)
        return _OF_VALUES[self.operation](*values)


def derived_graph(formulas: Sequence[Derived], columns: Columns) -> Node:
    """A column for each formula. Those with one operation are worked out together."""
    alike: dict[str, list[Derived]] = {}
    for formula in dict.fromkeys(formulas):
        alike.setdefault(formula.operation, []).append(formula)
    for group in map(tuple, alike.values()):
        if group not in columns.shared:
            columns.shared[group] = _together(group, columns)
    places = {one: at for at, one in enumerate(x for group in alike.values() for x in group)}
    together = concat([columns.shared[tuple(group)] for group in alike.values()])
    return together[:, [places[formula] for formula in formulas]]


def _together(formulas: Sequence[Derived], columns: Columns) -> Node:
    operation, sources = formulas[0].operation, [each.columns for each in formulas]
    if operation in _OF_VALUES:
        return _OF_VALUES[operation](*(columns[names] for names in zip(*sources, strict=True)))
    if operation == "missing":
        return concat([row_sums(apply("missing", columns[names])) for names in sources])

    def counts(rows: pd.DataFrame) -> Array:
        return np.column_stack([each.transform(rows) for each in formulas])

    return columns.opaque(PROSE, counts, sources)
