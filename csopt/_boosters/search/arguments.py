"""The user's params and rows, checked and completed for XGBoost."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import pandas as pd
import xgboost as xgb
from joblib import cpu_count
from threadpoolctl import threadpool_info

from csopt._base.errors import CsoptError, listing
from csopt._base.math.costs import class_priors
from csopt._base.messages import warn
from csopt._base.spec import is_number
from csopt._data.table.dataset import Dataset
from csopt._learners.derivatives import link_params

_LOG_LOSSES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")
_NOT_FOR_TRAIN = {
    "n_estimators": "Pass the most rounds as num_boost_round.",
    "num_boost_round": "Pass it as an argument of its own.",
    "early_stopping_rounds": "Leave it out: the search chooses the number of rounds.",
}


def completed(params: Any, rows: Dataset) -> dict[str, Any]:
    """The user's params, with the link and a start from the priors where they set none."""
    if not isinstance(params, Mapping):
        raise CsoptError(
            f"params must be the dict that you pass to xgboost.train, not a {type(params).__name__}"
            ". An XGBClassifier gives its own with get_xgb_params()."
        )
    given = {name: value for name, value in params.items() if value is not None}
    for name in given.keys() & _NOT_FOR_TRAIN:
        raise CsoptError(f"params[{name!r}] means nothing to xgboost.train. {_NOT_FOR_TRAIN[name]}")
    if (objective := given.pop("objective", _LOG_LOSSES[0])) not in _LOG_LOSSES:
        raise CsoptError(
            f"params['objective'] is {objective!r}, but deciding by costs needs the probabilities "
            f"of a log loss. Leave it out, or use one of {listing(_LOG_LOSSES)}."
        )
    if given.pop("scale_pos_weight", 1) != 1:
        warn("params['scale_pos_weight'] is left out: the costs already weigh the classes.")
    link = link_params(class_priors(rows.labels, rows.n_classes, rows.weights))
    if (n_classes := given.pop("num_class", rows.n_classes)) != rows.n_classes:
        raise CsoptError(
            f"params['num_class'] is {n_classes!r}, but y has {rows.n_classes} classes. "
            "Leave it out, or bring rows of every class."
        )
    if rows.n_classes == 2 and objective.startswith("multi:"):
        link = {"objective": "multi:softprob", "num_class": 2, "base_score": 0.0}
    return link | given


def learning_rate(params: Mapping[str, Any]) -> float:
    name = "learning_rate" if "learning_rate" in params else "eta"
    rate = params.get(name, 0.5 if params.get("booster") == "gblinear" else 0.3)
    if not (is_number(rate) and rate > 0):
        raise CsoptError(f"params[{name!r}] must be a number above 0; got {rate!r}.")
    return float(rate)


def most_rounds(given: Any) -> int:
    if not (isinstance(given, Integral) and is_number(given) and int(given) >= 1):
        raise CsoptError(f"num_boost_round must be a whole number from 1; got {given!r}.")
    return int(given)


def thread_count(params: Mapping[str, Any]) -> int:
    """The threads that the params ask for; 0 or less leaves it to OpenMP."""
    if (asked := int(params.get("nthread", params.get("n_jobs", 0)))) > 0:
        return asked
    pools = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"]
    return min([*pools, cpu_count()])


def categories_of(X: Any) -> dict[Any, list[Any]]:
    types = X.dtypes.items() if isinstance(X, pd.DataFrame) else ()
    return {name: list(kind.categories) for name, kind in types if kind == "category"}


def matrix_of(X: Any, rows: Dataset, params: dict[str, Any]) -> xgb.DMatrix:
    """The rows for XGBoost. One round on them shows a bad param before every trial fails on it."""
    try:
        matrix = xgb.DMatrix(X, rows.labels, weight=rows.weights, enable_categorical=True)
    except (TypeError, ValueError) as error:
        raise CsoptError(
            "XGBoost cannot read X. It takes finite numbers, missing values and categories; turn "
            f"text into those with astype('category'). It says: {_gist(error)}"
        ) from error
    try:
        xgb.train(params, matrix, 1)
    except (TypeError, ValueError) as error:
        raise CsoptError(f"XGBoost refuses params: {_gist(error)}") from error
    return matrix


def _gist(error: Exception) -> str:
    text = str(error).partition("Stack trace")[0]
    return " ".join(re.sub(r"^\[[\d:]+\] \S+ ", "", text).split())
