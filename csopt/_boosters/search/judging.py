"""Which loss won, judged on validation rows that had no say in the choice.

The best of many trials is partly the luckiest. So the rows are dealt into parts, and each part
is decided by the trial and the round that were best on the other parts.
"""

from dataclasses import dataclass, replace

import numpy as np

from csopt._base.math.costs import cheapest, of_true_class, paid
from csopt._base.math.smoothing import bandwidth, log_loss, soft_decisions
from csopt._base.wording import amount, decimals_for
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import Splits
from csopt._evidence.intervals import Bootstrap
from csopt.protocols import Array

_PARTS = 10


class Judge:
    """The validation rows, fold after fold."""

    def __init__(self, data: Dataset, splits: Splits, seed: int) -> None:
        # A row that is validated twice is one piece of evidence.
        numbers = np.arange(len(data))
        groups = numbers if data.groups is None else data.groups
        self.rows = rows = replace(data, features=numbers, groups=groups).take(splits.validated)
        self.bootstrap = Bootstrap(rows, seed)
        units = self.bootstrap.units
        self.parts = np.random.default_rng([seed, 3]).permutation(units.max() + 1)[units] % _PARTS
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.shares = weights / weights.sum()
        self._own_costs, self._width = (
            of_true_class(rows.costs, rows.labels),
            bandwidth(rows.labels),
        )

    def rate(self, proba: Array) -> tuple[Array, Array]:
        """The smoothed cost without each part, then with all rows; and the decisions."""
        soft = soft_decisions(proba, self.rows.costs, self._width)
        by_row = np.einsum("nk,nk,n->n", soft, self._own_costs, self.shares)
        by_part = np.bincount(self.parts, by_row, _PARTS + 1)
        return by_part.sum() - by_part, cheapest(proba, self.rows.costs)

    def paid(self, decisions: Array) -> Array:
        return paid(self.rows.labels, decisions, self.rows.costs)

    def metrics(self, proba: Array) -> dict[str, float]:
        return {
            "cv_cost": float(self.shares @ self.paid(cheapest(proba, self.rows.costs))),
            "cv_log_loss": log_loss(proba, self.rows.labels, self.rows.weights),
        }


class Choices:
    """For each part, the decisions of whichever offer was best on the other parts."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.values = np.full(_PARTS + 1, np.inf)
        self.decisions = np.zeros(len(judge.parts), dtype=np.intp)

    def offer(self, values: Array, decisions: Array) -> bool:
        """Returns whether this offer is the best so far on all the rows."""
        better = values < self.values
        self.values = np.minimum(values, self.values)
        self.decisions = np.where(better[self._judge.parts], decisions, self.decisions)
        return bool(better[-1])

    def cost(self) -> float:
        return float(self._judge.shares @ self._judge.paid(self.decisions))


@dataclass(frozen=True)
class Duel:
    """The Bregman loss against the built-in one, each at its best."""

    saving: float
    interval: list[float] | None
    significant: bool

    @classmethod
    def of(cls, judge: Judge, bregman: Choices, built_in: Choices) -> "Duel":
        gaps = judge.paid(built_in.decisions) - judge.paid(bregman.decisions)
        tally = np.column_stack([gaps, np.ones(len(gaps))])
        with np.errstate(invalid="ignore"):  # A resample may hold no weight.
            resampled = judge.bootstrap.resampled(tally, lambda sums: sums[:, 0] / sums[:, 1])
        interval = judge.bootstrap.interval(resampled)
        is_clear = interval is not None and (interval[0] > 0 or interval[1] < 0)
        is_level = abs(judge.shares @ gaps) <= 1e-12 * (judge.shares @ np.abs(gaps))
        saving = 0.0 if is_level else float(judge.shares @ gaps)
        return cls(saving, interval, is_clear and judge.bootstrap.can_tell(gaps != 0))

    def in_words(self, R: float, bregman: float, built_in: float) -> str:
        winner, loser = f"Bregman loss at R = {R:.3g}", "built-in loss with the cheapest decision"
        if not self.saving:
            return f"The {loser} won a tie: both losses cost {amount(built_in)} a row."
        if self.saving < 0:
            winner, loser, bregman, built_in = loser, "Bregman loss", built_in, bregman
        decimals = max(decimals_for(built_in, 3), decimals_for(self.saving, 1))
        span = "too few rows for an interval"
        if self.interval:
            low, high = sorted(np.sign(self.saving) * end for end in self.interval)
            span = f"95% interval {low:z,.{decimals}f} to {high:z,.{decimals}f}"
        return (
            f"The {winner} won: it costs {bregman:z,.{decimals}f} a row in cross-validation, "
            f"and the {loser} {built_in:z,.{decimals}f}. The gap of "
            f"{abs(self.saving):,.{decimals}f} ({span}) "
            f"{'is more than' if self.significant else 'may be'} noise."
        )
