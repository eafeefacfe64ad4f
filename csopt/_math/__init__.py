"""Losses, cost arithmetic, calibration and blending, on NumPy alone."""

from csopt._math.calibration import Calibrator
from csopt._math.costs import (
    best_constant,
    cheapest,
    class_priors,
    costs_of_rows,
    expected_costs,
    of_true_class,
    paid,
    regrets,
    right_decisions,
    zero_one,
)
from csopt._math.labels import (
    Label,
    class_numbers,
    find_label,
    likely_positive,
    plain,
    positive_by_name,
    sorted_labels,
)
from csopt._math.link import loss_scale, margin_curvature, margin_gradient, softmax, stages
from csopt._math.losses import SMALLEST_PROBABILITY, Bregman, CrossEntropy, gains
from csopt._math.pooling import fit_shares, pool
from csopt._math.schedules import SCHEDULES, rate_factors
from csopt._math.secants import shares_of_change, through_calibrator, through_log_odds
from csopt._math.smoothing import bandwidth, log_loss, smoothed_cost, soft_decisions

__all__ = [
    "SCHEDULES",
    "SMALLEST_PROBABILITY",
    "Bregman",
    "Calibrator",
    "CrossEntropy",
    "Label",
    "bandwidth",
    "best_constant",
    "cheapest",
    "class_numbers",
    "class_priors",
    "costs_of_rows",
    "expected_costs",
    "find_label",
    "fit_shares",
    "gains",
    "likely_positive",
    "log_loss",
    "loss_scale",
    "margin_curvature",
    "margin_gradient",
    "of_true_class",
    "paid",
    "plain",
    "pool",
    "positive_by_name",
    "rate_factors",
    "regrets",
    "right_decisions",
    "shares_of_change",
    "smoothed_cost",
    "soft_decisions",
    "softmax",
    "sorted_labels",
    "stages",
    "through_calibrator",
    "through_log_odds",
    "zero_one",
]
