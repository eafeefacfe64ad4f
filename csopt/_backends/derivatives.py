"""The gradient and Hessian that a booster asks for in each round, for any loss.

Margins are (n,) log-odds of the second class, or (n, J) scores under a softmax. The fast paths
work in float32, on blocks that stay in the cache, with the rows along the last axis so that
NumPy's vectorised `exp` and `log` do the work.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from csopt._core.costs import costs_of_rows, of_true_class, regrets
from csopt._core.link import margin_curvature, margin_gradient, softmax
from csopt._core.losses import Bregman, CrossEntropy, gains
from csopt.protocols import Array, Loss

Kernel: TypeAlias = Callable[[Array, slice], tuple[Array, Array]]

LONGEST_STEP = 20.0
"""No leaf moves a margin further than this times the learning rate."""

_BLOCK_VALUES = 32_768
_WIDEST_MARGIN = 30.0
_TINY = np.float32(1e-15)
_TABLE_REACH = 16
_TABLE_STEPS = 256
_TABLE_POINTS = 2 * _TABLE_REACH * _TABLE_STEPS + 1
_FEWEST_ROWS_FOR_TABLE = 20_000


class Derivatives:
    """One loss on one set of rows: call it with their margins.

    What is derived is `scale` times the loss plus `anchor` times cross-entropy. `damping`
    multiplies the Hessian alone, and so shortens every step.
    """

    def __init__(
        self,
        loss: Loss,
        labels: Array,
        costs: Array,
        weights: Array | None = None,
        *,
        scale: float = 1.0,
        anchor: float = 0.0,
        damping: float = 1.0,
        log_odds: bool,
    ) -> None:
        self._kernel = _fastest(loss, labels, costs, scale, anchor, log_odds)
        self._weights = None if weights is None else weights.astype(np.float32)
        self._damping = damping
        self._block = max(_BLOCK_VALUES // costs.shape[-2], 256)

    def __call__(self, margins: Array) -> tuple[Array, Array]:
        gradient = np.empty(margins.shape, dtype=np.float32)
        hessian = np.empty(margins.shape, dtype=np.float32)
        for start in range(0, len(margins), self._block):
            rows = slice(start, start + self._block)
            slope, bend = self._kernel(np.ascontiguousarray(margins[rows].T, np.float32), rows)
            if self._damping != 1:
                bend *= self._damping
            # Far from a boundary the Hessian vanishes faster than a wrong row's gradient.
            np.maximum(bend, np.abs(slope) * (1 / LONGEST_STEP) + _TINY, out=bend)
            if self._weights is not None:
                slope *= self._weights[rows]
                bend *= self._weights[rows]
            gradient[rows], hessian[rows] = slope.T, bend.T
        return gradient, hessian


def probabilities(margins: Array) -> Array:
    """Class probabilities, (n, J), from either form of margins."""
    return softmax(by_class(margins))


def by_class(margins: Array) -> Array:
    """Either form of margins as (n, J)."""
    if margins.ndim == 2:
        return margins.astype(float)
    return np.column_stack([np.zeros(len(margins)), margins])


def reference(loss: Loss, margins: Array, labels: Array, costs: Array) -> tuple[Array, Array]:
    """What every fast path must equal, before the scale and the floor under the Hessian."""
    proba = probabilities(margins)
    gradient = margin_gradient(loss, proba, labels, costs)
    hessian = margin_curvature(loss, proba, costs)
    return (gradient, hessian) if margins.ndim == 2 else (gradient[:, 1], hessian[:, 1])


def _fastest(
    loss: Loss, labels: Array, costs: Array, scale: float, anchor: float, log_odds: bool
) -> Kernel:
    if costs.ndim == 3 and len(costs) and (costs == costs[0]).all():
        costs = costs[0]
    if type(loss) is CrossEntropy:
        return _cross_entropy(labels, scale + anchor, log_odds)
    R = loss.R if type(loss) is Bregman else None
    two_by_two = log_odds and costs.shape[-1] == 2
    few_rows = len(labels) < _FEWEST_ROWS_FOR_TABLE
    if R and two_by_two and (costs.ndim == 3 or few_rows):
        return _bregman_two_by_two(R, labels, costs, scale, anchor)
    if log_odds and costs.ndim == 2:
        return _tabulated(loss, labels, costs, scale, anchor)
    if R and not log_odds:
        kernel = _bregman(R, labels, costs, scale)
    else:
        kernel = _any_loss(loss, labels, costs, scale)
    return _sum(kernel, _cross_entropy(labels, anchor, log_odds)) if anchor else kernel


def _sum(first: Kernel, second: Kernel) -> Kernel:
    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        (slope, bend), (more_slope, more_bend) = first(margins, rows), second(margins, rows)
        return slope + more_slope, bend + more_bend

    return kernel


def _any_loss(loss: Loss, labels: Array, costs: Array, scale: float) -> Kernel:
    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        slope, bend = reference(loss, margins.T, labels[rows], costs_of_rows(costs, rows))
        if not (np.isfinite(slope).all() and np.isfinite(bend).all()):
            raise _not_finite(loss)
        return scale * slope.T, scale * bend.T

    return kernel


def _not_finite(loss: Loss) -> FloatingPointError:
    # Boosters take NaN without complaint, and stop learning.
    return FloatingPointError(f"The gradient or curvature of {loss!r} is NaN or infinite.")


def _cross_entropy(labels: Array, scale: float, log_odds: bool) -> Kernel:
    targets = labels.astype(np.float32)

    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        if log_odds:
            other, proba = _sigmoids(margins)
            return scale * (proba - targets[rows]), scale * proba * other
        proba = _softmax(margins)
        hits = labels[rows] == np.arange(len(proba))[:, None]
        return scale * (proba - hits), scale * proba * (1 - proba)

    return kernel


def _tabulated(loss: Loss, labels: Array, costs: Array, scale: float, anchor: float) -> Kernel:
    """With two classes and shared costs, all depends on the margin and the label: look it up."""
    try:
        table = _table(loss, tuple(map(tuple, costs)))
    except TypeError:  # A loss with a list among its fields cannot be a key.
        table = _table.__wrapped__(loss, tuple(map(tuple, costs)))
    table = (scale * table + anchor * _table(CrossEntropy(), ((0, 1), (1, 0)))).astype(np.float32)
    origins = labels.astype(np.intp) * _TABLE_POINTS + _TABLE_REACH * _TABLE_STEPS

    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        beyond = margins.clip(-_TABLE_REACH, _TABLE_REACH)
        beyond *= _TABLE_STEPS
        below = np.floor(beyond)
        beyond -= below
        places = below.astype(np.intp)
        places += origins[rows]
        slope, bend, slope_rise, bend_rise = table.take(places, axis=0, mode="clip").T
        return slope_rise * beyond + slope, bend_rise * beyond + bend

    return kernel


@lru_cache(maxsize=16)
def _table(loss: Loss, costs: tuple[tuple[float, ...], ...]) -> Array:
    """For each label and margin: gradient, Hessian, and their rises to the next margin."""
    margins = np.tile(np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_POINTS), 2)
    labels = np.repeat([0, 1], _TABLE_POINTS)
    values = np.column_stack(reference(loss, margins, labels, np.array(costs)))
    if not np.isfinite(values).all():
        raise _not_finite(loss)
    return np.hstack([values, np.diff(values, axis=0, append=values[-1:])])


def _unit_gains(R: float, costs: Array, scale: float) -> tuple[Array, Array]:
    """Gains of at most 1, which float32 holds in any currency, and the factor that is left."""
    largest = regrets(costs).max(axis=(-2, -1), keepdims=True)
    unit = gains(costs) / np.where(largest > 0, largest, 1.0)
    return unit.astype(np.float32), ((R - 1) * scale * largest[..., 0, 0]).astype(np.float32)


def _bregman_two_by_two(
    R: float, labels: Array, costs: Array, scale: float, anchor: float
) -> Kernel:
    """The logistic loss's derivatives times a weight that peaks at the boundary."""
    unit, factor = _unit_gains(R, costs, scale)
    cells = np.ascontiguousarray(unit.reshape(-1, 4).T)
    factor = (factor * (cells[0] * cells[3] - cells[1] * cells[2]) ** 2).astype(np.float32)
    targets = labels.astype(np.float32)
    power = float(R)

    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        own = rows if costs.ndim == 3 else slice(None)
        other, proba = _sigmoids(margins)
        first = other * cells[0, own] + proba * cells[2, own]
        second = other * cells[1, own] + proba * cells[3, own]
        top = np.maximum(first, second) + _TINY
        log_ratio = np.log((np.minimum(first, second) + _TINY) / top)
        total = 1 + _exp(power * log_ratio)
        spread = proba * other
        weight = _exp((power - 2) * log_ratio + (1 / power - 2) * np.log(total))
        weight *= factor[own] * spread / np.maximum(top * top * top, _TINY)
        weight += anchor
        return weight * (proba - targets[rows]), weight * spread

    return kernel


def _bregman(R: float, labels: Array, costs: Array, scale: float) -> Kernel:
    """The Hessian in probabilities is a covariance; take it as E[xy] - E[x] E[y]."""
    unit, factor = _unit_gains(R, costs, scale)
    own_gains = np.ascontiguousarray(of_true_class(unit, labels).T)
    shared = costs.ndim == 2
    unit = unit if shared else np.ascontiguousarray(unit.transpose(1, 2, 0))
    power = float(R)

    def over_decisions(cells: Array, values: Array) -> Array:
        return cells @ values if shared else np.einsum("jkn,kn->jn", cells, values)

    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        cells = unit if shared else unit[:, :, rows]
        proba = _softmax(margins)
        expected = over_decisions(cells.swapaxes(0, 1), proba) + _TINY
        top = expected.max(axis=0)
        focus = _exp(power * np.log(expected / top))
        total = focus.sum(axis=0)
        size = top * np.exp(np.log(total) / power) * (factor if shared else factor[rows])
        once = focus / (total * expected)
        twice = once / expected
        means = over_decisions(cells, once)
        own = own_gains[:, rows]
        slope = means * (own * once).sum(axis=0) - over_decisions(cells, own * twice)
        bend = over_decisions(cells * cells, twice) - means * means
        return slope * proba * size, bend * proba * proba * size

    return kernel


def _sigmoids(margins: Array) -> tuple[Array, Array]:
    """Both classes' probabilities; `1 - p` would round the smaller one away."""
    odds = np.exp(margins.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN))
    other = 1 / (1 + odds)
    return other, odds * other


def _softmax(margins: Array) -> Array:
    powers = _exp(margins - margins.max(axis=0))
    return powers / powers.sum(axis=0)


def _exp(values: Array) -> Array:
    # Stopping short of the subnormal numbers keeps the arithmetic at full speed.
    return np.exp(np.maximum(values, -_WIDEST_MARGIN))
