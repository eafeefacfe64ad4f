"""Which loss won, judged on validation rows that had no say in the choice.

The best of many trials is partly the luckiest. So the rows are dealt into parts, and each part
is decided by the trial and the round that were best on the other parts.
"""

from dataclasses import replace

import numpy as np

from csopt._base.math.costs import cheapest, of_true_class, paid
from csopt._base.math.smoothing import bandwidth, log_loss, soft_decisions
from csopt._base.wording import amount
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import Splits
from csopt._decide.goals.cost import LeastCost
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.verdict import comparison_in_words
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


def duel(judge: Judge, bregman: Choices, built_in: Choices, R: float) -> tuple[bool, str]:
    """Whether the Bregman loss beat the built-in one, each at its best, and that in words."""
    sides = [
        (f"Bregman loss at R = {R:.3g}", bregman),
        ("built-in loss with the cheapest decision", built_in),
    ]
    is_ahead = built_in.cost() - bregman.cost() > 1e-12 * abs(built_in.cost())
    (winner, best), (loser, other) = sides if is_ahead else sides[::-1]
    paired = PairedComparison(LeastCost(), judge.rows, best.decisions, judge.bootstrap)
    gap = paired.against(other.decisions) | {"in_doubt": False}
    return is_ahead, (
        f"The {winner} won: it costs {amount(best.cost())} a row in cross-validation. "
        + comparison_in_words(f"the {loser} ({amount(other.cost())})", gap, LeastCost.scale)
    )
