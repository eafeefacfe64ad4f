"""The costs a(t) that calibrated probabilities are decided by, and a steady estimate of their F.

On true probabilities the best rule is the cheapest decision under a(t), with t equal to the best
F. Solving for that t uses every row; the threshold with the highest counted F turns on a few.
"""

import numpy as np

from csopt._base.math.smoothing import bandwidth, soft_decisions
from csopt._decide.cone.fmeasure import FMeasure
from csopt.protocols import Array

_SMALLEST_T = 1e-9


def decision_t(measure: FMeasure, proba: Array, weights: Array | None) -> float:
    """The highest F that these probabilities expect of any threshold."""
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
