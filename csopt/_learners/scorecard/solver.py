"""Choosing a scorecard's conditions, their weights, and then whole points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize

from csopt._base.math.link import loss_scale, margin_curvature, margin_gradient
from csopt._base.math.losses import Bregman, CrossEntropy, gains
from csopt._learners.scorecard.candidates import Candidates
from csopt._learners.scorecard.model import Condition, ScorecardModel, indicators
from csopt.protocols import Array, Loss, Rows

_TINY = 1e-60
_LEAST_GAIN = 0.05
"""In the units of a log-likelihood, as are all losses here."""
_NEWTON_STEPS = 12
_MOST_MULTIPLIERS = 20
_PRICE_OF_ROUNDING = 0.002
"""The share of the conditions' gain that smaller points may cost."""


class CardLoss:
    """A loss is linear in the true class, so a teacher's probabilities can stand in for it.

    Arrays have the classes first, (J, n), since NumPy is slow along a short last axis.
    """

    def __init__(self, loss: Loss, rows: Rows, targets: Array) -> None:
        self.loss, self.costs = loss, rows.costs
        weights = np.ones(len(rows.labels)) if rows.weights is None else rows.weights
        scale = loss_scale(loss, rows.labels, rows.costs, rows.weights)
        self.targets = np.ascontiguousarray(targets.T) * weights * scale
        self.weights = self.targets.sum(axis=0)
        if type(loss) is Bregman:
            by_row = gains(rows.costs).reshape(-1, *rows.costs.shape[-2:])
            self._gains = np.ascontiguousarray(by_row.transpose(1, 2, 0))
            self._due = self._expected(self.targets)

    def at(self, margins: Array, slopes: Array) -> tuple[float, Array, Array]:
        """The sum up to a constant, its gradient, and each row's curvature along `slopes`."""
        proba = np.exp(margins - margins.max(axis=0))
        proba = np.maximum(proba / proba.sum(axis=0), _TINY)
        centred = slopes[:, None] - slopes @ proba
        if type(self.loss) is Bregman:
            return self._bregman(self.loss.R, proba, proba * centred)
        variance = self.weights * (proba * centred**2).sum(axis=0)
        if type(self.loss) is CrossEntropy:
            value = -np.vdot(self.targets, np.log(proba))
            return float(value), self.weights * proba - self.targets, variance
        value, gradient = 0.0, np.zeros_like(proba)
        for label, mass in enumerate(self.targets):
            labels = np.full(len(mass), label)
            value += mass @ self.loss.value(proba.T, labels, self.costs)
            gradient += mass * margin_gradient(self.loss, proba.T, labels, self.costs).T
        bend = margin_curvature(self.loss, proba.T, self.costs).sum(axis=1)
        return float(value), gradient, variance * bend / (proba * (1 - proba)).sum(axis=0)

    def _bregman(self, R: float, proba: Array, motion: Array) -> tuple[float, Array, Array]:
        expected = self._expected(proba) + _TINY
        largest = expected.max(axis=0)
        powers = (expected / largest) ** R
        total = powers.sum(axis=0)
        norm, focus = largest * total ** (1 / R), powers / total
        due, moved = self._due / expected, self._expected(motion) / expected
        reached = (focus * due).sum(axis=0)
        by_decision = (R - 1) * norm * focus * (reached - due) / expected
        gradient = proba * np.einsum("jkn,kn->jn", self._gains, by_decision)
        spread = (focus * (moved - (focus * moved).sum(axis=0)) ** 2).sum(axis=0)
        return -float(norm @ reached), gradient, (R - 1) * norm * spread * self.weights

    def _expected(self, proba: Array) -> Array:
        return np.einsum("jkn,jn->kn", self._gains, proba)


@dataclass(frozen=True)
class RealCard:
    """A scorecard with real weights. The first weight, and row of `design`, is a constant's."""

    conditions: tuple[Condition, ...]
    design: Array
    weights: Array
    slopes: Array
    intercepts: Array

    def without(self, at: int) -> Self:
        weights = np.delete(self.weights, at + 1)
        weights[0] += self.weights[at + 1] * self.design[at + 1].mean()
        conditions = self.conditions[:at] + self.conditions[at + 1 :]
        return replace(
            self, conditions=conditions, design=np.delete(self.design, at + 1, 0), weights=weights
        )


@dataclass(frozen=True)
class _Local:
    """The penalised loss near a card: by each row's total, then by the weights."""

    card: RealCard
    value: float
    pull: Array
    bend: Array
    gradient: Array
    hessian: Array


@dataclass
class Solver:
    features: Any
    candidates: Candidates
    objective: CardLoss
    l2: float
    is_overdue: Callable[[], bool]

    def loss(self, card: RealCard) -> float:
        return self._near(card).value

    def improve(self, card: RealCard, size: int) -> RealCard:
        """Add or drop conditions to reach `size`, then try another in the place of each."""
        local = self._fit(card)
        while len(local.card.conditions) > size:
            worth = local.card.weights**2 / np.diag(np.linalg.inv(local.hessian))
            local = self._fit(local.card.without(int(worth[1:].argmin())))
        while len(local.card.conditions) < size:
            # Even a card that is cut short has something to say.
            cut_short = self.is_overdue() and len(local.card.conditions) > 1
            if cut_short or (grown := self._grow(local)).value > local.value - _LEAST_GAIN:
                break
            local = grown
        for condition in local.card.conditions:
            if self.is_overdue():
                break
            rest = self._fit(local.card.without(local.card.conditions.index(condition)), 2)
            if (swapped := self._grow(rest, condition)).value < local.value - _LEAST_GAIN:
                local = swapped
        return self._link(local.card) if len(card.slopes) > 2 else local.card

    def rounded(self, card: RealCard, most_points: int) -> ScorecardModel:
        """Plain rounding can ruin a small model, so the worth of a point is searched too."""
        local = self._fit(card)
        card, hessian = local.card, local.hessian

        def nearest(points: Array) -> _Local:
            """With the constant and the worth of a point that stay closest to the real weights."""
            basis = linalg.block_diag(1.0, points[:, None])
            fitted = np.linalg.pinv(basis.T @ hessian @ basis) @ basis.T @ hessian @ card.weights
            weights = np.append(fitted[0], points * max(fitted[1], 0))
            return self._near(replace(card, weights=weights))

        tried = [
            (each, nearest(each)) for each in _roundings(card.weights[1:], hessian, most_points)
        ]
        least, blank = min(near.value for _, near in tried), tried[0][1].value
        enough = least + _PRICE_OF_ROUNDING * (blank - least)
        points, near = next(entry for entry in tried if entry[1].value <= enough)
        card = self._link(near.card)
        kept = np.flatnonzero(points)
        unit = (card.weights[1:] @ points) / (points @ points or 1.0)
        return ScorecardModel(
            tuple(card.conditions[at] for at in kept),
            points[kept].astype(np.int64),
            unit * card.slopes,
            card.intercepts + card.weights[0] * card.slopes,
        )

    def _grow(self, local: _Local, known: Condition | None = None) -> _Local:
        """With the condition that adds most, unless that is `known`."""
        card = local.card
        sums = self.candidates.bins.sums(np.vstack([local.pull, card.design * local.bend]))
        whiten = np.linalg.inv(np.linalg.cholesky(local.hessian))
        overlap = sums[:, :, 1:] @ whiten.T
        pull = sums[:, :, 0] - overlap @ (whiten @ local.gradient)
        found = self.candidates.best(pull, sums[:, :, 1], overlap, self.l2)
        if found is None or found in (known, *card.conditions):
            return local
        grown = replace(
            card,
            conditions=(*card.conditions, found),
            design=np.vstack([card.design, indicators([found], self.features)]),
            weights=np.append(card.weights, 0.0),
        )
        return self._fit(grown)

    def _fit(self, card: RealCard, n_steps: int = _NEWTON_STEPS) -> _Local:
        """Newton's method, with each weight kept to the sign that a monotone column asks for."""
        signs = np.array([0, *map(self.candidates.sign, card.conditions)])
        local = self._near(card)
        for _ in range(n_steps):
            weights = local.card.weights
            free = (weights != 0) | (signs * local.gradient <= 0)
            step = np.zeros(len(weights))
            step[free] = np.linalg.solve(local.hessian[np.ix_(free, free)], local.gradient[free])
            if local.gradient @ step < _LEAST_GAIN:
                break
            # The curvature says little about a long step.
            for length in min(1, 3 / abs(step).max()) * 0.3 ** np.arange(4):
                moved = weights - length * step
                tried = self._near(replace(card, weights=np.where(signs * moved < 0, 0.0, moved)))
                if tried.value < local.value:
                    local = tried
                    break
            else:
                break
        return local

    def _near(self, card: RealCard) -> _Local:
        design, weights, slopes = card.design, card.weights, card.slopes
        margins = np.outer(slopes, weights @ design) + card.intercepts[:, None]
        value, gradient, bend = self.objective.at(margins, slopes)
        ridge, pull = np.append(1e-6, np.full(len(weights) - 1, self.l2)), slopes @ gradient
        value += ridge @ weights**2 / 2
        hessian = (design * bend) @ design.T + np.diag(ridge)
        return _Local(card, value, pull, bend, design @ pull + ridge * weights, hessian)

    def _link(self, card: RealCard) -> RealCard:
        """Refit how the total bears on each class."""
        totals = card.weights @ card.design
        terms = np.vstack([totals - totals.mean(), np.ones(len(totals))])
        size = self.l2 * (card.weights[1:] @ card.weights[1:])
        total = self.objective.weights.sum() or 1.0

        def loss(point: Array) -> tuple[float, Array]:
            link = point.reshape(2, -1)
            value, gradient, _ = self.objective.at(link.T @ terms, link[0])
            by_link = terms @ gradient.T
            by_link[0] += 2 * size * link[0]
            return (value + size * link[0] @ link[0]) / total, by_link.ravel() / total

        start = np.append(card.slopes, card.intercepts + totals.mean() * card.slopes)
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 20})
        slopes, intercepts = found.x.reshape(2, -1)
        if slopes @ card.slopes <= 0:
            return card
        unit = unit_of(slopes)
        intercepts = intercepts - totals.mean() * slopes
        return replace(
            card, weights=card.weights * unit, slopes=slopes / unit, intercepts=intercepts
        )


def unit_of(slopes: Array) -> float:
    """A card's slopes have a unit of 1: with two classes, its weights are then log-odds."""
    return float(np.sqrt(2 * slopes @ slopes)) or 1.0


def _roundings(weights: Array, hessian: Array, most: int) -> list[Array]:
    """Whole numbers of the weights' signs and nearly in their proportions, from all 0 upward."""
    # The curvature that is left once the constant has made up for what it can.
    hessian = np.linalg.inv(np.linalg.inv(hessian)[1:, 1:])
    moves = np.vstack([np.zeros(len(weights)), np.eye(len(weights)), -np.eye(len(weights))])
    found = {(0.0,) * len(weights)}
    for largest in (
        np.linspace(1, most, min(2 * most - 1, _MOST_MULTIPLIERS)) if weights.any() else ()
    ):
        points = np.round(weights * largest / abs(weights).max())
        while tuple(points) not in found:
            found.add(tuple(points))
            near = points + moves
            is_allowed = ((np.sign(near) == np.sign(weights)) | (near == 0)) & (abs(near) <= most)
            near = near[is_allowed.all(axis=1) & near.any(axis=1)]
            # What is kept of the gain, at the best worth of a point.
            kept = (near @ hessian @ weights) ** 2 / ((near @ hessian) * near).sum(axis=1)
            points = near[kept.argmax()] if kept.max() > kept[0] * (1 + 1e-3) else points
    return sorted(map(np.array, sorted(found)), key=lambda points: abs(points).max(initial=0))
