"""From the margins of several models to calibrated probabilities."""

from collections.abc import Sequence

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.losses import SMALLEST_PROBABILITY
from csopt._graph.nodes import Dense, Node, Pool, apply, clip, concat, mixed
from csopt.protocols import Array

_FLOOR = float(np.log(SMALLEST_PROBABILITY))
_LOG_ODDS = np.array([[-1.0], [1.0]])


def scores_of(margins: Node, offset: Array) -> Node:
    """What calibration reads: with two classes the log-odds, and otherwise all the margins."""
    if margins.width == 2:
        return mixed(margins, _LOG_ODDS, offset @ _LOG_ODDS)
    return margins + offset


def mean_proba(calibrator: Calibrator, scores: Sequence[Node]) -> Node:
    """The mean of the models' calibrated probabilities. All the models go through at once."""
    n_models, n_classes = len(scores), len(calibrator.biases)
    if n_classes == 2:
        by_model = np.eye(n_models)
        against = mixed(_bent(calibrator, concat(scores)), np.hstack([by_model, -by_model]))
        proba = 1.0 / (1.0 + apply("exp", clip(against, _FLOOR, -_FLOOR)))
        return Dense(proba, np.eye(2).repeat(n_models, axis=0) / n_models)
    logs = _log_softmax(concat(scores), n_classes)
    plain, squashed = calibrator.slopes
    margins = logs * plain + np.tile(calibrator.biases, n_models)
    margins = margins - apply("log", 1.0 - logs) * squashed if squashed else margins
    by_class = np.arange(logs.width).reshape(n_models, n_classes).T.ravel()
    return apply("exp", Pool(_log_softmax(margins, n_classes)[:, by_class], n_models)) / n_models


def blended(calibrator: Calibrator, each: Sequence[Node], shares: Array) -> Node:
    """The probabilities, calibrated again, of the weighted sum of the log-probabilities."""
    n_classes = len(calibrator.biases)
    identity = Calibrator.identity(n_classes)
    is_plain = np.array_equal(calibrator.slopes, identity.slopes) and not calibrator.biases.any()
    if is_plain and shares.tolist() == [1.0]:
        return each[0]
    if n_classes == 2:
        scores: Node = Dense(apply("log", concat(each)), np.kron(shares[:, None], _LOG_ODDS))
    else:
        first, *rest = (apply("log", one) * share for one, share in zip(each, shares, strict=True))
        scores = sum(rest, first)
    return mean_proba(calibrator, [scores])


def _bent(calibrator: Calibrator, scores: Node) -> Node:
    """The piecewise linear map, as a sum of hinges: the slope changes at each knot."""
    knots, changes = np.append(-np.inf, calibrator.knots), np.diff(calibrator.slopes, prepend=0)
    at_zero = calibrator.biases[1] - calibrator.biases[0]
    bias, n_models = at_zero - changes @ np.maximum(0.0, knots), scores.width
    if len(knots) > 1:
        repeated = scores[:, np.arange(n_models).repeat(len(knots))]
        scores = apply("max", repeated, np.tile(knots, n_models))
    return Dense(scores, np.kron(np.eye(n_models), changes[:, None]), bias)


def _log_softmax(margins: Node, n_classes: int) -> Node:
    """Of each run of `n_classes` columns."""
    totals = Pool(margins, n_classes)
    return apply("max", margins - totals[:, np.arange(totals.width).repeat(n_classes)], _FLOOR)
