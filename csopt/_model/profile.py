"""How a model's training rows were spread, in counts from which drift can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from csopt._base.math.costs import regrets
from csopt._base.states import stored_fields
from csopt._data.table.schema import Schema
from csopt._decide.policy import Decided
from csopt._model.histogram import Histogram
from csopt.protocols import Array


@dataclass(frozen=True)
class Answers:
    """Weighted sums over rows of what a model says of them."""

    proba: Array
    decisions: Array
    expected_cost: float
    stakes: Histogram
    """Of the most that a mistake on each row can cost."""

    @classmethod
    def of(
        cls, decided: Decided, costs: Array, weights: Array | None, like: Self | None = None
    ) -> Self:
        stakes = np.zeros(len(decided.proba)) + regrets(costs).max(axis=(-2, -1))
        each = np.ones(len(stakes)) if weights is None else weights
        return cls(
            each @ decided.proba,
            np.bincount(decided.decisions, each, costs.shape[-1]),
            float(each @ decided.expected_cost),
            like.stakes.counting(stakes, weights) if like else Histogram.of(stakes, weights),
        )

    @property
    def weight(self) -> float:
        return float(self.decisions.sum())

    def plus(self, other: "Answers") -> "Answers":
        return Answers(
            self.proba + other.proba,
            self.decisions + other.decisions,
            self.expected_cost + other.expected_cost,
            self.stakes.plus(other.stakes),
        )

    def to_state(self) -> list[Any]:
        return list(stored_fields(self).values())

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        return cls(state[0], state[1], state[2], Histogram.from_state(state[3]))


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
        columns = {
            one.name: Histogram.of(features[one.name].values, weights) for one in schema.features
        }
        sizes = np.ones(1) if groups is None else np.bincount(groups)
        return cls(columns, float(sizes @ sizes / sizes.sum()))
