"""The one way from training data and a goal to a model: spaces, folds, blends and `tune`."""

from csopt._tuning.final import Final
from csopt._tuning.folds import Folds, Training
from csopt._tuning.space import AUTO_LOSSES, SearchSpace
from csopt._tuning.task import TrialModel
from csopt._tuning.tune import Search, problem_of
from csopt._tuning.tuning_job import best_cross_entropy

__all__ = [
    "AUTO_LOSSES",
    "Final",
    "Folds",
    "Search",
    "SearchSpace",
    "Training",
    "TrialModel",
    "best_cross_entropy",
    "problem_of",
]
