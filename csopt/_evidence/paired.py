"""A model's decisions against others' on the same rows, with paired intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from csopt._data.table.dataset import Dataset
from csopt._decide.goals.goal import Goal
from csopt._evidence.intervals import Bootstrap
from csopt.protocols import Array


@dataclass(frozen=True)
class PairedComparison:
    goal: Goal
    rows: Dataset
    decisions: Array
    bootstrap: Bootstrap
    among: Array | None = None
    """The rows that count, if not all."""

    def own(self) -> dict[str, Any]:
        score, resampled = self._own
        return {self.goal.scale.key: score, "interval": self.bootstrap.interval(resampled)}

    def against(self, decisions: Array) -> dict[str, Any]:
        """The rival's score, and the saving, which is above 0 when the model is better."""
        (own, own_resampled), (other, resampled) = self._own, self._scores(decisions)
        sign = self.goal.scale.sign
        interval = self.bootstrap.interval(sign * (own_resampled - resampled))
        one_sided = interval is not None and (interval[0] > 0 or interval[1] < 0)
        differs = (decisions != self.decisions) & (True if self.among is None else self.among)
        return {
            self.goal.scale.key: other,
            "saving": sign * (own - other) + 0.0,
            "saving_interval": interval,
            "significant": one_sided and self.bootstrap.can_tell(differs),
        }

    def error(self, decisions: Array) -> float:
        """The standard error of the saving against a rival."""
        return float(np.std(self._own[1] - self._scores(decisions)[1]))

    @cached_property
    def _own(self) -> tuple[float, Array]:
        return self._scores(self.decisions)

    def _scores(self, decisions: Array) -> tuple[float, Array]:
        """The score, and its value in each resample."""
        goal, rows = self.goal, self.rows
        among = np.ones(len(rows)) if self.among is None else self.among * 1.0
        weights = among if rows.weights is None else among * rows.weights
        tally = goal.tally(rows.labels, decisions, rows.costs)
        score = float(goal.score_of(weights[None] @ tally)[0])
        return score, self.bootstrap.resampled(tally, goal.score_of, among)
