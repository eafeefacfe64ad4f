"""The search for the costs whose cheapest decisions score highest on a measure.

The best rule is the cheapest under the measure's own gradient at that rule's confusion matrix
(Narasimhan et al., 2015). Each step moves the costs part of the way to that gradient. Averaging
the costs, where Frank-Wolfe averages the rules, ends in one matrix even if the measure has kinks.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy

from csopt._base.errors import CsoptError
from csopt._base.math.costs import cheapest, regrets, zero_one
from csopt._decide.goals.goal import Forecast, Rule
from csopt.protocols import Array

_SLIVER, _NUDGE = 1e-12, 1e-4
_MOST_STEPS = 30
_SETTLED = 0.01
_MOST_ROWS = 15_000
_ROWS_TO_TRUST_LABELS = 200
_FACTORS = (4.0, 2.0, 1.4, 1.15)
_MOST_CLASSES_TO_LIST = 4


@dataclass(frozen=True)
class CheckedMeasure:
    """Anybody's code, called with care. It is shown the classes of a matrix in `order`."""

    name: str
    function: Any
    order: tuple[int, ...]

    @property
    def has_gradient(self) -> bool:
        return hasattr(self.function, "gradient")

    def __call__(self, confusion: Array) -> float:
        shown = self._shown(confusion)
        value = self._call(self.function, shown)
        if isinstance(value, Real) and math.isnan(value):
            # A class that is absent, or never decided, makes a plain formula divide 0 by 0.
            value = self._call(self.function, shown + _SLIVER * shown.sum())
        if not isinstance(value, Real) or not math.isfinite(value):
            raise self._fault(f"gave {value!r:.80}", shown)
        return float(value)

    def check_varies(self, counts: Array) -> None:
        """Refuse a measure that is the same however rows of these classes are decided."""
        n_classes, rng = len(counts), np.random.default_rng(0)
        right, guesses = np.eye(n_classes), rng.dirichlet(np.ones(n_classes), (3, n_classes))
        ways = [right, np.roll(right, 1, axis=1), right[[0] * n_classes], *guesses]
        values = [self(counts[:, None] * way) for way in ways]
        if np.ptp(values) <= _SLIVER * abs(values[0]):
            raise CsoptError(
                f"The measure {self.name!r} gives {values[0]:g} whether the rows are decided "
                "rightly, wrongly or at random, so it cannot choose a model. Check its formula; "
                "it takes one array of weighted counts, [true][decision]."
            )

    def implied_costs(self, confusion: Array) -> Array:
        """What each mistake takes off the measure at this matrix; 1 a row on average, or all 0."""
        real = confusion.sum(axis=1) + _SLIVER * confusion.sum()
        inside = confusion + _NUDGE * real[:, None] / len(real)
        slopes = np.empty_like(inside)
        if self.has_gradient:
            shown = self._shown(inside)
            slopes[np.ix_(self.order, self.order)] = self._call(self.function.gradient, shown)
            if not np.isfinite(slopes).all():
                raise self._fault("has a gradient that is not finite", shown)
        else:
            now = self(inside)
            for cell in np.ndindex(inside.shape):
                moved, step = inside.copy(), _NUDGE * real[cell[0]]
                moved[cell] += step
                slopes[cell] = (self(moved) - now) / step
        costs = regrets(-slopes)
        return costs / (np.average(costs.mean(axis=1), weights=real) or 1.0)

    def _shown(self, confusion: Array) -> Array:
        return confusion.take(self.order, axis=0).take(self.order, axis=1)

    def _call(self, function: Any, confusion: Array) -> Any:
        try:
            with np.errstate(all="ignore"):
                value = function(confusion.copy())
        except Exception as error:
            raise self._fault(f"failed ({type(error).__name__}: {error})", confusion) from error
        return value[()] if isinstance(value, np.ndarray) else value

    def _fault(self, what: str, confusion: Array) -> CsoptError:
        cells = f" {confusion.round(1).tolist()}" if len(confusion) <= 4 else ""
        return CsoptError(
            f"The measure {self.name!r} {what} for the confusion matrix{cells or ' of a fit'}. "
            "A measure takes one array of weighted counts, [true][decision], in which any cell "
            "may be 0, and returns one finite number."
        )


def search_costs(measure: CheckedMeasure, forecast: Forecast) -> Rule:
    """A local search, from the likeliest class and from classes that weigh the same."""
    walk = _Walk(measure, forecast)
    even = zero_one(len(walk.real))
    confusion = (walk.step(even) + walk.step(even / walk.real[:, None])) / 2
    costs = measure.implied_costs(confusion)
    for count in range(_MOST_STEPS if costs.any() else 0):
        before, confusion = confusion, walk.step(costs)
        if count and (abs(confusion - before).sum(axis=1) < 2 * _SETTLED * walk.real).all():
            break
        costs = costs + (measure.implied_costs(confusion) - costs) / (count + 3)
    if not measure.has_gradient:
        # Probing for a slope is blind to steps and cliffs, so each class's stakes are varied too.
        for factor in _FACTORS:
            for label, change in np.ndindex(len(even), 2):
                varied = walk.best.copy()
                varied[label] *= factor if change else 1 / factor
                walk.step(varied, only_if_better=True)
    return Rule(walk.best, report={"fits": walk.steps})


def tidy(costs: Array) -> Array:
    """Costs that read well: the middling mistake costs 1, and each has four digits."""
    costs = regrets(costs)
    if not costs.any():
        return zero_one(len(costs))
    costs = costs / np.quantile(costs[costs > 0], 0.5, method="lower")
    shift = 10.0 ** (3 - np.floor(np.log10(np.maximum(costs, 1e-15))))
    return np.round(costs * shift) / shift


class _Walk:
    """The costs tried so far, all judged on one sample of the rows."""

    def __init__(self, measure: CheckedMeasure, forecast: Forecast) -> None:
        labels, n_classes = forecast.labels, forecast.proba.shape[1]
        counts = np.bincount(labels, minlength=n_classes)
        chances = np.minimum(_MOST_ROWS / n_classes / counts[labels], 1.0)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances)
        weights = (1.0 if forecast.weights is None else forecast.weights[rows]) / chances[rows]
        # A small class's few labels are noisier than what the probabilities expect of it.
        trust = counts / (counts + _ROWS_TO_TRUST_LABELS)
        self._proba = forecast.proba[rows]
        self._truth = self._proba * (1 - trust)
        self._truth[np.arange(len(rows)), labels[rows]] += trust[labels[rows]]
        self._truth *= weights[:, None]
        self._measure, self._highest = measure, -np.inf
        self.real = self._truth.sum(axis=0) + 1e-9 * weights.sum()
        self.best = zero_one(n_classes)
        self.steps: list[dict[str, float]] = []

    def step(self, costs: Array, *, only_if_better: bool = False) -> Array:
        """Try these costs, and return their confusion matrix."""
        costs, n_rows = tidy(costs), len(self._proba)
        chosen = (np.ones(n_rows), cheapest(self._proba, costs), np.arange(n_rows + 1))
        confusion = (scipy.sparse.csc_array(chosen, (len(costs), n_rows)) @ self._truth).T
        score = self._measure(confusion)
        if score > self._highest:
            self.best, self._highest = costs, score
        elif only_if_better:
            return confusion
        cells = np.ndenumerate(costs) if len(costs) <= _MOST_CLASSES_TO_LIST else ()
        listed = {
            f"cost_{true}_{made}": float(cost) for (true, made), cost in cells if true != made
        }
        self.steps.append({"score": score, "best_score": self._highest, **listed})
        return confusion
