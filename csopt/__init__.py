"""Tune classifiers whose mistakes have prices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from csopt._backends.objective_lightgbm import lightgbm_objective as lightgbm_objective
    from csopt._backends.objective_xgboost import xgboost_objective as xgboost_objective
    from csopt._cli.api import run as run
    from csopt._core.losses import bregman_divergence as bregman_divergence
    from csopt._errors import CsoptError as CsoptError
    from csopt._errors import CsoptWarning as CsoptWarning
    from csopt._estimators.classifier import CostSensitiveClassifier as CostSensitiveClassifier
    from csopt._estimators.cone_search import ConeSearchCV as ConeSearchCV
    from csopt._estimators.cost_search import CostSearchCV as CostSearchCV
    from csopt._estimators.scorers import cost_scorer as cost_scorer
    from csopt._estimators.scorers import mean_cost as mean_cost
    from csopt._estimators.scorers import savings_scorer as savings_scorer
    from csopt._model.saved import load as load
    from csopt._search.cone_sampler import ConeSampler as ConeSampler

__version__ = "0.1.0"

# Names load on first use, so that importing csopt costs milliseconds.
_HOMES = {
    "ConeSampler": "_search.cone_sampler",
    "ConeSearchCV": "_estimators.cone_search",
    "CostSearchCV": "_estimators.cost_search",
    "CostSensitiveClassifier": "_estimators.classifier",
    "CsoptError": "_errors",
    "CsoptWarning": "_errors",
    "bregman_divergence": "_core.losses",
    "cost_scorer": "_estimators.scorers",
    "lightgbm_objective": "_backends.objective_lightgbm",
    "load": "_model.saved",
    "mean_cost": "_estimators.scorers",
    "savings_scorer": "_estimators.scorers",
    "run": "_cli.api",
    "xgboost_objective": "_backends.objective_xgboost",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'csopt' has no attribute {name!r}")
    return getattr(import_module(f"csopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
