"""The least mean cost, under the user's prices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from csopt._base.math.costs import best_constant, paid
from csopt._base.math.smoothing import smoothed_cost
from csopt._base.records import Scale
from csopt._base.spec import RunSpec
from csopt._decide.goals.goal import Forecast, Goal, Rule, ratio
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.target import Target


class LeastCost(Goal):
    name = "cost"
    uses_costs = True
    scale = Scale()
    baseline_titles: ClassVar[Mapping[str, str]] = {
        "cost_blind": "a model that ignores the costs",
        "cross_entropy": "cross-entropy with the cheapest decision",
    }

    @classmethod
    def of(cls, spec: RunSpec, target: Target, rows: Dataset) -> Self:
        return cls()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls()

    def tally(self, labels: Array, decisions: Array, costs: Array) -> Array:
        return np.column_stack([paid(labels, decisions, costs), np.ones(len(labels))])

    def score_of(self, sums: Array) -> Array:
        return ratio(sums)

    def rule(self, forecast: Forecast) -> Rule:
        return Rule(forecast.costs)

    def criterion(self, forecast: Forecast) -> float:
        return smoothed_cost(forecast.proba, forecast.labels, forecast.costs, forecast.weights)

    def constant(self, rows: Dataset) -> int:
        return best_constant(rows.labels, rows.costs, rows.weights)

    def in_words(self, score: str, interval: str = "") -> str:
        return f"costs {score} a row{interval}"
