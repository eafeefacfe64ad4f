"""The chain rule for finite changes, which carries a sum exactly through a curved step.

Arrays have the classes first and the rows last, and row 0 is the reference. A `pull` weighs the
changes from it: each function turns the pull on a step's output into one on its input, such that
`(pull * change).sum(axis=0)` stays the same.
"""

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt.protocols import Array

_SMALLEST_CHANGE = 1e-7
_FLOOR = np.log(SMALLEST_PROBABILITY)


def shares_of_change(scores: Array, reference: Array) -> Array:
    """Weights that sum to 1 and give the change in log-sum-exp from the changes in `scores`.

    They are the logarithmic means of the two softmaxes, as in Sato and Vartia's price index.
    """
    now, before = scores - _log_sum(scores), reference - _log_sum(reference)
    gap = np.abs(now - before) + 1e-300
    means = np.exp(np.maximum(now, before)) * -np.expm1(-gap) / gap
    return means / means.sum(axis=0)


def through_log_odds(log_proba: Array, favoured: Array) -> tuple[Array, Array]:
    """The change in the log-odds of each row's favoured classes against the rest, and its pull."""
    sides = []
    for side in (favoured, ~favoured):
        now, before = (np.where(side, logs, 1e3 * _FLOOR) for logs in (log_proba, log_proba[:, :1]))
        sides.append((_log_sum(now) - _log_sum(before), shares_of_change(now, before)))
    (rise, pull), (other_rise, other_pull) = sides
    # Where no class or every class is favoured, there are no odds.
    has_odds = favoured.any(axis=0) & ~favoured.all(axis=0)
    return (rise - other_rise) * has_odds, (pull - other_pull) * has_odds


def _through_softmax(pull: Array, margins: Array) -> Array:
    """From the log of `softmax`, which has a floor, to its margins."""
    logs = margins - _log_sum(margins)
    if logs.min() < _FLOOR:
        pull = pull * _secant(np.maximum(logs, _FLOOR), logs, 1.0)
    return pull - pull.sum(axis=0) * shares_of_change(margins, margins[:, :1])


def through_calibrator(pull: Array, calibrator: Calibrator, margins: Array) -> Array:
    """From the log of the calibrated probabilities to the margins."""
    calibrated = np.ascontiguousarray(calibrator.margins(margins.T).T)
    pull = _through_softmax(pull, calibrated)
    if len(margins) == 2:
        scores = margins[1] - margins[0]
        tangent = calibrator.slopes[np.searchsorted(calibrator.knots, scores[0])]
        return pull * _secant(calibrated[1], scores, tangent)
    logs = np.maximum(margins - _log_sum(margins), _FLOOR)
    tangent = calibrator.slopes[0] + calibrator.slopes[1] / (1 - logs)
    return _through_softmax(pull * _secant(calibrated, logs, tangent), margins)


def _secant(outputs: Array, inputs: Array, tangent: Array | float) -> Array:
    rise, run = outputs - outputs[..., :1], inputs - inputs[..., :1]
    moved = np.abs(run) > _SMALLEST_CHANGE
    return np.where(moved, rise / np.where(moved, run, 1.0), tangent)


def _log_sum(scores: Array) -> Array:
    top = scores.max(axis=0)
    return top + np.log(np.exp(scores - top).sum(axis=0))
