"""A loss on probabilities in place of labels, as a function of the margins."""

import numpy as np

from csopt._base.math.link import loss_scale, margin_curvature, margin_gradient
from csopt._base.math.losses import Bregman, CrossEntropy, gains
from csopt.protocols import Array, Loss, Rows

_TINY = 1e-60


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
