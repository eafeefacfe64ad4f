"""Compiled loops for the built-in losses: over rows of margins, and per-sample SGD.

`gains` is (1, J, K) when rows share it and (n, J, K) otherwise, and no gain exceeds 1.
`R = 0` stands for cross-entropy. The loops share one file because numba's cache would miss
an edit to a step that lived in another.
"""

import math

import numpy as np

from csopt._base.compiled import compiled, inlined
from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt.protocols import Array

# No step moves a layer's outputs further than this, so a wild row cannot wreck the weights.
LARGEST_MOVE = 2.0
_NEGLIGIBLE = 1e-12
_LARGEST_LOG_ODDS = -math.log(SMALLEST_PROBABILITY)


@inlined
def _flushed(value: float) -> float:
    """Subnormal float32 numbers would slow every product they enter."""
    return 0.0 if abs(value) < 1e-30 else value


@inlined
def _softmax(values: Array) -> None:
    top = values[0]
    for j in range(len(values)):
        top = max(top, values[j])
    total = 0.0
    for j in range(len(values)):
        values[j] = math.exp(values[j] - top)
        total += values[j]
    inverse = 1 / total
    for j in range(len(values)):
        values[j] = max(values[j] * inverse, SMALLEST_PROBABILITY)


@inlined
def _diagonal_slopes(proba: Array, label: int, gains: Array, R: float, slopes: Array) -> float:
    """`_slopes` where each decision gains on one class alone, in one pass over the classes."""
    top = total = SMALLEST_PROBABILITY
    for j in range(len(proba)):
        top = max(top, proba[j] * gains[j])
    for j in range(len(proba)):
        slopes[j] = math.exp(R * math.log(proba[j] * gains[j] / top))
        total += slopes[j]
    reached = top * math.exp(math.log(total) / R) * slopes[label] / total / proba[label]
    for j in range(len(proba)):
        slopes[j] = (R - 1) * reached * (slopes[j] / total - (j == label)) / proba[j]
    return reached


@inlined
def _slopes(
    proba: Array, label: int, gains: Array, row: int, R: float, work: Array, slopes: Array
) -> float:
    """Write the loss's derivative by each probability; return the gain that the row reaches.

    Gains of one column are the diagonal of a matrix that is otherwise 0.
    """
    n_classes, n_decisions = len(proba), gains.shape[2]
    if R == 0:
        for j in range(n_classes):
            slopes[j] = 1.0
        slopes[label] -= 1 / proba[label]
        return 0.0
    row = min(row, len(gains) - 1)
    if n_decisions == 1:
        return _diagonal_slopes(proba, label, gains[row, :, 0], R, slopes)
    top = SMALLEST_PROBABILITY
    for k in range(n_decisions):
        expected = 0.0
        for j in range(n_classes):
            expected += proba[j] * gains[row, j, k]
        work[0, k] = max(expected, SMALLEST_PROBABILITY**2)
        top = max(top, expected)
    total, own = SMALLEST_PROBABILITY, 0.0
    for k in range(n_decisions):
        inverse = 1 / work[0, k]
        power = math.exp(R * math.log(work[0, k] / top))
        work[0, k] = gains[row, label, k] * inverse
        work[1, k] = power * inverse
        total += power
        own += power * work[0, k]
    own /= total
    norm = top * math.exp(math.log(total) / R)
    factor = (1 - R) * norm / total
    for j in range(n_classes):
        covariance = 0.0
        for k in range(n_decisions):
            covariance += (work[0, k] - own) * work[1, k] * gains[row, j, k]
        slopes[j] = factor * covariance
    return norm * own


@inlined
def _binary(log_odds: float, label: int, gains: Array, row: int, R: float) -> tuple[float, float]:
    """The same for two classes and two decisions, without loops and so twice as fast.

    Returns the derivative by the log-odds, and the gain reached or the label's probability.
    """
    odds = math.exp(min(max(log_odds, -_LARGEST_LOG_ODDS), _LARGEST_LOG_ODDS))
    no = 1 / (1 + odds)
    yes = odds * no
    if R == 0:
        return (-no, yes) if label else (yes, no)
    row = min(row, len(gains) - 1)
    first = max(no * gains[row, 0, 0] + yes * gains[row, 1, 0], SMALLEST_PROBABILITY**2)
    second = max(no * gains[row, 0, 1] + yes * gains[row, 1, 1], SMALLEST_PROBABILITY**2)
    top = max(first, second)
    power = (min(first, second) / top) ** R
    major = 1 / (1 + power)
    minor = power * major
    norm = top * np.float32(1 + power) ** np.float32(1 / R)
    own_first, own_second = gains[row, label, 0] / first, gains[row, label, 1] / second
    spread = yes * (gains[row, 1, 0] / first - gains[row, 1, 1] / second)
    slope = (1 - R) * major * minor * (own_first - own_second) * spread
    if first > second:
        return norm * slope, norm * (major * own_first + minor * own_second)
    return norm * slope, norm * (minor * own_first + major * own_second)


@compiled
def summed_loss(margins: Array, labels: Array, weights: Array, gains: Array, R: float) -> float:
    """The weighted loss, less a term that margins do not affect. They become its gradient."""
    n_classes = margins.shape[1]
    proba, slopes = np.empty(n_classes), np.empty(n_classes)
    work = np.empty((2, gains.shape[2]))
    total = 0.0
    if n_classes == 2 and gains.shape[2] == 2:
        for row in range(len(labels)):
            slope, reached = _binary(margins[row, 1] - margins[row, 0], labels[row], gains, row, R)
            total -= weights[row] * (math.log(reached) if R == 0 else reached)
            pull = _flushed(weights[row] * slope)
            margins[row, 0], margins[row, 1] = -pull, pull
        return total
    for row in range(len(labels)):
        for j in range(n_classes):
            proba[j] = margins[row, j]
        _softmax(proba)
        reached = _slopes(proba, labels[row], gains, row, R, work, slopes)
        total -= weights[row] * (math.log(proba[labels[row]]) if R == 0 else reached)
        for j in range(n_classes):
            margins[row, j] = _flushed(weights[row] * proba[j] * slopes[j])
    return total


@inlined
def _keep_active(values: Array, start: int, stop: int, places: Array, inputs: Array) -> int:
    """List the non-zero values and their places, without a branch to mispredict."""
    found = 0
    for i in range(stop - start):
        places[found] = i
        inputs[found] = values[np.uint64(start + i)]
        found += inputs[found] != 0
    return found


@inlined
def _forward(layer: Array, places: Array, inputs: Array, found: int, outputs: Array) -> None:
    bias = len(layer) - 1
    for j in range(layer.shape[1]):
        outputs[j] = layer[bias, j]
    # Four inputs at a time spare three quarters of the writes.
    whole = found - found % 4
    for i in range(0, whole, 4):
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        p, q, r, s = places[i], places[i + 1], places[i + 2], places[i + 3]
        for j in range(layer.shape[1]):
            outputs[j] += a * layer[p, j] + b * layer[q, j] + c * layer[r, j] + d * layer[s, j]
    for i in range(whole, found):
        a, p = inputs[i], places[i]
        for j in range(layer.shape[1]):
            outputs[j] += a * layer[p, j]
    for j in range(layer.shape[1]):
        outputs[j] = max(outputs[j], np.float32(0))


@inlined
def _squared(values: Array, start: int, stop: int) -> float:
    total = np.float32(0)
    for i in range(stop - start):
        total += values[np.uint64(start + i)] * values[np.uint64(start + i)]
    return total  # type: ignore[return-value]


@inlined
def _bounded(rate: float, error: float, size: float) -> np.float32:
    """The rate, cut where an error of this length on an input of squared `size` moves too far."""
    if rate * error * (size + 1) > LARGEST_MOVE:
        rate = LARGEST_MOVE / (error * (size + 1))
    return np.float32(rate)


@inlined
def _unit_errors(
    units: Array,
    label: int,
    gains: Array,
    row: int,
    R: float,
    proba: Array,
    slopes: Array,
    work: Array,
) -> float:
    """Turn the units' scores into the loss's gradient by them, and return its length."""
    if len(units) == 2 and gains.shape[2] == 2:
        slope = _binary(units[1] - units[0], label, gains, row, R)[0]
        units[0], units[1] = -slope, slope
        return abs(slope) * math.sqrt(2)
    per_class = len(units) // len(proba)
    _softmax(units)
    for j in range(len(proba)):
        proba[j] = 0.0
        for u in range(per_class):
            proba[j] += units[j * per_class + u]
    _slopes(proba, label, gains, row, R, work, slopes)
    total = 0.0
    for j in range(len(proba)):
        for u in range(per_class):
            units[j * per_class + u] *= slopes[j]
            total += units[j * per_class + u] ** 2
    return math.sqrt(total)


@compiled
def descend_plain(
    values: Array,
    columns: Array,
    spans: Array,
    labels: Array,
    gains: Array,
    R: float,
    rates: Array,
    n_classes: int,
    head: Array,
) -> None:
    """One step for each row, in order, on a network without hidden layers.

    Row i holds `values[spans[0, i]:spans[1, i]]`. `columns` is empty if the rows are dense.
    """
    n_units, bias = head.shape[0], head.shape[1] - 1
    units, proba, slopes = np.empty(n_units), np.empty(n_classes), np.empty(n_classes)
    work = np.empty((2, gains.shape[2]))
    # Two units stay each other's negative, so one is trained and the other copied at the end.
    mirrored = int(n_units == 2)
    for row in range(len(labels)):
        start, stop = spans[0, row], spans[1, row]
        for u in range(mirrored, n_units):
            score = head[u, bias]
            if len(columns):
                for i in range(np.uint64(start), np.uint64(stop)):
                    score += head[u, columns[i]] * values[i]
            else:
                for i in range(stop - start):
                    score += head[u, i] * values[np.uint64(start + i)]
            units[u] = score
        if mirrored:
            units[0] = -units[1]
        error = _unit_errors(units, labels[row], gains, row, R, proba, slopes, work)
        if error < _NEGLIGIBLE:
            continue
        rate = _bounded(rates[row], error, _squared(values, start, stop))
        for u in range(mirrored, n_units):
            step = np.float32(rate * units[u])
            head[u, bias] -= step
            if len(columns):
                for i in range(np.uint64(start), np.uint64(stop)):
                    head[u, columns[i]] -= step * values[i]
            else:
                for i in range(stop - start):
                    head[u, i] -= step * values[np.uint64(start + i)]
    for i in range(mirrored * (bias + 1)):
        head[0, i] = -head[1, i]


@inlined
def _update(
    layer: Array, places: Array, inputs: Array, found: int, errors: Array, rate: float
) -> None:
    error = math.sqrt(_squared(errors, 0, len(errors)))
    bounded = _bounded(rate, error, _squared(inputs, 0, found))
    places[found], inputs[found] = len(layer) - 1, 1
    for i in range(found + 1):
        step, place = bounded * inputs[i], places[i]
        for j in range(layer.shape[1]):
            layer[place, j] -= step * errors[j]


@compiled
def descend_deep(
    values: Array,
    columns: Array,
    spans: Array,
    labels: Array,
    gains: Array,
    R: float,
    rates: Array,
    n_classes: int,
    head: Array,
    first: Array,
    second: Array,
    paces: Array,
    longest: int,
    least_error: float,
) -> None:
    """The same with hidden layers; `second` is empty if there is one. `paces` scale their rates.

    Rows whose error is under `least_error` pool it, and one of them takes a step for all.
    That leaves the expected step as it was, and skips most updates once a network fits well.
    """
    n_units, width = head.shape[0], first.shape[1]
    units, proba, slopes = np.empty(n_units), np.empty(n_classes), np.empty(n_classes)
    work = np.empty((2, gains.shape[2]))
    places, inputs = np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.float32)
    inner_places, inner = np.empty(width + 1, np.uint32), np.empty(width + 1, np.float32)
    outputs, errors = np.empty(width, np.float32), np.empty(width, np.float32)
    inner_errors = np.empty(width, np.float32)
    pooled, n_inner = 0.0, 0
    for row in range(len(labels)):
        found = _keep_active(values, spans[0, row], spans[1, row], places, inputs)
        if len(columns):
            for i in range(found):
                places[i] = columns[spans[0, row] + places[i]]
        _forward(first, places, inputs, found, outputs)
        if len(second):
            n_inner = _keep_active(outputs, 0, width, inner_places, inner)
            _forward(second, inner_places, inner, n_inner, outputs)
        for u in range(n_units):
            score = head[u, width]
            for j in range(width):
                score += head[u, j] * outputs[j]
            units[u] = score
        error = _unit_errors(units, labels[row], gains, row, R, proba, slopes, work)
        rate = rates[row]
        if error < least_error:
            pooled += error
            if pooled < least_error:
                continue
            pooled -= least_error
            for u in range(n_units):
                units[u] *= least_error / error
            error = least_error
        bounded = _bounded(rate * paces[-1], error, _squared(outputs, 0, width))
        for j in range(width):
            errors[j] = 0
        for u in range(n_units):
            if abs(units[u]) < _NEGLIGIBLE:
                continue
            unit = np.float32(units[u])
            step = bounded * unit
            head[u, width] -= step
            for j in range(width):
                errors[j] += unit * head[u, j]
                head[u, j] -= step * outputs[j]
        for j in range(width):
            errors[j] = errors[j] if outputs[j] > 0 else np.float32(0)
        if len(second):
            for j in range(width):
                inner_errors[j], errors[j] = errors[j], 0
            for i in range(n_inner):
                place, total = inner_places[i], np.float32(0)
                for j in range(width):
                    total += second[place, j] * inner_errors[j]
                errors[place] = total
            _update(second, inner_places, inner, n_inner, inner_errors, rate * paces[1])
        _update(first, places, inputs, found, errors, rate * paces[0])
