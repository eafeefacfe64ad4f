"""From margins to calibrated probabilities, as `Calibrator` and `pool` do it."""

import math
from collections.abc import Sequence
from itertools import pairwise

from csopt._base.math.calibration import Calibrator
from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt._export.graph import Value, call, clip, total

# Past this the probability is at its floor. PostgreSQL raises an error where exp underflows.
_WIDEST = -math.log(SMALLEST_PROBABILITY)
_FAR = 1e300


def calibrated(calibrator: Calibrator, margins: Sequence[Value]) -> list[Value]:
    slopes, biases = calibrator.slopes.tolist(), calibrator.biases.tolist()
    if len(margins) > 2:
        logs = [call("log", each) for each in _softmax(margins)]
        squashed = [call("log", 1.0 - each) for each in logs]
        terms = zip(logs, squashed, biases, strict=True)
        return _softmax([slopes[0] * one - slopes[1] * other + bias for one, other, bias in terms])
    score, bias = margins[1] - margins[0], biases[1] - biases[0]
    pieces = []
    for slope, (low, high) in zip(slopes, pairwise([-_FAR, *calibrator.knots, _FAR]), strict=True):
        pieces.append(slope * (clip(score, low, high) if len(slopes) > 1 else score))
        bias -= slope * min(max(0.0, low), high)
    odds = call("exp", clip(total([*pieces, bias]), -_WIDEST, _WIDEST))
    return [1.0 / (1.0 + odds), odds / (1.0 + odds)]


def mean_of(each: Sequence[Sequence[Value]]) -> list[Value]:
    return [total(of_class) / float(len(each)) for of_class in zip(*each, strict=True)]


def pooled(each: Sequence[Sequence[Value]], shares: Sequence[float]) -> list[Value]:
    return [
        total(share * call("log", proba) for share, proba in zip(shares, of_class, strict=True))
        for of_class in zip(*each, strict=True)
    ]


def _softmax(margins: Sequence[Value]) -> list[Value]:
    highest = call("max", *margins)
    powers = [call("exp", call("max", each - highest, -_WIDEST)) for each in margins]
    whole = total(powers)
    return [each / whole for each in powers]
