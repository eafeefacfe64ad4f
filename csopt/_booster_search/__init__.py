"""The search of R and the learning-rate schedule for users' own XGBoost code."""

from csopt._booster_search.search import tune_xgboost

__all__ = ["tune_xgboost"]
