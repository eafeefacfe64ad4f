"""Finite changes in a log-sum-exp, as weighted sums of the changes in its terms.

Arrays have the terms first and the rows last.
"""

import numpy as np

from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt.protocols import Array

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
    """The change from row 0 in the log-odds of each row's favoured classes, and its weights."""
    sides = []
    for side in (favoured, ~favoured):
        now, before = (np.where(side, logs, 1e3 * _FLOOR) for logs in (log_proba, log_proba[:, :1]))
        sides.append((_log_sum(now) - _log_sum(before), shares_of_change(now, before)))
    (rise, pull), (other_rise, other_pull) = sides
    # Where no class or every class is favoured, there are no odds.
    has_odds = favoured.any(axis=0) & ~favoured.all(axis=0)
    return (rise - other_rise) * has_odds, (pull - other_pull) * has_odds


def _log_sum(scores: Array) -> Array:
    top = scores.max(axis=0)
    return top + np.log(np.exp(scores - top).sum(axis=0))
