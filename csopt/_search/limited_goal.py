"""A goal under the limits that the model will decide with."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from csopt._base.math.costs import cheapest
from csopt._base.math.smoothing import bandwidth, soft_decisions
from csopt._base.records import TrialRecord
from csopt._base.spec import DecideSpec
from csopt._data.loading.training import TrainingData
from csopt._decide.constraints import Constraints
from csopt._decide.goals.goal import Forecast, Goal
from csopt._decide.settings import batch_size, settings_for
from csopt.protocols import Array


@dataclass(frozen=True)
class GoalWithLimits:
    goal: Goal
    limits: Constraints = field(default_factory=Constraints)

    @classmethod
    def of(cls, goal: Goal, data: TrainingData, decide: DecideSpec, batch: float | None) -> Self:
        """`batch` is the number of rows that share a capacity, if not all the training rows."""
        settings = settings_for(decide, data)
        shares = [] if settings.share is None else [settings.share]
        if settings.capacity is not None:
            shares.append(settings.capacity / (batch or batch_size(decide, data.rows, data.schema)))
        return cls(goal, Constraints.of(settings, data.rows, min(shares, default=None)))

    @property
    def key(self) -> str | None:
        """Trials can be compared only if their keys are equal."""
        amounts = np.round(self.limits.amounts, 9) + 0.0
        return hashlib.sha256(amounts.tobytes()).hexdigest()[:12] if self.limits else None

    def criterion(self, forecast: Forecast) -> float:
        """The goal's own, or that of smoothed decisions which keep to the limits."""
        if not self.limits:
            return self.goal.criterion(forecast)
        goal, costs = self.goal, self.goal.rule(forecast).costs
        soften = partial(soft_decisions, forecast.proba, width=bandwidth(forecast.labels))
        shares = soften(costs + self.limits.surcharge(forecast, costs, soften))
        shares *= 1.0 if forecast.weights is None else forecast.weights[:, None]
        sums = sum(
            share @ goal.tally(forecast.labels, np.full(len(share), decision), costs)
            for decision, share in enumerate(shares.T)
        )
        return goal.scale.smoothed(float(goal.score_of(np.atleast_2d(sums))[0]))

    def decisions(self, forecast: Forecast, costs: Array) -> Array:
        return cheapest(forecast.proba, costs + self.limits.surcharge(forecast, costs))

    def realised(self, forecast: Forecast, costs: Array, edges: Sequence[int] = ()) -> list[float]:
        """The score of deciding by `costs` on all the rows, then on each run between `edges`."""
        tally = self.goal.tally(forecast.labels, self.decisions(forecast, costs), costs)
        weights = np.ones(len(forecast.labels)) if forecast.weights is None else forecast.weights
        spans = [(0, len(weights)), *pairwise(edges)]
        sums = [weights[start:end] @ tally[start:end] for start, end in spans]
        return self.goal.score_of(np.array(sums)).tolist()


def stale_warnings(limited_goal: GoalWithLimits, records: Sequence[TrialRecord]) -> list[str]:
    key = limited_goal.key
    n_stale = sum(record.scores.limits != key for record in records if record.scores)
    warning = (
        f"{n_stale} of the {len(records)} trials were scored under other decide keys, and the "
        "search's charts show those scores. Further trials are steered by the present keys."
    )
    return [warning] if n_stale else []
