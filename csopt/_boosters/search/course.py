"""A candidate as what `xgboost.train` takes: an objective and a schedule of learning rates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost as xgb

from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._base.math.schedules import rate_factors
from csopt._base.records import Candidate
from csopt._boosters.training import Recipe

BUILT_IN, BREGMAN = "built-in", "bregman"
_HALF_LIFE = 0.25


class Schedule(xgb.callback.TrainingCallback):
    """Sets each round's learning rate. It keeps no state, so it serves any number of fits."""

    def __init__(self, rates: Sequence[float]) -> None:
        super().__init__()
        self.rates = list(rates)

    def before_iteration(self, model: Any, epoch: int, evals_log: Any = None) -> bool:
        rates = self.rates
        if epoch == 0 or (epoch < len(rates) and rates[epoch] != rates[epoch - 1]):
            # Under both its names, since the user's params may hold either.
            model.set_param(dict.fromkeys(("eta", "learning_rate"), rates[epoch]))
        return False

    def __repr__(self) -> str:
        return f"Schedule({self.rates[0]:.3g} to {self.rates[-1]:.3g} in {len(self.rates)} rounds)"


def stride_of(candidate: Candidate) -> int:
    """The rounds between two looks at the validation rows, and between two changes of rate."""
    return min(math.ceil(0.4 / candidate.params["learning_rate"]), 10)


def schedule_of(candidate: Candidate, kept_rounds: int | None = None) -> Schedule:
    params, stride = candidate.params, stride_of(candidate)
    # A new rate makes XGBoost configure itself again, so it changes only now and then.
    progress = np.arange(params["n_rounds"]) // stride * stride / params["n_rounds"]
    rates = params["learning_rate"] * rate_factors(params["schedule"], progress, _HALF_LIFE)
    return Schedule(rates[:kept_rounds].tolist())


def recipe_of(candidate: Candidate) -> Recipe:
    if candidate.loss == BUILT_IN:
        return Recipe(CrossEntropy(), 0, bounded=False)
    params = candidate.params
    loss = Bregman(params["R"], params["warmup"], params["ramp"])
    return Recipe(loss, params["loss_rounds"], params["anchor"])
