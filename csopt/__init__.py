"""Tune classifiers whose mistakes have prices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from csopt._base.moved import forward_moved_modules
from csopt._base.version import VERSION

if TYPE_CHECKING:
    from csopt._base.errors import CsoptError as CsoptError
    from csopt._base.errors import CsoptWarning as CsoptWarning
    from csopt._base.errors import RunError as RunError
    from csopt._boosters.lightgbm import lightgbm_objective as lightgbm_objective
    from csopt._boosters.search.search import tune_xgboost as tune_xgboost
    from csopt._boosters.xgboost import xgboost_objective as xgboost_objective
    from csopt._cli.api import run as run
    from csopt._data.costs.alone import bregman_divergence as bregman_divergence
    from csopt._estimators.classifier import CostSensitiveClassifier as CostSensitiveClassifier
    from csopt._estimators.cone_search import ConeSearchCV as ConeSearchCV
    from csopt._estimators.cost_search import CostSearchCV as CostSearchCV
    from csopt._estimators.metric_search import MetricSearchCV as MetricSearchCV
    from csopt._estimators.scorers import cost_scorer as cost_scorer
    from csopt._estimators.scorers import mean_cost as mean_cost
    from csopt._estimators.scorers import savings_scorer as savings_scorer
    from csopt._model.model import DecisionModel as DecisionModel
    from csopt._model.saved import load as load
    from csopt._search.study.cone_sampler import ConeSampler as ConeSampler

__version__ = VERSION
forward_moved_modules()

# Names load on first use, so that importing csopt costs milliseconds.
_HOMES = {
    "ConeSampler": "_search.study.cone_sampler",
    "ConeSearchCV": "_estimators.cone_search",
    "CostSearchCV": "_estimators.cost_search",
    "CostSensitiveClassifier": "_estimators.classifier",
    "CsoptError": "_base.errors",
    "CsoptWarning": "_base.errors",
    "DecisionModel": "_model.model",
    "MetricSearchCV": "_estimators.metric_search",
    "RunError": "_base.errors",
    "bregman_divergence": "_data.costs.alone",
    "cost_scorer": "_estimators.scorers",
    "lightgbm_objective": "_boosters.lightgbm",
    "load": "_model.saved",
    "mean_cost": "_estimators.scorers",
    "savings_scorer": "_estimators.scorers",
    "run": "_cli.api",
    "tune_xgboost": "_boosters.search.search",
    "xgboost_objective": "_boosters.xgboost",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'csopt' has no attribute {name!r}")
    return getattr(import_module(f"csopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
