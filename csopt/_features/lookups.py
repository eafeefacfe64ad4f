"""Features that are looked up by a category, a code or a pair of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from csopt._features.formulas import Derived, Numbers, ratio
from csopt.protocols import Array, Feature, FeatureRequest

_MOST_CLASSES = 8
_PRIOR_ROWS = 10.0
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WORDS = {
    "frequency": "frequency of {by}",
    "rate": "class rate for {by}",
    "over_usual": "{of} against its usual value for {by}",
    "less_usual": "{of} against its usual value for {by}",
}


@dataclass(frozen=True, eq=False)
class Lookup:
    """A statistic of the training rows that share a row's values in the columns `by`."""

    statistic: Literal["frequency", "rate", "over_usual", "less_usual"]
    by: tuple[Derived, ...]
    of: Derived | None = None
    keys: Array = field(default_factory=lambda: np.empty(0))
    table: Array = field(default_factory=lambda: np.empty((0, 0)))
    """A row for each of the sorted keys, and a last one for all others."""

    @property
    def features(self) -> list[Feature]:
        name = _WORDS[self.statistic].format(of=self.of, by=" and ".join(map(str, self.by)))
        sources = [name for part in (self.of, *self.by) if part for name in part.columns]
        return [Feature(name, tuple(dict.fromkeys(sources)))] * self.table.shape[1]

    def fit(self, request: FeatureRequest) -> tuple[Self, Array]:
        codes, keys = pd.factorize(keys_of(request.rows, self.by), sort=True)
        own = self.of.transform(request.rows) if self.of else None
        tabulate = self._tabulator(request, codes, len(keys) + 1, own)
        table = tabulate(request.weights).astype(np.float32)
        found = np.empty((len(codes), table.shape[1]), dtype=np.float32)
        for known, held in request.splits:
            weights = np.zeros(len(codes))
            weights[known] = request.weights[known]
            found[held] = tabulate(weights)[codes[held]]
        return replace(self, keys=keys, table=table), self.compared(own, found)

    def transform(self, rows: pd.DataFrame | Numbers) -> Array:
        keys = keys_of(rows, self.by)
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        found = self.table[np.where(self.keys[at] == keys, at, -1)]
        return self.compared(self.of.transform(rows) if self.of else None, found)

    def state(self) -> dict[str, Any]:
        return {
            "kind": "lookup",
            "statistic": self.statistic,
            "by": [part.state() for part in self.by],
            "of": self.of and self.of.state(),
            "keys": self.keys,
            "table": self.table,
        }

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> Self:
        by, of = tuple(map(Derived.load, state["by"])), state["of"] and Derived.load(state["of"])
        return cls(state["statistic"], by, of, state["keys"], state["table"])

    def _tabulator(
        self, request: FeatureRequest, codes: Array, size: int, own: Array | None
    ) -> Callable[[Array], Array]:
        """The table as a function of the rows' weights, which are 0 for the rows left out."""
        if own is not None:
            return medians(codes, size, own)
        if self.statistic == "rate":
            classes = scored_classes(request.n_classes, request.labels)
            return lambda weights: _rates(codes, size, request.labels, classes, weights)
        return lambda weights: ratio(np.bincount(codes, weights, size), weights.sum())[:, None]

    def compared(self, own: Array | None, found: Array) -> Array:
        if own is None:
            return found
        if self.statistic == "less_usual":
            return own[:, None] - found
        # On a log scale, half and twice the usual value are equally far off.
        times = ratio(own[:, None], found)
        return np.log(np.maximum(times, 1e-6))


def keys_of(rows: pd.DataFrame | Numbers, by: Sequence[Derived]) -> Array:
    """A whole number for each row, equal for rows that agree in `by`."""
    if not isinstance(rows, Numbers):
        return _hashed(_codes(rows, part) for part in by)
    if (key := tuple(by)) not in rows:
        rows[key] = _hashed(_codes(rows, part) for part in by)
    return rows[key]


def _codes(rows: pd.DataFrame | Numbers, part: Derived) -> Array:
    cells: Any = rows[name := part.columns[0]]
    if isinstance(rows, Numbers) and name in rows.categories:
        return np.fmax(cells, -1)
    is_category = isinstance(cells.dtype, pd.CategoricalDtype)
    return cells.array.codes.astype(float) if is_category else part.transform(rows)


def _hashed(columns: Iterable[Array]) -> Array:
    keys: Any = np.uint64(0)
    for values in columns:
        # Adding 0 and rewriting NaN leaves each value one bit pattern.
        keys = (keys ^ np.where(np.isnan(values), np.inf, values + 0).view(np.uint64)) * _MIXER
        keys ^= keys >> np.uint64(32)
    return keys


def scored_classes(n_classes: int, labels: Array) -> Array:
    """The classes that get a column of their own."""
    if n_classes == 2:
        return np.array([1])
    return np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES])


def medians(codes: Array, size: int, values: Array) -> Callable[[Array], Array]:
    """Each code's weighted median, as a function of the weights."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    order = order[np.argsort(codes[order].astype(np.min_scalar_type(size)), kind="stable")]
    ordered, ordered_codes = np.append(values[order], np.nan), codes[order]

    def tabulate(weights: Array) -> Array:
        totals = np.bincount(ordered_codes, weights[order], size)
        middles, reached = totals.cumsum() - totals / 2, weights[order].cumsum()
        low, high = (ordered[reached.searchsorted(middles + totals * e)] for e in (-1e-6, 1e-6))
        return np.where(totals > 0, low / 2 + high / 2, np.nan)[:, None]

    return tabulate


def _rates(codes: Array, size: int, labels: Array, classes: Array, weights: Array) -> Array:
    """How far each code's smoothed class rates lie from the overall ones."""
    totals = np.bincount(codes, weights, size)
    hits = np.column_stack([np.bincount(codes, weights * (labels == c), size) for c in classes])
    expected = np.outer(totals, hits.sum(axis=0) / (totals.sum() or 1.0))
    return (hits - expected) / (totals + _PRIOR_ROWS)[:, None]
