"""Three upper bounds on the best F-measure of a model class, from fits under costs a(t).

All rest on one premise: no model of the class costs less under a fit's a(t) than that fit did,
less its epsilon.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from csopt._decide.cone.fmeasure import Totals
from csopt.protocols import Array, Step


@dataclass(frozen=True)
class Cones:
    """V shapes in the (t, F) plane. The best F lies under all of them, at t equal to that F."""

    t: Array
    apex: Array
    left: Array
    """Slopes, never positive."""
    right: Array
    """Slopes, never negative."""

    def each(self, t: Array) -> Array:
        """The height of each cone at each t, (cones, len(t))."""
        away = t - self.t[:, None]
        slopes = np.where(away < 0, self.left[:, None], self.right[:, None])
        return self.apex[:, None] + slopes * away

    def envelope(self, t: Array) -> Array:
        return self.each(t).min(axis=0, initial=1.0)

    def peaks(self) -> Peaks:
        """The exact top of the envelope between each two neighbouring apexes, from 0 to 1."""
        edges = np.unique(np.concatenate([[0.0, 1.0], self.t.clip(0, 1)]))
        low, high = edges[:-1], edges[1:]
        # In a gap the envelope is the least of some rising and some falling lines, so its top is
        # the lowest of their crossings, unless a line ends lower at the gap's edge.
        rising = self.t[:, None] <= low
        at_far_edge = np.where(rising, self.each(high), self.each(low))
        height = np.minimum(
            at_far_edge.min(axis=0, initial=1.0), self._lowest_crossings(rising.sum(axis=0))
        )
        slope = np.where(rising, self.right[:, None], self.left[:, None])
        with np.errstate(divide="ignore", invalid="ignore"):
            meets = self.t[:, None] + (height - self.apex[:, None]) / slope
        start = np.maximum(low, meets.max(axis=0, where=slope > 0, initial=0.0))
        end = np.minimum(high, meets.min(axis=0, where=slope < 0, initial=1.0))
        return Peaks(low, high, height, np.maximum(end - start, 0.0))

    def highest(self) -> float:
        return float(self.peaks().height.max())

    def _lowest_crossings(self, n_before: Array) -> Array:
        """For each count, the lowest crossing of one of that many first cones with a later one."""
        order = np.argsort(self.t)
        t, apex, up, down = self.t[order], self.apex[order], self.right[order], -self.left[order]
        mixed = np.outer(apex, down) + np.outer(up, apex) + np.outer(up, down) * (t - t[:, None])
        steep = up[:, None] + down
        crossing = np.full((len(t) + 1,) * 2, np.inf)
        np.divide(mixed, steep, out=crossing[1:, :-1], where=steep > 0)
        crossing = np.minimum.accumulate(crossing, axis=0)
        return np.minimum.accumulate(crossing[:, ::-1], axis=1)[:, ::-1][n_before, n_before]


@dataclass(frozen=True)
class Peaks:
    """For each gap from `low` to `high`: the envelope's top, and the width of t that attains it."""

    low: Array
    high: Array
    height: Array
    width: Array


def cones(totals: Totals, steps: Sequence[Step]) -> Cones:
    """The cones of Bascol et al. (2019)."""
    t, fn, fp, reached, epsilon = _columns(steps)
    found = totals.positives - fn
    base = totals.beta**2 * totals.positives + fp
    phi = 1 / (base + found)
    # A better model can trade its way to at most this many more false positives, or misses.
    traded = np.divide(fn * base, found, out=np.full_like(fn, np.inf), where=found > 0)
    more_fp = np.minimum(np.maximum(totals.negatives - fp, 0.0), traded)
    more_fn = fp * np.maximum(found, 0.0) / base
    return Cones(t, reached + phi * epsilon, -phi * (fn + more_fp), phi * (fp + more_fn))


def parambath_cones(totals: Totals, steps: Sequence[Step]) -> Cones:
    """The older and much steeper bound of Parambath et al. (2014)."""
    t, _, _, reached, epsilon = _columns(steps)
    phi = 1 / (totals.beta**2 * totals.positives)
    slope = np.full_like(t, 4 * phi * math.hypot(totals.positives, totals.negatives))
    return Cones(t, reached + phi * epsilon, -slope, slope)


def polygon_bound(totals: Totals, steps: Sequence[Step]) -> float:
    """The highest F among the errors (FN, FP) that no fit rules out; it lies at a corner."""
    most_fn, most_fp = totals.positives, totals.negatives
    corners = [(0.0, 0.0), (most_fn, 0.0), (most_fn, most_fp), (0.0, most_fp)]
    for step in steps:
        # Making every error is always possible, so rounding must not cut that corner off.
        floor = min(
            totals.cost(step.t, step.fn, step.fp) - step.epsilon,
            totals.cost(step.t, most_fn, most_fp),
        )
        corners = _clip(corners, [totals.cost(step.t, *corner) - floor for corner in corners])
    return float(totals.f_measure(*np.array(corners).T).max())


def _clip(corners: list[tuple[float, float]], slack: list[float]) -> list[tuple[float, float]]:
    """The part of a convex polygon where a linear function, `slack` at its corners, is not < 0."""
    kept = []
    for at, (x, y) in enumerate(corners):
        if slack[at - 1] * slack[at] < 0:
            share = slack[at] / (slack[at] - slack[at - 1])
            last_x, last_y = corners[at - 1]
            kept.append((x + share * (last_x - x), y + share * (last_y - y)))
        if slack[at] >= 0:
            kept.append((x, y))
    return kept


def _columns(steps: Sequence[Step]) -> Array:
    rows = [(step.t, step.fn, step.fp, step.f_measure, step.epsilon) for step in steps]
    return np.array(rows, dtype=float).reshape(-1, 5).T
