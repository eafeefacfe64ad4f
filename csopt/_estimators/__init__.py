"""The scikit-learn faces of the search."""

from csopt._estimators.base import ARGUMENTS
from csopt._estimators.classifier import CostSensitiveClassifier
from csopt._estimators.cone_search import ConeSearchCV
from csopt._estimators.cost_search import CostSearchCV
from csopt._estimators.inputs import FitParams, seed_of, splits_of, training_data
from csopt._estimators.log import tracking_spec
from csopt._estimators.metric_search import MetricSearchCV
from csopt._estimators.scorers import cost_scorer, mean_cost, savings_scorer

__all__ = [
    "ARGUMENTS",
    "ConeSearchCV",
    "CostSearchCV",
    "CostSensitiveClassifier",
    "FitParams",
    "MetricSearchCV",
    "cost_scorer",
    "mean_cost",
    "savings_scorer",
    "seed_of",
    "splits_of",
    "tracking_spec",
    "training_data",
]
