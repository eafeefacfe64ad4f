"""The Bregman formulas of `derivatives`, compiled for tables large enough to repay loading numba.

Every inner loop runs over rows, in float32 and without calls, so that it is vectorised. That is
why `exp` and `log` are spelt out. `cells` are the unit gains, (J, K, n), with n = `LANE` if the
rows share them. `out` is (2, J, n), and without the J for log-odds.
"""

import numpy as np
from numpy import float32 as f32

from csopt._base.compiled import compiled, inlined
from csopt.protocols import Array

LANE = 256
_ONE, _TWO, _TINY, _WIDEST = f32(1), f32(2), f32(1e-15), f32(30)
_LOG_2 = f32(np.log(2))


@inlined
def _exp(x: f32) -> f32:
    x = max(x, -_WIDEST)
    twos = np.floor(x * f32(1 / _LOG_2) + f32(0.5))
    x -= twos * _LOG_2
    tail = f32(1 / 6) + x * (f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720)))
    power = np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return power * (_ONE + x * (_ONE + x * (f32(0.5) + x * tail)))


@inlined
def _log(x: f32) -> f32:
    # Split off a power of two that leaves a number between the square roots of 1/2 and 2.
    bits = f32(x).view(np.int32)
    twos = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    odd = (rest - _ONE) / (rest + _ONE)
    even = odd * odd
    return f32(twos) * _LOG_2 + odd * (
        _TWO + even * (f32(2 / 3) + even * (f32(0.4) + even * f32(2 / 7)))
    )


@compiled
def unit_gains(costs: Array, cells: Array, largest: Array) -> None:
    """Write each row's gains over its largest regret, and that regret."""
    _, n_classes, n_decisions = costs.shape
    least = np.empty(n_classes)
    for row in range(len(costs)):
        top = 0.0
        for j in range(n_classes):
            low = high = costs[row, j, 0]
            for k in range(1, n_decisions):
                low, high = min(low, costs[row, j, k]), max(high, costs[row, j, k])
            least[j], top = low, max(top, high - low)
        largest[row] = top
        inverse = 1 / top if top > 0 else 0.0
        for j in range(n_classes):
            for k in range(n_decisions):
                cells[j, k, row] = (top - (costs[row, j, k] - least[j])) * inverse


@compiled
def two_by_two(
    margins: Array,
    start: int,
    labels: Array,
    cells: Array,
    factors: Array,
    terms: Array,
    out: Array,
) -> None:
    """`terms` are R, the anchor, the damping and one over the longest step."""
    R, anchor, damping, floor = terms[0], terms[1], terms[2], terms[3]
    rows = slice(start, start + len(margins))
    a, b, c, d = cells[0, 0, rows], cells[0, 1, rows], cells[1, 0, rows], cells[1, 1, rows]
    labels, factors, slopes, bends = labels[rows], factors[rows], out[0, rows], out[1, rows]
    # Short loops keep the processor busier than one long chain does.
    for i in range(len(margins)):
        slopes[i] = _exp(min(margins[i], _WIDEST))
    for i in range(len(margins)):
        first, second = a[i] + slopes[i] * c[i], b[i] + slopes[i] * d[i]
        tiny = _TINY * (_ONE + slopes[i])
        bends[i] = _log((min(first, second) + tiny) / (max(first, second) + tiny))
    for i in range(len(margins)):
        total = _ONE + _exp(R * bends[i])
        bends[i] = (R - _TWO) * bends[i] + (_ONE / R - _TWO) * _log(total)
    for i in range(len(margins)):
        other = _ONE / (_ONE + slopes[i])
        proba = slopes[i] * other
        top = max(other * a[i] + proba * c[i], other * b[i] + proba * d[i]) + _TINY
        spread, skew = proba * other, a[i] * d[i] - b[i] * c[i]
        weight = factors[i] * skew * skew * spread / max(top * top * top, _TINY)
        weight = weight * _exp(bends[i]) + anchor
        slopes[i] = slope = weight * (proba - labels[i])
        bends[i] = max(damping * weight * spread, abs(slope) * floor + _TINY)


@compiled
def softmax(
    margins: Array,
    start: int,
    labels: Array,
    cells: Array,
    factors: Array,
    terms: Array,
    out: Array,
) -> None:
    """The same for margins of shape (n, J), a lane of rows at a time."""
    R, anchor, damping, floor = terms[0], terms[1], terms[2], terms[3]
    n_classes, n_decisions, width = cells.shape
    probas = np.empty((n_classes, LANE), np.float32)
    by_decision, by_row = (
        np.empty((3, n_decisions, LANE), np.float32),
        np.empty((7, LANE), np.float32),
    )
    once, twice, own = by_decision[0], by_decision[1], by_decision[2]
    top, total, size, reached = by_row[0], by_row[1], by_row[2], by_row[3]
    mean, cross, square = by_row[4], by_row[5], by_row[6]
    for first in range(0, len(margins), LANE):
        n = min(LANE, len(margins) - first)
        rows = slice(start + first, start + first + n)
        priced = slice(0, n) if width < len(labels) else rows
        lane, label, factor = margins[first : first + n], labels[rows], factors[priced]
        by_decision[:], by_row[:] = 0, 0
        size[:] = -np.inf
        for j in range(n_classes):
            for i in range(n):
                probas[j, i] = lane[i, j]
            for i in range(n):
                size[i] = max(size[i], probas[j, i])
        for j in range(n_classes):
            for i in range(n):
                probas[j, i] = _exp(probas[j, i] - size[i])
                mean[i] += probas[j, i]
        for j in range(n_classes):
            for i in range(n):
                probas[j, i] /= mean[i]
            for k in range(n_decisions):
                gain = cells[j, k, priced]
                for i in range(n):
                    twice[k, i] += probas[j, i] * gain[i]
                    own[k, i] += gain[i] * f32(label[i] == f32(j))
        for k in range(n_decisions):
            for i in range(n):
                twice[k, i] += _TINY
                top[i] = max(top[i], twice[k, i])
        for k in range(n_decisions):
            for i in range(n):
                once[k, i] = R * _log(twice[k, i] / top[i])
            for i in range(n):
                once[k, i] = _exp(once[k, i])
                total[i] += once[k, i]
        for i in range(n):
            size[i] = top[i] * _exp(_log(total[i]) / R) * factor[i]
        for k in range(n_decisions):
            for i in range(n):
                once[k, i] /= total[i] * twice[k, i]
                twice[k, i] = once[k, i] / twice[k, i]
                reached[i] += own[k, i] * once[k, i]
        for j in range(n_classes):
            by_row[4:] = 0
            for k in range(n_decisions):
                gain = cells[j, k, priced]
                for i in range(n):
                    mean[i] += gain[i] * once[k, i]
                for i in range(n):
                    cross[i] += gain[i] * own[k, i] * twice[k, i]
                    square[i] += gain[i] * gain[i] * twice[k, i]
            slopes, bends = out[0, j, rows], out[1, j, rows]
            for i in range(n):
                p, hit = probas[j, i], f32(label[i] == f32(j))
                slope = size[i] * p * (mean[i] * reached[i] - cross[i]) + anchor * (p - hit)
                bend = size[i] * p * p * (square[i] - mean[i] * mean[i]) + anchor * p * (_ONE - p)
                slopes[i], bends[i] = slope, max(damping * bend, abs(slope) * floor + _TINY)
