"""What a fixed rule's F-measure is at least, on new rows like those that it was tested on."""

import numpy as np
import scipy

from csopt._decide.cone.fmeasure import FMeasure
from csopt.protocols import Array

_RISK = 0.05


def lower_bound(
    measure: FMeasure, labels: Array, decisions: Array, weights: Array | None, units: Array
) -> float:
    """A one-sided 95% bound. Rows that share a number in `units` may depend on each other.

    F is 2J / (1 + J), where J is the share of hits among the hits and the weighted mistakes.
    Clopper and Pearson's bound on a share adds one failure to the sample. Here that failure is as
    heavy as a typical unit, and the beta distribution takes the variance of the units. For F1
    of independent rows of two classes, that is their exact bound.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    real, flagged = labels != measure.background, decisions != measure.background
    square = measure.beta**2
    hits = np.bincount(units, weights * (real & (labels == decisions))) * (1 + square) / 2
    sizes = np.bincount(units, weights * (square * real + flagged)) - hits
    if not hits.any():
        return 0.0
    # The dearer mistake may be rare enough to be missing from the sample.
    failure = max(_typical(sizes), max(square, 1.0) * _typical(weights[real | flagged]))
    total = sizes.sum() + failure
    share = hits.sum() / total
    variance = (np.square(hits - share * sizes).sum() + (share * failure) ** 2) / total**2
    count = share * (1 - share) / variance
    lowest = scipy.special.betaincinv(share * count, (1 - share) * count, _RISK)
    return float(2 * lowest / (1 + lowest))


def _typical(weights: Array) -> float:
    """The mean weight, with each unit counted by its part in the variance."""
    return float(np.average(weights, weights=weights**2))
