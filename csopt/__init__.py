"""Tune classifiers whose mistakes have prices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from csopt._base import VERSION, forward_moved_modules

if TYPE_CHECKING:
    from csopt._base import CsoptError as CsoptError
    from csopt._base import CsoptWarning as CsoptWarning
    from csopt._base import RunError as RunError
    from csopt._booster_search import tune_xgboost as tune_xgboost
    from csopt._boosters import lightgbm_objective as lightgbm_objective
    from csopt._boosters import xgboost_objective as xgboost_objective
    from csopt._cli import run as run
    from csopt._costs import bregman_divergence as bregman_divergence
    from csopt._estimators import ConeSearchCV as ConeSearchCV
    from csopt._estimators import CostSearchCV as CostSearchCV
    from csopt._estimators import CostSensitiveClassifier as CostSensitiveClassifier
    from csopt._estimators import MetricSearchCV as MetricSearchCV
    from csopt._estimators import cost_scorer as cost_scorer
    from csopt._estimators import mean_cost as mean_cost
    from csopt._estimators import savings_scorer as savings_scorer
    from csopt._model import DecisionModel as DecisionModel
    from csopt._model import load as load
    from csopt._study import ConeSampler as ConeSampler

__version__ = VERSION
forward_moved_modules()

# Names load on first use, so that importing csopt costs milliseconds.
_HOMES = {
    "ConeSampler": "_study",
    "ConeSearchCV": "_estimators",
    "CostSearchCV": "_estimators",
    "CostSensitiveClassifier": "_estimators",
    "CsoptError": "_base",
    "CsoptWarning": "_base",
    "DecisionModel": "_model",
    "MetricSearchCV": "_estimators",
    "RunError": "_base",
    "bregman_divergence": "_costs",
    "cost_scorer": "_estimators",
    "lightgbm_objective": "_boosters",
    "load": "_model",
    "mean_cost": "_estimators",
    "savings_scorer": "_estimators",
    "run": "_cli",
    "tune_xgboost": "_booster_search",
    "xgboost_objective": "_boosters",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'csopt' has no attribute {name!r}")
    return getattr(import_module(f"csopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
