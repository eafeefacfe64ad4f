"""The built-in measures. Each is registered in `csopt.goals`, as a plugin's would be."""

from abc import ABC, abstractmethod

import numpy as np

from csopt.protocols import Array

_NUDGE = 1e-6


class _OfTotals(ABC):
    """A measure of each class's hits, rows and decisions, whose gradient takes two probes."""

    @abstractmethod
    def _of(self, hits: Array, real: Array, made: Array) -> Array:
        """Classes lie along the last axis."""

    def __call__(self, confusion: Array) -> float:
        return float(self._of(*_totals(confusion)))

    def gradient(self, confusion: Array) -> Array:
        hits, real, made = _totals(confusion)
        step = _NUDGE * real.min()
        nudges, now = step * np.eye(len(hits)), self._of(hits, real, made)
        by_hit, by_made = self._of(hits + nudges, real, made), self._of(hits, real, made + nudges)
        return (np.diag(by_hit - now) + (by_made - now)) / step


class MacroF1(_OfTotals):
    """The mean of the classes' F1."""

    title = "macro-F1"

    def _of(self, hits: Array, real: Array, made: Array) -> Array:
        return np.mean(_over(2 * hits, real + made), axis=-1, where=real + made > 0)


class BalancedAccuracy(_OfTotals):
    """The mean of the classes' recalls."""

    title = "balanced accuracy"

    def _of(self, hits: Array, real: Array, made: Array) -> Array:
        return np.mean(_over(hits, real), axis=-1, where=real > 0)


class GeometricMean(_OfTotals):
    """The geometric mean of the classes' recalls."""

    title = "G-mean of recalls"

    def _of(self, hits: Array, real: Array, made: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.exp(np.mean(np.log(_over(hits, real)), axis=-1, where=real > 0))


class Matthews(_OfTotals):
    """Matthews' correlation of decisions and classes."""

    title = "Matthews correlation"

    def _of(self, hits: Array, real: Array, made: Array) -> Array:
        # Each total is summed afresh, so that a constant decision has a spread of exactly 0.
        spreads = [(x * (x.sum(-1, keepdims=True) - x)).sum(-1) for x in (real, made)]
        return _over(hits.sum(-1) * real.sum() - made @ real, np.sqrt(spreads[0] * spreads[1]))


class Kappa:
    """Cohen's kappa: agreement beyond chance."""

    title = "Cohen's kappa"

    def __call__(self, confusion: Array) -> float:
        penalties, by_chance = self._disagreement(confusion)
        expected = by_chance @ confusion.sum(axis=0)
        return float(1 - (penalties * confusion).sum() / expected) if expected else 0.0

    def gradient(self, confusion: Array) -> Array:
        penalties, by_chance = self._disagreement(confusion)
        return ((1 - self(confusion)) * by_chance - penalties) / (by_chance @ confusion.sum(axis=0))

    def _disagreement(self, confusion: Array) -> tuple[Array, Array]:
        """The penalty of each cell, and that of each decision if it is made at random."""
        places = np.arange(len(confusion))
        penalties = self._penalty(places[:, None] - places)
        return penalties, confusion.sum(axis=1) @ penalties / confusion.sum()

    def _penalty(self, steps: Array) -> Array:
        return 1.0 * (steps != 0)


class QuadraticKappa(Kappa):
    """Kappa for ordered classes: a mistake counts by the square of its distance."""

    title = "quadratic kappa"
    ordered = True

    def _penalty(self, steps: Array) -> Array:
        return steps**2.0


class Jaccard:
    """The hits among the rows that are positive or flagged."""

    title = "Jaccard index"

    def __call__(self, confusion: Array) -> float:
        return float(_over(confusion[-1, -1], confusion[-1].sum() + confusion[:-1, -1].sum()))


class Precision:
    """The hits among the flagged rows, at the recall of task.at_recall."""

    title = "precision"

    def __call__(self, confusion: Array) -> float:
        return float(_over(confusion[-1, -1], confusion[:, -1].sum()))


class Recall:
    """The hits among the positive rows, at the precision of task.at_precision."""

    title = "recall"

    def __call__(self, confusion: Array) -> float:
        return float(_over(confusion[-1, -1], confusion[-1].sum()))


def _totals(confusion: Array) -> tuple[Array, Array, Array]:
    return confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)


def _over(above: Array, below: Array) -> Array:
    """0 for 0 over 0, as in scikit-learn."""
    return (below > 0) * above / np.where(below > 0, below, 1.0)
