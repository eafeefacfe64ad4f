"""The scikit-learn faces of the search."""

from csopt._estimators.classifier import CostSensitiveClassifier
from csopt._estimators.cone_search import ConeSearchCV
from csopt._estimators.cost_search import CostSearchCV
from csopt._estimators.metric_search import MetricSearchCV
from csopt._estimators.scorers import cost_scorer, mean_cost, savings_scorer

__all__ = [
    "ConeSearchCV",
    "CostSearchCV",
    "CostSensitiveClassifier",
    "MetricSearchCV",
    "cost_scorer",
    "mean_cost",
    "savings_scorer",
]
