"""A fitted scorecard: conditions and their points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from csopt._base.matrices import is_sparse
from csopt._data.table.columns import codes_of
from csopt._data.table.tags import tags_of
from csopt._data.table.typed_rows import TypedRows
from csopt._graph.lookups import Pick
from csopt._graph.nodes import Dense, Node, apply, concat
from csopt._graph.runner import Runner
from csopt._graph.tables import Table
from csopt.protocols import Array


@dataclass(frozen=True)
class Interval:
    """Holds where `low <= value < high`. With `low == high`, no number meets it."""

    column: int
    """Its position among the schema's features."""
    missing: bool
    """Whether it holds for a missing value, and so for a word among the numbers."""
    low: float = -math.inf
    high: float = math.inf
    """Both ends are in the user's units; a date is a number of days, as the schema reads it."""
    origin: float = 0.0
    scale: float = 1.0
    """Those of the column: values and ends are compared as `as_feature` gives them."""

    def holds(self, values: Any) -> Any:
        low, high = as_feature(np.array([self.low, self.high]), self.origin, self.scale)
        inside = values >= low if low > -np.inf else values < high
        inside = inside & (values < high) if -np.inf < low and high < np.inf else inside
        return inside | apply("missing", values) if self.missing else inside

    def to_graph(self, table: Table) -> Node:
        return self.holds(table[:, [self.column]])


@dataclass(frozen=True)
class OneOf:
    """Holds for some of a text column's categories, or of the words among a column's numbers."""

    column: int
    missing: bool
    """Whether it holds for a missing value."""
    codes: tuple[int, ...] = ()
    """Positions in the column's `categories` or `words`."""

    def holds(self, values: Array) -> Array:
        codes = tags_of(values) - 1 if values.dtype.kind == "f" else values
        return np.where(codes < 0, self.missing, np.isin(codes, self.codes))

    def to_graph(self, table: Table) -> Node:
        by_code = self.holds(np.arange(-1, max(self.codes, default=0) + 2))
        return Pick(table.codes([self.column]), [by_code.astype(np.float32)])


Condition: TypeAlias = Interval | OneOf


@dataclass(frozen=True)
class PointScale:
    """`score` at `odds` negatives to one positive, and `pdo` points more as those odds double."""

    score: float = 600
    odds: float = 50
    pdo: float = 20

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        """The score at even odds."""
        return self.score - self.factor * math.log(self.odds)


@dataclass(frozen=True)
class ScorecardModel:
    """A row's total is the sum of the `points` of the `conditions` that hold for it.

    Its margins are `total * slopes + intercepts`, so one total serves any number of classes.
    """

    conditions: tuple[Condition, ...]
    points: Array
    slopes: Array
    intercepts: Array
    usual: Array | None = None
    """The share of the training rows that meet each condition."""
    cuts: Mapping[int, Sequence[float]] = field(default_factory=dict)
    """The user's own, by column."""
    scale: PointScale | None = None
    base: int = 0
    """On a scale, what every row's score starts from."""

    def to_graph(self, table: Table) -> Node:
        return Dense(self.total(table), self.slopes[None], self.intercepts)

    def total(self, table: Table) -> Node:
        if not self.conditions:
            return Dense(apply("missing", table[:, [0]]), np.zeros((1, 1)))
        met = concat([condition.to_graph(table) for condition in self.conditions])
        # Points count from the average, so that a bonus missed is a reason too.
        return Dense(met, self.points[:, None], centre=self.usual)

    def margins(self, features: Any) -> Array:
        table = TypedRows(features)
        return table.compute(Runner(self.to_graph(table)), features)

    def margins_of(self, totals: Array) -> Array:
        return np.outer(totals, self.slopes) + self.intercepts

    def arrays(self) -> Mapping[str, Array]:
        arrays = {"points": self.points, "slopes": self.slopes, "intercepts": self.intercepts}
        arrays |= {} if self.usual is None else {"usual": self.usual}
        arrays |= {f"cuts_{column}": np.array(cuts) for column, cuts in self.cuts.items()}
        if self.scale:
            arrays["scale"] = np.array([self.base, *astuple(self.scale)], dtype=float)
        for at, one in enumerate(self.conditions):
            place = one.column, one.missing
            if isinstance(one, OneOf):
                arrays[f"one_of_{at}"] = np.array([*place, *one.codes], dtype=np.int64)
            else:
                ends = one.low, one.high, one.origin, one.scale
                arrays[f"interval_{at}"] = np.array([*place, *ends], dtype=float)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        def condition(at: int) -> Condition:
            is_set = f"one_of_{at}" in arrays
            column, missing, *rest = arrays[f"{'one_of' if is_set else 'interval'}_{at}"].tolist()
            place = int(column), bool(missing)
            return OneOf(*place, tuple(rest)) if is_set else Interval(*place, *rest)

        conditions = tuple(map(condition, range(len(arrays["points"]))))
        weights = arrays["points"], arrays["slopes"], arrays["intercepts"]
        keys = (key for key in arrays if key.startswith("cuts_"))
        cuts = {int(key.removeprefix("cuts_")): arrays[key].tolist() for key in keys}
        base, *scale = arrays["scale"].tolist() if "scale" in arrays else [0]
        on_scale = PointScale(*scale) if scale else None
        return cls(conditions, *weights, arrays.get("usual"), cuts, on_scale, int(base))


def indicators(conditions: Sequence[Condition], features: Any) -> Array:
    """Which conditions hold for which rows, (n_conditions, n)."""
    met = [condition.holds(values_of(features, condition.column)) for condition in conditions]
    return np.array(met, dtype=bool).reshape(len(met), features.shape[0])


def values_of(features: Any, column: int) -> Array:
    """A column's float32 numbers, or its categories' whole codes with -1 for a missing value."""
    if is_sparse(features):
        return features[:, [column]].toarray().ravel()
    values = features.iloc[:, column].array
    return codes_of(values) if isinstance(values, pd.Categorical) else values.to_numpy()


def as_feature(values: Array, origin: float, scale: float) -> Array:
    with np.errstate(over="ignore"):
        return ((values - origin) / scale).astype(np.float32)
