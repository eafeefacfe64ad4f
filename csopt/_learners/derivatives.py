"""The gradient and Hessian that a booster asks for in each round, for any loss.

Margins are (n,) log-odds of the second class, or (n, J) scores under a softmax. The fast paths
work in float32, on blocks that stay in the cache, with the rows along the last axis so that
NumPy's vectorised `exp` and `log` do the work.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from csopt._base.math.costs import costs_of_rows, expected_costs, of_true_class, regrets
from csopt._base.math.link import margin_curvature, margin_gradient, softmax
from csopt._base.math.losses import Bregman, CrossEntropy, gains
from csopt.protocols import Array, Loss

SOFTMAX_DAMPING = 2.0
"""XGBoost's own softmax objective doubles its Hessian."""
Kernel: TypeAlias = Callable[[Array, slice], tuple[Array, Array]]
Writer: TypeAlias = Callable[[Array, slice, Array], None]

LONGEST_STEP = 20.0
"""No leaf moves a margin further than this times the learning rate."""

_BLOCK_VALUES = 65_536
_WIDEST_MARGIN = 30.0
_TINY = np.float32(1e-15)
_TABLE_REACH = 16
_TABLE_STEPS = 2_048
_STEPS_BETWEEN_EXACT_VALUES = 8
_FEWEST_ROWS_FOR_TABLE = 20_000
_FEWEST_ROWS_TO_COMPILE = 50_000


class Derivatives:
    """One loss on one set of rows: call it with their margins.

    `labels` are class numbers, or a teacher's probabilities, (n, J): a loss is linear in the true
    class. What is derived is `scale` times the loss plus `anchor` times cross-entropy. `damping`
    multiplies the Hessian alone, and so shortens every step. Unless `bounded`, no floor under it
    keeps steps within `LONGEST_STEP`, as in XGBoost's own loss. `n_rows` counts the rows of
    other workers too, so that all take the same path as one machine would.
    """

    def __init__(
        self,
        loss: Loss,
        labels: Array,
        costs: Array,
        weights: Array | None = None,
        *,
        log_odds: bool,
        scale: float = 1.0,
        anchor: float = 0.0,
        damping: float = 1.0,
        bounded: bool = True,
        n_rows: int | None = None,
    ) -> None:
        n_rows = n_rows or len(labels)
        if (
            costs.ndim == 3
            and len(costs) == n_rows > 0
            and all((part == costs[0]).all() for part in (costs[:64], costs))
        ):
            costs = costs[0]
        formula, floor = _formula(loss, costs, log_odds), bounded / LONGEST_STEP
        given = loss, labels, costs, scale, anchor
        is_worth_a_table = n_rows >= _FEWEST_ROWS_FOR_TABLE or formula is _any_loss
        is_worth_compiling = n_rows >= _FEWEST_ROWS_TO_COMPILE and labels.ndim == 1
        if log_odds and costs.ndim == 2 and labels.ndim == 1 and bounded and is_worth_a_table:
            self._write = _tabulated(*given, damping)
        elif is_worth_compiling and formula in (_bregman, _bregman_two_by_two):
            self._write = _compiled(*given, damping, floor, log_odds)
        else:
            # With the rows innermost, NumPy is quick to reduce over classes and decisions.
            exact = formula(loss, labels, np.asfortranarray(costs), scale, anchor)
            self._write = partial(_write_bounded, exact, damping, floor)
        self._weights = None if weights is None else weights.astype(np.float32)
        self._block = max(_BLOCK_VALUES // costs.shape[-2], 256)

    def __call__(self, margins: Array) -> tuple[Array, Array]:
        out = np.empty((2, *margins.T.shape), dtype=np.float32)
        # On one thread: further ones would compete with the booster's, which spin while they wait.
        for start in range(0, len(margins), self._block):
            rows = slice(start, start + self._block)
            self._write(margins[rows], rows, out)
            if self._weights is not None:
                out[..., rows] *= self._weights[rows]
        return out[0].T, out[1].T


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
    if labels.ndim == 1:
        gradient = margin_gradient(loss, proba, labels, costs)
    else:
        each = (np.full(len(labels), label) for label in range(labels.shape[1]))
        by_label = [margin_gradient(loss, proba, one, costs) for one in each]
        gradient = np.einsum("nc,cnj->nj", labels, by_label)
    hessian = margin_curvature(loss, proba, costs)
    return (gradient, hessian) if margins.ndim == 2 else (gradient[:, 1], hessian[:, 1])


def _bounded(slope: Array, bend: Array, damping: float, floor: float) -> tuple[Array, Array]:
    # Far from a boundary the Hessian vanishes faster than a wrong row's gradient.
    return slope, np.maximum(damping * bend, np.abs(slope) * floor + _TINY)


def _write_bounded(
    exact: Kernel, damping: float, floor: float, margins: Array, rows: slice, out: Array
) -> None:
    terms = exact(np.ascontiguousarray(margins.T, np.float32), rows)
    out[0, ..., rows], out[1, ..., rows] = _bounded(*terms, damping, floor)


def _compiled(
    loss: Any,
    labels: Array,
    costs: Array,
    scale: float,
    anchor: float,
    damping: float,
    floor: float,
    log_odds: bool,
) -> Writer:
    from csopt._learners import bregman_loops as loops

    if costs.ndim == 2:
        costs = np.tile(costs, (len(labels) if log_odds else min(loops.LANE, len(labels)), 1, 1))
    cells, largest = np.empty((*costs.shape[1:], len(costs)), np.float32), np.empty(len(costs))
    loops.unit_gains(np.ascontiguousarray(costs, float), cells, largest)
    factors = ((loss.R - 1) * scale * largest).astype(np.float32)
    terms = np.array([loss.R, anchor, damping, floor], np.float32)
    loop, targets = loops.two_by_two if log_odds else loops.softmax, labels.astype(np.float32)

    def write(margins: Array, rows: slice, out: Array) -> None:
        margins = np.require(margins, np.float32, ["C", "W"])
        loop(margins, rows.start, targets, cells, factors, terms, out)

    return write


def _formula(loss: Loss, costs: Array, log_odds: bool) -> Callable[..., Kernel]:
    if type(loss) is CrossEntropy:
        return _cross_entropy
    if type(loss) is Bregman and not log_odds:
        return _bregman
    return _bregman_two_by_two if type(loss) is Bregman and costs.shape[-1] == 2 else _any_loss


def _any_loss(loss: Loss, labels: Array, costs: Array, scale: float, anchor: float) -> Kernel:
    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        given = margins.T, labels[rows], costs_of_rows(costs, rows)
        terms = scale * _finite_reference(loss, *given)
        if anchor:
            terms += anchor * _finite_reference(CrossEntropy(), *given)
        return terms[0].T, terms[1].T

    return kernel


def _finite_reference(loss: Loss, margins: Array, labels: Array, costs: Array) -> Array:
    terms = np.array(reference(loss, margins, labels, costs))
    if not np.isfinite(terms).all():
        # Boosters take NaN without complaint, and stop learning.
        raise FloatingPointError(f"The gradient or curvature of {loss!r} is NaN or infinite.")
    return terms


def _cross_entropy(loss: Loss, labels: Array, costs: Array, scale: float, anchor: float) -> Kernel:
    targets, weight = _targets(labels), scale + anchor
    positives = targets if targets.ndim == 1 else targets[1]

    def kernel(margins: Array, rows: slice) -> tuple[Array, Array]:
        if margins.ndim == 1:
            other, proba = _sigmoids(margins)
            return weight * (proba - positives[rows]), weight * proba * other
        proba = _softmax(margins)
        return weight * (proba - _hits(targets[..., rows], len(proba))), weight * proba * (
            1 - proba
        )

    return kernel


def _tabulated(
    loss: Loss, labels: Array, costs: Array, scale: float, anchor: float, damping: float
) -> Writer:
    """With two classes and shared costs, all depends on the margin and the label: look it up."""
    # A loss with a list among its fields cannot be a key.
    build: Callable[..., Array] = _table if _is_hashable(loss) else _table.__wrapped__
    table = build(loss, tuple(map(tuple, costs)), scale, anchor)
    slopes, bends = _bounded(table[0], table[1], damping, 1 / LONGEST_STEP)
    # The half makes truncation round to the nearest point.
    origins = labels.astype(np.float32) * (len(slopes) // 2) + (_TABLE_REACH * _TABLE_STEPS + 0.5)

    def write(margins: Array, rows: slice, out: Array) -> None:
        points = margins.astype(np.float32, copy=False).clip(-_TABLE_REACH, _TABLE_REACH)
        points *= _TABLE_STEPS
        points += origins[rows]
        places = points.astype(np.intp)
        slopes.take(places, mode="clip", out=out[0, rows])
        bends.take(places, mode="clip", out=out[1, rows])

    return write


@lru_cache(maxsize=8)
def _table(loss: Loss, costs: tuple[tuple[float, ...], ...], scale: float, anchor: float) -> Array:
    """Gradient and Hessian, each at every margin of the first label and then of the second."""
    margins = np.linspace(-_TABLE_REACH, _TABLE_REACH, 2 * _TABLE_REACH * _TABLE_STEPS + 1)
    exact = margins[::_STEPS_BETWEEN_EXACT_VALUES]
    table, prices = np.empty((2, 2, len(margins)), np.float32), np.array(costs)
    formula = _formula(loss, prices, log_odds=True)
    for label in (0, 1):
        kernel = formula(loss, np.full(len(exact), label), prices, scale, anchor)
        for at, term in enumerate(kernel(exact, slice(None))):
            table[at, label] = np.interp(margins, exact, term)
    return table.reshape(2, -1)


def _is_hashable(loss: Loss) -> bool:
    try:
        hash(loss)
    except TypeError:
        return False
    return True


def _unit_gains(R: float, costs: Array, scale: float) -> tuple[Array, Array]:
    """Gains of at most 1, which float32 holds in any currency, and the factor that is left."""
    largest = regrets(costs).max(axis=(-2, -1), keepdims=True)
    unit = gains(costs) / np.where(largest > 0, largest, 1.0)
    return unit.astype(np.float32), ((R - 1) * scale * largest[..., 0, 0]).astype(np.float32)


def _bregman_two_by_two(
    loss: Bregman, labels: Array, costs: Array, scale: float, anchor: float
) -> Kernel:
    """The logistic loss's derivatives times a weight that peaks at the boundary."""
    unit, factor = _unit_gains(loss.R, costs, scale)
    cells = np.ascontiguousarray(np.moveaxis(unit.reshape(-1, 2, 2), 0, -1)).reshape(4, -1)
    factor = (factor * (cells[0] * cells[3] - cells[1] * cells[2]) ** 2).astype(np.float32)
    targets = _targets(labels if labels.ndim == 1 else labels[:, 1])
    power = float(loss.R)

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


def _bregman(loss: Bregman, labels: Array, costs: Array, scale: float, anchor: float) -> Kernel:
    """The Hessian in probabilities is a covariance; take it as E[xy] - E[x] E[y]."""
    unit, factor = _unit_gains(loss.R, costs, scale)
    due = of_true_class(unit, labels) if labels.ndim == 1 else expected_costs(labels, unit)
    own_gains = np.ascontiguousarray(due.T, np.float32)
    targets, shared = _targets(labels), costs.ndim == 2
    unit = unit if shared else np.ascontiguousarray(unit.transpose(1, 2, 0))
    power = float(loss.R)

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
        size = size * proba
        slope *= size
        bend *= size * proba
        if anchor:
            slope += anchor * (proba - _hits(targets[..., rows], len(proba)))
            bend += anchor * proba * (1 - proba)
        return slope, bend

    return kernel


def _targets(labels: Array) -> Array:
    return np.ascontiguousarray(labels.T, np.float32)


def _hits(targets: Array, n_classes: int) -> Array:
    if targets.ndim == 2:
        return targets
    return (targets == np.arange(n_classes, dtype=np.float32)[:, None]).astype(np.float32)


def _sigmoids(margins: Array) -> tuple[Array, Array]:
    """Both classes' probabilities; `1 - p` would round the smaller one away."""
    odds = np.exp(margins.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN))
    other = 1 / (1 + odds)
    return other, odds * other


def _softmax(margins: Array) -> Array:
    powers = _exp(margins - margins.max(axis=0))
    powers *= 1 / powers.sum(axis=0)
    return powers


def _exp(values: Array) -> Array:
    # Stopping short of the subnormal numbers keeps the arithmetic at full speed.
    return np.exp(np.maximum(values, -_WIDEST_MARGIN))


def link_params(priors: Array) -> dict[str, Any]:
    """The params that make a booster start from `priors` and predict probabilities."""
    if len(priors) == 2:
        return {"objective": "binary:logistic", "base_score": float(priors[1].clip(1e-6, 1 - 1e-6))}
    # Under a softmax the base score is a margin, where the logistic one is a probability.
    import xgboost

    margins = np.log(priors) - np.log(priors).mean()
    # XGBoost 3.0 has one base score for all classes, and so starts them level.
    start = 0.0 if xgboost.__version__.startswith("3.0.") else margins.tolist()
    return {"objective": "multi:softprob", "num_class": len(priors), "base_score": start}
