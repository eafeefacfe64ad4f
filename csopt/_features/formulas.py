"""Features that are worked out from a row's own cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt.protocols import Array, Feature, FeatureRequest

_DAY = np.timedelta64(1, "D")


def ratio(above: Array, below: Array) -> Array:
    """Missing where the divisor is 0."""
    return above / np.where(below == 0, np.nan, below)


ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "ratio": ratio,
    "difference": np.subtract,
    "product": np.multiply,
    "sum": np.add,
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
_OF_CELLS: dict[str, Callable[..., Any]] = {
    "value": lambda cells: cells,
    "days": lambda end, start: (end - start) / _DAY,
    "weekday": lambda dates: dates.dt.day_of_week,
    "day": lambda dates: dates.dt.day,
    "month": lambda dates: dates.dt.month,
    # Typed dates are exact to three minutes, so 14:00 may arrive as 13:58.
    "hour": lambda dates: dates.dt.round("10min").dt.hour,
    "length": lambda texts: texts.str.len(),
    "digits": lambda texts: texts.str.count("[0-9]"),
    "missing": lambda *columns: sum(cells.isna().to_numpy() for cells in columns),
}


@dataclass(frozen=True)
class Derived:
    operation: str
    columns: tuple[str, ...]

    @property
    def features(self) -> list[Feature]:
        return [Feature(str(self), self.columns)]

    def __str__(self) -> str:
        return _WORDS[self.operation].format(*self.columns)

    def fit(self, request: FeatureRequest) -> tuple[Self, Array]:
        return self, self.transform(request.rows).astype(np.float32)

    def transform(self, rows: pd.DataFrame) -> Array:
        cells: list[Any] = [rows[name] for name in self.columns]
        if self.operation not in ARITHMETIC:
            return np.asarray(_OF_CELLS[self.operation](*cells), dtype=float)
        return ARITHMETIC[self.operation](*(each.to_numpy(dtype=float) for each in cells))

    def state(self) -> dict[str, Any]:
        return {"kind": "formula", "operation": self.operation, "columns": self.columns}

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["operation"], tuple(state["columns"]))
