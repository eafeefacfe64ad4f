"""The F-measure as a function of errors, and the costs a(t) whose level lines it shares.

One class is the background; a row is *flagged* when it is given any other. With two classes the
background is the negative class.
"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.smoothing import bandwidth, soft_decisions
from csopt.protocols import Array

_SMALLEST_T = 1e-9


@dataclass(frozen=True)
class Totals:
    """The rows that errors are counted on. Counts are sums of row weights."""

    positives: float
    negatives: float
    """The most false positives there can be."""
    beta: float = 1.0

    def f_measure(self, fn: Any, fp: Any) -> Any:
        """Of numbers or arrays; 0 if there is nothing to find and nothing is flagged."""
        full = 1 + self.beta**2
        total = np.maximum(full * self.positives - fn + fp, np.finfo(float).tiny)
        return np.clip(full * (self.positives - fn) / total, 0.0, 1.0)

    def cost(self, t: Any, fn: Any, fp: Any) -> Any:
        """The total cost of these errors under a(t)."""
        return (1 + self.beta**2 - t) * fn + t * fp


@dataclass(frozen=True)
class Errors:
    """One fit's errors, and those of other thresholds on its scores."""

    fn: float
    fp: float
    others: Array = field(default_factory=lambda: np.empty((0, 2)))
    """(m, 2): FN and FP at each threshold that is the cheapest under some costs."""
    cuts: Array = field(default_factory=lambda: np.empty(0))
    """(m,): those thresholds. The fit's own is 0."""

    def best_cut(self, totals: Totals) -> tuple[float, float]:
        """The highest F of any threshold, and that threshold; the fit's own on a tie."""
        values = totals.f_measure(*self.profiles().T)
        return float(values.max()), float(np.append(0.0, self.cuts)[values.argmax()])

    def profiles(self) -> Array:
        return np.vstack([[self.fn, self.fp], self.others])


@dataclass(frozen=True)
class FMeasure:
    """F-beta of the positive class, or scikit-learn's micro-F over all but the background."""

    beta: float = 1.0
    n_classes: int = 2
    background: int = 0

    def __post_init__(self) -> None:
        check_beta(self.beta)

    def costs(self, t: float) -> Array:
        """a(t) as `[true][decision]`."""
        true, made = np.indices((self.n_classes,) * 2)
        missed, false = self._mistakes(true, made)
        return (1 + self.beta**2 - t) * missed + t * false

    def class_weights(self, t: float) -> Array:
        """a(t) for a learner that takes only weights."""
        return np.where(np.arange(self.n_classes) == self.background, t, 1 + self.beta**2 - t)

    def totals(self, labels: Array, weights: Array | None = None) -> Totals:
        by_class = np.bincount(labels, weights, self.n_classes).astype(float)
        can_be_false = self._mistakes(*np.indices((self.n_classes,) * 2))[1].any(axis=1)
        positives = np.delete(by_class, self.background).sum()
        return Totals(float(positives), float(by_class @ can_be_false), self.beta)

    def errors(self, labels: Array, decisions: Array, weights: Array | None = None) -> Errors:
        weights = np.ones(len(labels)) if weights is None else weights
        missed, false = self._mistakes(labels, decisions)
        return Errors(float(weights @ missed), float(weights @ false))

    def score(self, labels: Array, decisions: Array, weights: Array | None = None) -> float:
        errors = self.errors(labels, decisions, weights)
        return float(self.totals(labels, weights).f_measure(errors.fn, errors.fp))

    def flags_of_margins(self, margins: Array) -> tuple[Array, Array]:
        """Each row's best class to flag it with, and a score that is above 0 where that wins."""
        picks, top = self.likeliest_foreground(margins)
        return picks, top - margins[:, self.background]

    def flags_of_proba(self, proba: Array, t: float) -> tuple[Array, Array]:
        """The same for the cheapest decision under a(t); scores are in log-odds."""
        picks, top = self.likeliest_foreground(proba)
        rest = np.where(np.arange(self.n_classes) == picks[:, None], 0.0, proba).sum(axis=1)
        odds = np.log(np.maximum(top, 1e-300)) - np.log(np.maximum(rest, 1e-300))
        return picks, odds - math.log(t / (1 + self.beta**2 - t))

    def likeliest_foreground(self, values: Array) -> tuple[Array, Array]:
        """The class, other than the background, with each row's highest value, and that value."""
        values = np.where(np.arange(self.n_classes) == self.background, -np.inf, values)
        return values.argmax(axis=1), values.max(axis=1)

    def scored_errors(
        self, labels: Array, picks: Array, scores: Array, weights: Array | None = None
    ) -> Errors:
        """The errors of flagging the rows that score above 0, and above other thresholds."""
        weights = np.ones(len(labels)) if weights is None else weights
        own = self.errors(labels, np.where(scores > 0, picks, self.background), weights)
        order = np.argsort(-scores)
        ranked = scores[order]
        missed, false = self._mistakes(labels, picks)
        found = (labels != self.background) & ~missed
        unflagged = self.errors(labels, np.full_like(labels, self.background), weights)
        fn = unflagged.fn - np.append(0.0, np.cumsum((weights * found)[order]))
        fp = np.append(0.0, np.cumsum((weights * false)[order]))
        cuts = np.concatenate([[np.inf], (ranked[:-1] + ranked[1:]) / 2, [-np.inf]])
        # No threshold parts rows that tie.
        possible = np.flatnonzero(np.concatenate([[True], ranked[:-1] > ranked[1:], [True]]))
        keep = possible[_lower_hull(fn[possible], fp[possible])]
        return Errors(own.fn, own.fp, np.column_stack([fn.clip(0)[keep], fp[keep]]), cuts[keep])

    def _mistakes(self, labels: Array, decisions: Array) -> tuple[Array, Array]:
        """Which decisions are false negatives, and which false positives. A confusion is both."""
        wrong = labels != decisions
        return wrong & (labels != self.background), wrong & (decisions != self.background)


def jaccard_of(f1: float) -> float:
    return f1 / (2 - f1)


def check_beta(beta: object) -> None:
    if isinstance(beta, bool) or not isinstance(beta, Real) or not 0 < float(beta) < math.inf:
        raise CsoptError(
            f"beta must be a number above 0; got {beta!r}. "
            "Use 1 for F1, 2 to favour recall, or 0.5 to favour precision."
        )


def _lower_hull(fn: Array, fp: Array) -> Array:
    """Positions of the convex corners of a path along which FN falls and FP rises."""
    moved = (np.diff(fn) != 0) | (np.diff(fp) != 0)
    keep = np.flatnonzero(np.append(True, moved))
    while True:
        down, across = np.diff(fn[keep]), np.diff(fp[keep])
        corner = down[:-1] * across[1:] < down[1:] * across[:-1]
        if corner.all():
            return keep
        keep = keep[np.concatenate([[True], corner, [True]])]


def decision_t(measure: FMeasure, proba: Array, weights: Array | None) -> float:
    """The highest F that these probabilities expect of any threshold.

    On true probabilities the best rule is the cheapest decision under a(t), with t equal to that F.
    Solving for t uses every row; the threshold with the highest counted F turns on a few.
    """
    weights = np.ones(len(proba)) if weights is None else weights
    chance = measure.likeliest_foreground(proba)[1]
    order = np.argsort(-chance)
    found, flagged = np.cumsum((weights * chance)[order]), np.cumsum(weights[order])
    positives = weights @ (1 - proba[:, measure.background])
    expected = (1 + measure.beta**2) * found / (measure.beta**2 * positives + flagged)
    return float(np.clip(expected.max(), _SMALLEST_T, 1.0))


def smoothed_f(
    measure: FMeasure, t: float, proba: Array, labels: Array, weights: Array | None
) -> float:
    """F under a(t), where a row near the boundary counts partly on both sides."""
    shares = soft_decisions(proba, measure.costs(t), bandwidth(labels))
    weights = np.ones(len(labels)) if weights is None else weights
    found = (weights * (labels != measure.background)) @ shares[np.arange(len(labels)), labels]
    flagged = weights @ (1 - shares[:, measure.background])
    totals = measure.totals(labels, weights)
    return float(totals.f_measure(totals.positives - found, flagged - found))
