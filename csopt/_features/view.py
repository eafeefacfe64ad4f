"""The typed columns as a feature step sees them, and the request that it is fitted to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.states import NOT_STORED
from csopt._data.table.columns import Text
from csopt._data.table.dataset import Dataset
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._graph.nodes import Input, Node, Opaque, apply, clip, concat
from csopt._graph.runner import Runner
from csopt._graph.tables import Columns, Table
from csopt.protocols import Array, FeatureRequest

_PARTS = 5
_PERIODS = 8
_EPOCH = np.datetime64("1899-12-30", "s")
_FARTHEST_DAY = 3e6


@dataclass(frozen=True)
class ColumnView:
    """Undoes what typing did to fit every column into float32 or categories."""

    dates: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    shifted: dict[str, list[float]] = field(default_factory=dict)
    """The origin and scale of the columns that have one."""
    hidden: list[str] = field(default_factory=list)
    """Columns that no feature may be made from."""
    time: str | None = None
    """The feature that orders the rows."""
    calendar: list[int] = field(default_factory=list, metadata=NOT_STORED)
    """What `calendar_of` gives. Only fitting needs it."""

    @classmethod
    def of(cls, schema: Schema, hidden: Collection[str] = ()) -> Self:
        by_name = {c.name: c for c in schema.features if isinstance(c, Number)}
        time = by_name.get(schema.roles.get("time", ""))
        # Arithmetic on a running number would only drift.
        hidden = {*hidden, time.name} if time and not time.dates else hidden
        shown = [column for column in schema.features if column.name not in hidden]
        numbers = [column for column in shown if isinstance(column, Number)]
        return cls(
            [column.name for column in numbers if column.dates],
            [column.name for column in shown if isinstance(column, Text) and column.prose],
            {c.name: [c.origin, c.scale] for c in numbers if c.origin or c.scale != 1},
            sorted(hidden),
            time.name if time else None,
            calendar_of(schema),
        )

    def show(self, features: pd.DataFrame) -> pd.DataFrame:
        rows = features.drop(columns=self.hidden) if self.hidden else features.copy(deep=False)
        for name, (origin, scale) in self.shifted.items():
            rows[name] = rows[name].to_numpy(dtype=float) * scale + origin
        for name in self.dates:
            seconds = _seconds(rows[name].to_numpy(dtype=float))
            rows[name] = _EPOCH + seconds.astype("timedelta64[s]")
        for name in self.prose:
            cells = rows[name].array
            rows[name] = cells.categories.array.take(cells.codes, allow_fill=True)
        return rows

    def to_graph(self, table: Table) -> Columns:
        changed = list(dict.fromkeys([*self.dates, *self.shifted]))
        places = {name: at for at, name in enumerate(table.names)}
        origins, scales = np.reshape([self.shifted.get(x, [0, 1]) for x in changed], (-1, 2)).T
        values = table[:, [places[name] for name in changed]] * scales + origins
        dates, others = np.split(np.arange(len(changed)), [len(self.dates)])
        values = concat([table, _seconds(values[:, dates]), values[:, others]])
        frame = Opaque("the columns", self.show, table.width, table.frame, sources=())
        shown = places | {name: at for at, name in enumerate(changed, table.width)}
        return Columns(values, table.names, table.is_text, frame, shown)

    def request(
        self, data: Dataset, seed: int, deadline: float, min_text_rows: int = 5
    ) -> FeatureRequest:
        return FeatureRequest(
            self.show(data.features).reset_index(drop=True),
            data.labels,
            data.n_classes,
            as_counts(data.weights, len(data)),
            inner_splits(data, seed),
            data.groups,
            data.times,
            seed,
            deadline,
            min_text_rows,
        )


def _seconds(days: Any) -> Any:
    return apply("round", clip(days, -_FARTHEST_DAY, _FARTHEST_DAY) * 86_400.0)


def as_values(cells: pd.Series) -> Array:
    """A shown column as `Columns` has it. Prose only tells whether it is missing."""
    if cells.dtype.kind == "M":
        return (cells.to_numpy() - _EPOCH) / np.timedelta64(1, "s")
    if cells.dtype.kind == "O":
        return np.where(cells.isna(), np.nan, getattr(cells.array, "codes", 0.0)).astype(float)
    return cells.to_numpy(dtype=float)


def run_on_shown(rows: pd.DataFrame, build: Callable[[Columns], Node]) -> Array:
    """The node that `build` makes of the columns, computed for rows that `ColumnView.show` gave."""
    values, frame = Input(rows.shape[1]), Input(rows.shape[1])
    is_text = np.array([kind.kind == "O" for kind in rows.dtypes])
    matrix = np.column_stack([as_values(cells) for _, cells in rows.items()])
    node = build(Columns(values, list(rows), is_text, frame))
    return Runner(node).run({values: matrix, frame: rows})


def calendar_of(schema: Schema) -> list[int]:
    """The positions of the columns along which later rows run past training.

    Those are the dates, the time column, and summaries such as a count of all the past.
    """
    growing = {schema.roles.get("time"), *(schema.history.names if schema.history else ())}
    return [
        at
        for at, column in enumerate(schema.features)
        if isinstance(column, Number) and (column.dates or column.name in growing)
    ]


def columns_of(rows: pd.DataFrame, kind: str) -> list[str]:
    """Like `select_dtypes`, which takes long over thousands of columns."""
    typed = zip(rows.columns.tolist(), rows.dtypes.tolist(), strict=True)
    return [name for name, dtype in typed if dtype.type.__name__.lower().startswith(kind)]


def as_counts(weights: Array | None, n_rows: int) -> Array:
    """Whole numbers count rows, as in a table of counts. Other weights have no unit."""
    if weights is None:
        return np.ones(n_rows)
    return weights if (weights % 1 == 0).all() and weights.min() < 10 else weights / weights.mean()


def inner_splits(
    data: Dataset, seed: int, rows: Array | slice = slice(None)
) -> list[tuple[Array, Array]]:
    """Each of `rows` gets its values from those of them that a new row could get them from."""
    groups, times = (None if each is None else each[rows] for each in (data.groups, data.times))
    if times is None:
        units = np.arange(len(data.labels[rows])) if groups is None else pd.factorize(groups)[0]
        parts = (np.random.default_rng(seed).permutation(units.max() + 1) % _PARTS)[units]
    else:
        starts = np.quantile(times, np.linspace(0, 1, _PERIODS + 1)[1:-1] ** 1.5)
        parts = np.searchsorted(starts, times)
    splits = []
    for part in np.unique(parts):
        held = parts == part
        known = ~held if times is None else parts < part
        if times is not None and data.known is not None:
            known &= data.known[rows] < times[held].min()
        if groups is not None:
            known &= ~np.isin(groups, groups[held])
        splits.append((np.flatnonzero(known).astype(np.int32), np.flatnonzero(held)))
    return splits
