"""XGBoost's early stopping, made to wait. It has its own file since it imports XGBoost."""

from typing import Any

import xgboost as xgb


class WaitingStop(xgb.callback.EarlyStopping):
    def __init__(self, wait: int, rounds: int, **options: Any) -> None:
        super().__init__(rounds=rounds, **options)
        self.wait = wait

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return epoch >= self.wait and super().after_iteration(model, epoch, evals_log)
