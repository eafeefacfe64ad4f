"""A model's decisions against others' on the same rows, with paired intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtrit

from csopt._base.result import Comparison, Test
from csopt._data.table.dataset import Dataset
from csopt._decide.goals.goal import Goal
from csopt.protocols import Array

_TAIL = 0.025
_RESAMPLES = 2_000
_MOST_UNITS = 500
_MOST_SUMS = 2_000_000
# With fewer, even a clean sweep is not significant in a sign test.
_FEWEST_DIFFERING_UNITS = 6


class Bootstrap:
    """One set of resamples for all contenders, so that their differences are paired.

    Rows that may depend on each other are drawn together: a group, or neighbours in time.
    """

    def __init__(self, data: Dataset, seed: int) -> None:
        rng = np.random.default_rng([seed, 2])
        self._weights = np.ones(len(data)) if data.weights is None else data.weights
        self.units = _units(data)
        n_units = int(self.units.max()) + 1
        # Sums of independent units are independent too, so pooling them loses little.
        self.n_units = min(n_units, _MOST_UNITS)
        self._pools = (rng.permutation(n_units) % self.n_units)[self.units]
        draws = rng.integers(self.n_units, size=(_RESAMPLES, self.n_units))
        draws += self.n_units * np.arange(_RESAMPLES)[:, None]
        self._counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) * 1.0

    def resampled(
        self, tally: Any, score_of: Callable[[Array], Array], among: Array | float = 1.0
    ) -> Array:
        """The score of the rows' weighted terms in each resample, over those `among`."""
        rows = np.arange(len(self._pools))
        by_pool = sparse.csr_matrix((self._weights * among, (self._pools, rows)))
        sums = by_pool @ tally
        # The cells of hundreds of classes would not fit in memory for all resamples at once.
        n_blocks = math.ceil(_RESAMPLES * sums.shape[1] / _MOST_SUMS)
        return np.concatenate(
            [score_of(part @ sums) for part in np.array_split(self._counts, n_blocks)]
        )

    def interval(self, resampled: Array) -> list[float] | None:
        """A 95% percentile interval, widened as a t interval is when the units are few."""
        n = self.n_units
        resampled = resampled[~np.isnan(resampled)]
        if n < 2 or not len(resampled):
            return None
        tail = ndtr(math.sqrt(n / (n - 1)) * stdtrit(n - 1, _TAIL))
        return np.quantile(resampled, [tail, 1 - tail]).tolist()

    def can_tell(self, differs: Array) -> bool:
        """Whether two contenders disagree often enough for their difference to mean anything."""
        return len(np.unique(self.units[differs & (self._weights > 0)])) >= _FEWEST_DIFFERING_UNITS


def _units(data: Dataset) -> Array:
    if data.groups is not None:
        return np.unique(data.groups, return_inverse=True)[1]
    if data.times is None:
        return np.arange(len(data))
    return np.argsort(np.argsort(data.times, kind="stable")) // math.ceil(len(data) ** (1 / 3))


@dataclass(frozen=True)
class PairedComparison:
    goal: Goal
    rows: Dataset
    decisions: Array
    bootstrap: Bootstrap
    among: Array | None = None
    """The rows that count, if not all."""

    def own(self) -> Test:
        score, resampled = self._own
        return {**self.goal.scale.scored(score), "interval": self.bootstrap.interval(resampled)}

    def against(self, decisions: Array) -> Comparison:
        """The baseline's score, and the saving, which is above 0 when the model is better."""
        (own, own_resampled), (other, resampled) = self._own, self._scores(decisions)
        sign = self.goal.scale.sign
        interval = self.bootstrap.interval(sign * (own_resampled - resampled))
        one_sided = interval is not None and (interval[0] > 0 or interval[1] < 0)
        differs = (decisions != self.decisions) & (True if self.among is None else self.among)
        return {
            **self.goal.scale.scored(other),
            "saving": sign * (own - other) + 0.0,
            "saving_interval": interval,
            "significant": one_sided and self.bootstrap.can_tell(differs),
        }

    def error(self, decisions: Array) -> float:
        """The standard error of the saving against a baseline."""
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
