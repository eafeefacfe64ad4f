"""How a model's training rows were spread, in counts from which drift can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.math.costs import regrets
from csopt._data.table.dataset import take_rows
from csopt._data.table.schema import Schema
from csopt._decide.policy import Decided
from csopt.protocols import Array

MOST_ROWS = 50_000
_BANDS, _MOST_VALUES, _FEWEST_OF_A_VALUE = 10, 30, 20


@dataclass(frozen=True)
class Histogram:
    marks: Array
    """Of numbers, the values at which a new band begins. Of categories, the common ones' codes."""
    counts: Array
    """Of each band or common category; of categories, then the others; last the missing values."""
    unseen: float = 0.0
    """Rows with a new category. In training, those with a category of their own stand for them."""

    @classmethod
    def of(cls, values: Any) -> Self:
        if not isinstance(values, pd.Categorical):
            present = np.sort(values[~np.isnan(values)])
            marks = present[np.arange(1, _BANDS * bool(len(present))) * len(present) // _BANDS]
            # A value that fills several bands, as zero often does, gets one to itself.
            after = np.searchsorted(present, marks[1:][marks[1:] == marks[:-1]], side="right")
            marks = np.setdiff1d([*marks, *present[after[after < len(present)]]], present[:1])
            return cls(marks, np.empty(0)).counting(values)
        sizes = np.bincount(values.codes[values.codes >= 0], minlength=1)
        common = np.argsort(-sizes, kind="stable")[:_MOST_VALUES]
        common = common[sizes[common] >= max(_FEWEST_OF_A_VALUE, len(values) / 100)]
        return replace(cls(common, np.empty(0)).counting(values), unseen=float(sum(sizes == 1)))

    def counting(self, values: Any, n_unseen: int = 0) -> Self:
        """Other rows in the same bins. Unseen categories read as missing, but count as others."""
        others = len(self.marks)
        if isinstance(values, pd.Categorical):
            places = np.full(len(values.categories) + 1, others)
            places[self.marks], places[-1] = np.arange(others), others + 1
            bins = places[values.codes]
        else:
            bins = np.searchsorted(self.marks, values, side="right")
            bins[np.isnan(values)] = others + 1
        counts = np.bincount(bins, minlength=others + 2).astype(float)
        counts[-2:] += n_unseen, -n_unseen
        return replace(self, counts=counts, unseen=n_unseen)

    def plus(self, other: Self) -> Self:
        return replace(self, counts=self.counts + other.counts, unseen=self.unseen + other.unseen)

    def to_state(self) -> list[Any]:
        return [self.marks.tolist(), self.counts.tolist(), self.unseen]

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        return cls(np.array(state[0] or np.empty(0, int)), np.array(state[1]), state[2])


@dataclass(frozen=True)
class Answers:
    """Sums over rows of what a model says of them."""

    proba: Array
    decisions: Array
    expected_cost: float
    stakes: Histogram
    """Of the most that a mistake on each row can cost."""

    @classmethod
    def of(cls, decided: Decided, costs: Array, like: Self | None = None) -> Self:
        stakes = np.zeros(len(decided.proba)) + regrets(costs).max(axis=(-2, -1))
        return cls(
            decided.proba.sum(axis=0),
            np.bincount(decided.decisions, minlength=costs.shape[-1]),
            float(decided.expected_cost.sum()),
            like.stakes.counting(stakes) if like else Histogram.of(stakes),
        )

    @property
    def n_rows(self) -> int:
        return int(self.decisions.sum())

    def plus(self, other: "Answers") -> "Answers":
        return Answers(
            self.proba + other.proba,
            self.decisions + other.decisions,
            self.expected_cost + other.expected_cost,
            self.stakes.plus(other.stakes),
        )


@dataclass(frozen=True)
class Profile:
    columns: Mapping[str, Histogram]
    rows_per_group: float = 1.0
    """Rows of one group are alike, so together they tell hardly more than one does."""
    importance: Mapping[str, float] = field(default_factory=dict)
    answers: Answers | None = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        features: Any,
        groups: Array | None = None,
        weights: Array | None = None,
    ) -> Self:
        rows = sample_of(features.shape[0])
        table = take_rows(features, rows) if schema.features else None
        columns = {one.name: Histogram.of(table[one.name].values) for one in schema.features}  # type: ignore[index]
        sizes = np.ones(1) if groups is None else np.bincount(groups)
        return cls(columns, float(sizes @ sizes / sizes.sum()))

    def to_state(self) -> dict[str, Any]:
        said = self.answers
        return {
            "columns": {name: one.to_state() for name, one in self.columns.items()},
            "rows_per_group": self.rows_per_group,
            "importance": dict(self.importance),
            "answers": said
            and [said.proba, said.decisions, said.expected_cost, said.stakes.to_state()],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        columns = {name: Histogram.from_state(one) for name, one in state["columns"].items()}
        said = state["answers"]
        answers = said and Answers(said[0], said[1], said[2], Histogram.from_state(said[3]))
        return cls(columns, state["rows_per_group"], state["importance"], answers)


def sample_of(n_rows: int) -> Array | slice:
    if n_rows <= MOST_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, MOST_ROWS, replace=False))
