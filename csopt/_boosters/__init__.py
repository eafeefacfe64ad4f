"""The loss as an objective for users' own XGBoost and LightGBM code."""

from csopt._boosters.caller import thread_count
from csopt._boosters.lightgbm import lightgbm_objective
from csopt._boosters.prices import Prices
from csopt._boosters.training import Recipe
from csopt._boosters.xgboost import XGBoostObjective, xgboost_objective

__all__ = [
    "Prices",
    "Recipe",
    "XGBoostObjective",
    "lightgbm_objective",
    "thread_count",
    "xgboost_objective",
]
