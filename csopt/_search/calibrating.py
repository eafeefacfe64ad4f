"""A candidate's calibrator, fitted to its out-of-fold margins."""

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import regrets
from csopt._base.math.link import softmax
from csopt._base.math.smoothing import soft_decisions
from csopt._base.records import Candidate
from csopt._search.folds import Folds
from csopt._search.tags import Tags
from csopt.protocols import Array

_SAY_OF_ANY_ROW = 0.25
"""Beside a mean of 1 for being near the cut-off."""
_WIDTH = 0.5
"""Of what is near, in log-odds."""


def calibrator_for(folds: Folds, candidate: Candidate, margins: Array) -> Calibrator:
    """`margins` are those of the first folds, or of all."""
    rows = folds.forecast(softmax(margins))
    weights = rows.weights
    tags = Tags.of(folds.plan.learner(candidate.backend))
    if tags.calibrates_at_cutoffs and rows.costs.ndim == 3:
        # A coarse score lumps together rows whose cut-offs differ. Its one probability matters
        # most to those whose decision hangs on it, and to the dearest of them.
        doubt = 1 - (soft_decisions(rows.proba, rows.costs, _WIDTH) ** 2).sum(axis=1)
        say = doubt * regrets(rows.costs).mean(axis=1).min(axis=1)
        say = say / (say.mean() or 1.0) + _SAY_OF_ANY_ROW
        weights = say if weights is None else say * weights
    trusted = candidate.loss == "cross_entropy"
    return Calibrator.fit(margins, rows.labels, weights, trusted=trusted)
