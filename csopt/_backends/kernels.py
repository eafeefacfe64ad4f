"""Compiled loops for the built-in losses: over rows of margins, and per-sample SGD.

`gains` is (1, J, K) when rows share it and (n, J, K) otherwise, and no gain exceeds 1.
`R = 0` stands for cross-entropy. The loops share one file because numba's cache would miss
an edit to a step that lived in another.
"""

import math

import numpy as np

from csopt._backends.compiled import compiled, inlined
from csopt._core.losses import SMALLEST_PROBABILITY
from csopt.protocols import Array

# No step moves a layer's outputs further than this, so a wild row cannot wreck the weights.
LARGEST_MOVE = 2.0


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
def _slopes(
    proba: Array, label: int, gains: Array, row: int, R: float, work: Array, slopes: Array
) -> float:
    """Write the loss's derivative by each probability; return the gain that the row reaches."""
    n_classes, n_decisions = len(proba), gains.shape[2]
    if R == 0:
        for j in range(n_classes):
            slopes[j] = 1.0
        slopes[label] -= 1 / proba[label]
        return 0.0
    row = min(row, len(gains) - 1)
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


@compiled
def summed_loss(margins: Array, labels: Array, weights: Array, gains: Array, R: float) -> float:
    """The weighted loss, less a term that margins do not affect. They become its gradient."""
    n_classes = margins.shape[1]
    proba, slopes = np.empty(n_classes), np.empty(n_classes)
    work = np.empty((2, gains.shape[2]))
    total = 0.0
    for row in range(len(labels)):
        for j in range(n_classes):
            proba[j] = margins[row, j]
        _softmax(proba)
        reached = _slopes(proba, labels[row], gains, row, R, work, slopes)
        total -= weights[row] * (math.log(proba[labels[row]]) if R == 0 else reached)
        for j in range(n_classes):
            pull = weights[row] * proba[j] * slopes[j]
            # Subnormal numbers would slow the product that follows many times over.
            margins[row, j] = 0.0 if abs(pull) < 1e-30 else pull
    return total
