"""Limits as prices: what a share, a capacity and floors add to the costs.

Each limit says that the mean of some amount, `[true][decision]`, stays at or under 0. The best
rule under it is the cheapest decision once a multiple of that amount is added to the costs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from csopt._base.math.costs import cheapest, regrets
from csopt._data.table.dataset import Dataset
from csopt._decide.floors import Scored, recall_threshold
from csopt._decide.goals.goal import Forecast
from csopt._decide.settings import Settings
from csopt.protocols import Array

_DOUBLINGS, _HALVINGS = 14, 16


@dataclass(frozen=True)
class Constraints:
    amounts: tuple[Array, ...] = ()

    @classmethod
    def of(cls, settings: Settings, rows: Dataset, share: float | None) -> Self:
        """`share` is the most that may get the limited decision, a capacity included."""
        shape, floors, amounts = rows.costs.shape[-2:], settings.floors, []
        if floors:
            is_label, is_flag = np.eye(shape[0])[floors.label], np.eye(shape[1])[floors.decision]
            if floors.precision:
                amounts.append(np.outer(floors.precision - is_label, is_flag))
            if floors.recall:
                recall = _with_margin(floors.recall, floors.confidence, rows, floors.label)
                amounts.append(np.outer(is_label, recall - is_flag))
        if share is not None and share < 1:
            amounts.append(np.tile(np.eye(shape[1])[settings.limited] - share, (shape[0], 1)))
        return cls(tuple(amounts))

    def __bool__(self) -> bool:
        return bool(self.amounts)

    def surcharge(
        self, forecast: Forecast, costs: Array, decide: Callable[[Array], Array] | None = None
    ) -> Array:
        """The least that must be added to `costs`, (J, K), for the rows to keep to the limits.

        `decide` turns costs into each decision's share of each row; by default the cheapest
        takes all. A later limit overrules an earlier one.
        """
        added = np.zeros(costs.shape[-2:])
        one_hot = np.eye(costs.shape[-1])
        shares_under = decide or (lambda prices: one_hot[cheapest(forecast.proba, prices)])
        stake = float(regrets(costs).max(axis=(-2, -1)).mean()) or 1.0

        def is_kept(amount: Array, price: float) -> bool:
            shares = shares_under(costs + added + price * amount)
            spent = np.einsum("nk,nk->n", shares, amount[forecast.labels])
            return bool(np.average(spent, weights=forecast.weights) <= 1e-12)

        for each in self.amounts:
            added += _least(partial(is_kept, each), stake) * each
        return added


def price_of_share(savings: Array, weights: Array | None, share: float) -> float:
    """The least price at which the rows that would still save something keep to the share."""
    order = np.argsort(-savings)
    reached = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    n_admitted = np.searchsorted(reached, share * reached[-1] * (1 + 1e-12), side="right")
    if n_admitted == len(order) or savings[order[n_admitted]] < 0:
        return 0.0
    refused = savings[order[n_admitted]]
    # Halfway to the last row that is admitted, so that rounding elsewhere decides no tie.
    above = savings[savings > refused + 1e-9 * abs(refused)]
    return float((refused + above.min()) / 2 if len(above) else refused * (1 + 1e-6) + 1e-12)


def _least(is_kept: Callable[[float], bool], start: float) -> float:
    if is_kept(0.0):
        return 0.0
    low, high = 0.0, start
    for _ in range(_DOUBLINGS):
        if is_kept(high):
            break
        low, high = high, 2 * high
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if is_kept(middle) else (middle, high)
    return high


def _with_margin(floor: float, confidence: float, rows: Dataset, label: int) -> float:
    """The recall that these rows must show for the floor to hold on new ones."""
    hits, ranks = rows.labels == label, np.random.default_rng(0).random(len(rows))
    threshold = recall_threshold(Scored(ranks, hits, rows.weights, rows.groups), floor, confidence)
    weights = None if rows.weights is None else rows.weights[hits]
    return float(np.average(ranks[hits] >= threshold, weights=weights))


def next_best(expected: Array, limited: int) -> tuple[Array, Array]:
    """Each row's cheapest other decision, and what `limited` would save over it."""
    others = expected.copy()
    others[:, limited] = np.inf
    return others.argmin(axis=1), others.min(axis=1) - expected[:, limited]


class Shortlist:
    """The rows with the greatest savings in each group; the earlier row wins a tie.

    It holds `capacity + 1` rows of a group at most, however many are offered.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._rows = self._groups = self._ranks = np.empty(0, dtype=np.intp)
        self._savings = np.empty(0)

    def offer(self, rows: Array, savings: Array, groups: Array) -> None:
        """`rows` are positions in the whole input, and `groups` whole numbers."""
        rows = np.concatenate([self._rows, rows])
        savings = np.concatenate([self._savings, savings])
        groups = np.concatenate([self._groups, groups])
        order = np.lexsort((rows, -savings, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        kept, self._ranks = order[ranks <= self.capacity], ranks[ranks <= self.capacity]
        self._rows, self._savings, self._groups = rows[kept], savings[kept], groups[kept]

    def admitted(self) -> Array:
        """The positions of the rows that fit, in rising order."""
        return np.sort(self._rows[self._ranks < self.capacity])

    def worth_of_one_more(self) -> dict[int, float]:
        """For each group that turned a row away, the saving of the best such row."""
        first = self._ranks == self.capacity
        return dict(zip(self._groups[first].tolist(), self._savings[first].tolist(), strict=True))
