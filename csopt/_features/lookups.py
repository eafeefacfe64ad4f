"""Features that are looked up by a category, a code or a pair of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from csopt._data.io.cells import OTHERS
from csopt._features.formulas import Derived, derived_graph
from csopt._graph.lookups import Find, Pick, ranks
from csopt._graph.nodes import Node, Opaque, apply, concat, ratio
from csopt._graph.tables import Columns
from csopt.protocols import Array, Feature, FeatureRequest

HASHED = "the generated features of release 0.2"
_NO_NUMBER = 2.0**1000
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
    """A row of values for each key: a category's code, and NaN for a missing number. Release 0.2
    stored what `keys_of` gives."""
    table: Array = field(default_factory=lambda: np.empty((0, 0)))
    """A row for each key, and a last one for all others."""

    _stored_kind: ClassVar[str] = "lookup"

    @property
    def features(self) -> list[Feature]:
        name = _WORDS[self.statistic].format(of=self.of, by=" and ".join(map(str, self.by)))
        sources = [name for part in (self.of, *self.by) if part for name in part.columns]
        return [Feature(name, tuple(dict.fromkeys(sources)))] * self.table.shape[1]

    def fit(self, request: FeatureRequest) -> tuple[Self, Array]:
        values = np.column_stack([_codes(request.rows, part) for part in self.by])
        _, firsts, codes = np.unique(_hashed(values.T), return_index=True, return_inverse=True)
        keys = values[firsts]
        own = self.of.transform(request.rows) if self.of else None
        tabulate = self._tabulator(request, codes, len(keys) + 1, own)
        counts = request.weights * ~_is_pooled(request.rows, self.by)
        tells = (counts > 0) & (True if own is None else ~np.isnan(own))
        shared = is_shared(codes, tells, len(keys) + 1)
        # The last row of the table, for all other keys, comes from no row.
        table = tabulate(counts)[np.append(np.flatnonzero(shared), -1)].astype(np.float32)
        found = np.empty((len(codes), table.shape[1]), dtype=np.float32)
        for known, held in request.splits:
            weights = np.zeros(len(codes))
            weights[known] = counts[known]
            usable = is_shared(codes, tells & (weights > 0), len(keys) + 1)[codes[held]]
            found[held] = tabulate(weights)[np.where(usable, codes[held], -1)]
        return replace(self, keys=keys[shared[:-1]], table=table), self.compared(own, found)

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
        return found if own is None else _COMPARISONS[self.statistic](own[:, None], found)


def _over_usual(own: Any, usual: Any) -> Any:
    # On a log scale, half and twice the usual value are equally far off.
    return apply("log", apply("max", ratio(own, usual), 1e-6))


_COMPARISONS = {"over_usual": _over_usual, "less_usual": lambda own, usual: own - usual}


def lookups_graph(lookups: Sequence[Lookup], columns: Columns) -> Node:
    """The columns of all the lookups, which share one search for their keys."""
    firsts, seconds = ([one.by[end] for one in lookups] for end in (0, -1))
    parts = list(dict.fromkeys([*firsts, *seconds]))
    is_text = [one.operation == "value" and columns.is_text(one.columns[0]) for one in parts]
    keys = apply("filled", derived_graph(parts, columns), np.where(is_text, -1.0, _NO_NUMBER))
    first, second = (keys[:, [*map(parts.index, each)]] for each in (firsts, seconds))
    if lookups[0].keys.ndim == 1:
        rows: Node = Opaque(
            HASHED, partial(_by_hash, lookups), len(lookups), first, second, sources=()
        )
    else:
        pairs = [np.nan_to_num(one.keys[:, [0, -1]], nan=_NO_NUMBER) for one in lookups]
        rows = Find(first, second, pairs)
    owners = np.arange(len(lookups)).repeat([one.table.shape[1] for one in lookups]).tolist()
    found = Pick(rows[:, owners], [each for one in lookups for each in one.table.T])
    pieces, places = [found], np.arange(found.width)
    for statistic, compare in _COMPARISONS.items():
        if at := [at for at, owner in enumerate(owners) if lookups[owner].statistic == statistic]:
            own = derived_graph(
                [x.of for x in lookups if x.statistic == statistic and x.of], columns
            )
            places[at] = sum(each.width for each in pieces) + np.arange(len(at))
            pieces.append(compare(own, found[:, at]))
    return concat(pieces)[:, places]


def _by_hash(lookups: Sequence[Lookup], first: Array, second: Array) -> Array:
    """As `Find`, for the sorted hashes that release 0.2 stored."""
    first, second = (np.where(x == _NO_NUMBER, np.nan, x) for x in (first, second))
    hashes = {1: _hashed([first]), 2: _hashed([first, second])}
    return np.column_stack(
        [ranks(x.keys, hashes[len(x.by)][:, at]) for at, x in enumerate(lookups)]
    )


def is_shared(codes: Array, counted: Array, size: int) -> Array:
    """Which codes several of the `counted` rows have. A table must not give one row away."""
    return np.bincount(codes[counted], minlength=size) > 1


def _is_pooled(rows: pd.DataFrame, by: Sequence[Derived]) -> Array:
    """The rows with a rare text. They have no usual value in common."""
    columns = (rows[part.columns[0]] for part in by)
    pooled = [cells == OTHERS for cells in columns if isinstance(cells.dtype, pd.CategoricalDtype)]
    return np.any([np.zeros(len(rows), dtype=bool), *pooled], axis=0)


def keys_of(rows: pd.DataFrame, by: Sequence[Derived]) -> Array:
    """A whole number for each row, equal for rows that agree in `by`."""
    return _hashed(_codes(rows, part) for part in by)


def _codes(rows: pd.DataFrame, part: Derived) -> Array:
    cells = rows[part.columns[0]]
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
