"""The cost metric that goes with a booster objective."""

import math
import threading
import weakref
import zlib
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import cheapest, paid
from csopt._base.messages import warn
from csopt._boosters.prices import Prices
from csopt._boosters.training import Call, Library
from csopt._learners.derivatives import probabilities
from csopt.protocols import Array

SINCE_LAST_GRADIENT = threading.local()
"""A checksum of each evaluation set's scores. Boosters copy objectives, so no instance knows."""


class CostMetric:
    """The mean cost of the cheapest decisions, as a booster's evaluation metric."""

    def __init__(self, objective: Library, prices: list[Prices]) -> None:
        self._objective, self._given = objective, prices
        lengths = [len(each.values) if each.per_row else None for each in prices]
        if len(set(lengths)) < len(lengths):
            raise CsoptError(
                "Evaluation sets are matched to their costs by length, and two of these costs "
                "fit the same sets. Evaluate on one of them."
            )
        # XGBoost passes a metric on as text with six decimals, which would erase tiny prices.
        regret = (prices[0] if prices else objective._prices).typical_regret()
        exponent = 3 * math.ceil(-math.log10(regret) / 3) if 0 < regret < 0.1 else 0
        self._unit = 10.0**exponent
        self.__name__ = f"cost_per_1e{exponent}_rows" if exponent else "cost"
        self._label_sums: dict[int, int] = {}
        self._numbered: weakref.WeakKeyDictionary[Any, Array] = weakref.WeakKeyDictionary()

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        objective, call = self._objective, Call.read(first, second, sample_weight)
        labels = objective._prices.booster_labels(call.labels)
        _doubt_the_loss(call)
        proba = probabilities(objective._shaped(call.margins, len(labels)))
        costs = self._costs(call, labels)
        weights = np.ones(len(labels)) if call.weights is None else call.weights.astype(float)
        by_row = paid(labels, cheapest(proba, costs), costs)
        cost, weight = objective._total(np.array([by_row @ weights, weights.sum()]))
        value = float(self._unit * cost / (weight or 1.0))
        return objective._report(self.__name__, value, native=call.data is not None)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_label_sums": {}, "_numbered": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _numbered=weakref.WeakKeyDictionary())

    def _costs(self, call: Call, labels: Array) -> Array:
        objective, n_rows = self._objective, len(labels)
        own = objective._prices
        for prices in sorted(self._given, key=lambda each: not each.per_row):
            if not prices.per_row:
                return prices.values
            if len(prices.values) == n_rows:
                self._insist_on_one_set(labels)
                return prices.of_rows(n_rows, None, "")
        if not (own.per_row or self._given) or not n_rows:
            return own.of_rows(n_rows, None, "")
        if call.data is not None and call.data in self._numbered:
            return self._numbered[call.data]
        numbers = None if call.data is None else objective._row_numbers(call.data)
        if numbers is None or not own.per_row:
            raise CsoptError(
                f"The metric has no costs for an evaluation set of {n_rows:,} rows. Give it the "
                "per-row costs of each set: objective.metric(train_costs, valid_costs)."
            )
        return self._numbered.setdefault(call.data, own.of_rows(n_rows, numbers, ""))

    def _insist_on_one_set(self, labels: Array) -> None:
        checksum = zlib.crc32(labels.tobytes())
        if self._label_sums.setdefault(len(labels), checksum) != checksum:
            raise CsoptError(
                f"Two evaluation sets have {len(labels):,} rows, so the metric cannot tell whose "
                "per-row costs it holds. Evaluate on one of them."
            )


def _doubt_the_loss(call: Call) -> None:
    """Scores from 0 to 1 that change without a call of an objective come from a built-in loss."""
    if ((call.margins >= 0) & (call.margins <= 1)).all():
        rows, scores = (zlib.crc32(part.tobytes()) for part in (call.labels, call.margins))
        if vars(SINCE_LAST_GRADIENT).setdefault(f"{id(call.data)} {rows}", scores) != scores:
            warn(
                "objective.metric() reads margins, but under its own loss the booster hands it "
                "probabilities, so these costs are wrong. Train with the objective too; for the "
                "log loss, make it with loss='cross_entropy'."
            )
