"""The loss as an objective for users' own XGBoost and LightGBM code."""

from csopt._boosters.lightgbm import lightgbm_objective
from csopt._boosters.xgboost import xgboost_objective

__all__ = ["lightgbm_objective", "xgboost_objective"]
