"""The one way from training data and a goal to a model: spaces, folds, blends and `tune`."""

from csopt._tuning.aim import Aim, stale_warnings
from csopt._tuning.observer import Observer, TuneResult
from csopt._tuning.pipeline import tune
from csopt._tuning.plan import Plan
from csopt._tuning.search import with_budget
from csopt._tuning.space import AUTO_LOSSES, PLAIN

__all__ = [
    "AUTO_LOSSES",
    "PLAIN",
    "Aim",
    "Observer",
    "Plan",
    "TuneResult",
    "stale_warnings",
    "tune",
    "with_budget",
]
