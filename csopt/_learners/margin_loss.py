"""A loss bound to rows, as a function of their margins and at the scale of cross-entropy."""

import math

import numpy as np

from csopt._base.math.costs import costs_of_rows, of_true_class
from csopt._base.math.link import loss_scale, margin_gradient, softmax
from csopt._base.math.losses import SMALLEST_PROBABILITY, Bregman, CrossEntropy, gains
from csopt.protocols import Array, Loss, Rows

_WIDEST_MARGIN = 60.0
"""Its odds and their inverse stay well within float32."""
_LARGEST_LOSS = -math.log(SMALLEST_PROBABILITY)


def is_compiled(loss: Loss) -> bool:
    # A subclass may have changed the mathematics.
    return type(loss) in (Bregman, CrossEntropy)


def _logistic(margins: Array, labels: Array, weights: Array) -> tuple[float, Array]:
    """Cross-entropy of two classes, which NumPy computes as quickly as a compiled loop."""
    signs = (1 - 2 * labels).astype(np.float32)
    against = (margins[:, 1] - margins[:, 0]).astype(np.float32, copy=False) * signs
    odds = np.exp(against.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN))
    gradient = np.empty(margins.shape, np.float32)
    np.multiply(odds / (1 + odds) * signs, weights, out=gradient[:, 1], casting="unsafe")
    np.negative(gradient[:, 1], out=gradient[:, 0])
    losses = np.log1p(odds) + (against.clip(max=_LARGEST_LOSS) - _WIDEST_MARGIN).clip(0)
    return float(weights @ losses), gradient


class MarginLoss:
    """The built-in losses run compiled, and any other through its own NumPy methods.

    A taught row counts once for each class, with the teacher's probability as its share.
    """

    def __init__(self, loss: Loss, rows: Rows) -> None:
        self.loss = loss
        self.labels = np.array(rows.labels, dtype=np.int64)
        self.costs = rows.costs
        self.is_compiled = is_compiled(loss)
        self.R = float(loss.R) if type(loss) is Bregman else 0.0
        self.scale = loss_scale(loss, rows.labels, rows.costs, rows.weights)
        weights = np.ones(len(self.labels)) if rows.weights is None else rows.weights
        self.total_weight = float(weights.sum()) or 1.0
        self.gains = np.ones((1, rows.n_classes, rows.n_classes), dtype=np.float32)
        factors = np.array([self.scale])
        if self.R:
            # The loss grows in step with the gains, so their size moves into the weights.
            gain = gains(rows.costs).reshape(-1, *rows.costs.shape[-2:])
            stakes = gain.max(axis=(1, 2), keepdims=True)
            self.gains = np.ascontiguousarray(gain / np.where(stakes, stakes, 1), np.float32)
            factors = self.scale * stakes.ravel()
        self._for_kernels = self._compact()
        # Rounding erases the last digits' trace of the currency, which training would amplify.
        self.weights = weights * factors.astype(np.float32).astype(float)
        targets = [(self.labels, self.weights)]
        if rows.taught is not None:
            shares = enumerate(rows.taught.T)
            targets = [(np.full_like(self.labels, j), self.weights * share) for j, share in shares]
        self._targets = [(labels, weights, self._perfect(labels)) for labels, weights in targets]

    def summed(self, margins: Array, rows: slice = slice(None)) -> tuple[float, Array]:
        """The weighted sum over `rows`, and its float32 gradient by their `margins`."""
        (value, gradient), *others = (
            self._summed(margins, rows, *(each[rows] for each in one)) for one in self._targets
        )
        for more, slope in others:
            value += more
            gradient += slope
        return value, gradient

    def _summed(
        self, margins: Array, rows: slice, labels: Array, weights: Array, perfect: Array
    ) -> tuple[float, Array]:
        if not self.is_compiled:
            proba, costs = softmax(margins), costs_of_rows(self.costs, rows)
            gradient = weights[:, None] * margin_gradient(self.loss, proba, labels, costs)
            value = weights @ self.loss.value(proba, labels, costs)
            return float(value), gradient.astype(np.float32)
        if not self.R and margins.shape[1] == 2:
            return _logistic(margins, labels, weights)
        # Importing numba takes half a second, which a model that only predicts can spare.
        from csopt._learners.kernels import summed_loss

        gradient = np.array(margins, dtype=np.float32, order="C")
        value = summed_loss(gradient, labels, weights, self.gains_of(rows), self.R)
        return value + float(weights @ perfect), gradient

    def _compact(self) -> Array:
        """The gains as the kernels take them: only the diagonal, if all mistakes gain nothing."""
        first, n_classes = self.gains[0], self.gains.shape[1]
        is_diagonal = (
            self.gains.shape == (1, n_classes, n_classes)
            and n_classes > 2
            and np.array_equal(first > 0, np.eye(n_classes))
        )
        return np.diag(first)[None, :, None].copy() if is_diagonal else self.gains

    def _perfect(self, labels: Array) -> Array:
        """The term of each row's loss that the margins do not affect."""
        if not self.R:
            return np.zeros(len(labels))
        is_shared = len(self.gains) == 1
        own = self.gains[0] if is_shared else of_true_class(self.gains, labels)
        norms = (own.astype(float) ** self.R).sum(axis=1) ** (1 / self.R)
        return norms[labels] if is_shared else norms

    def mean(self, margins: Array) -> float:
        return self.summed(margins)[0] / self.total_weight

    def gains_of(self, rows: Array | slice) -> Array:
        return self._for_kernels if len(self.gains) == 1 else self.gains[rows]
