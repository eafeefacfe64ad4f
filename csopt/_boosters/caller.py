"""What the boosting library's frames show of a fit. Its calls tell an objective none of this."""

import sys
import traceback
from itertools import islice
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_info


def callers(*functions: str) -> Any:
    """The nearest frame of one of these functions, each named as `package.Class.method`."""
    for frame, _ in islice(traceback.walk_stack(sys._getframe()), 14):
        if f"{frame.f_globals.get('__package__')}.{frame.f_code.co_qualname}" in functions:
            return frame
    return None


def stops_early() -> bool:
    """Whether the arguments of the fit in progress ask for the library's own early stopping."""
    frame = callers("xgboost.train", "xgboost.cv", "lightgbm.train", "lightgbm.cv")
    given = frame.f_locals if frame else {}
    params = given.get("params")
    if isinstance(params, dict) and (params.get("early_stopping_round") or 0) > 0:
        return True
    return any(
        "EarlyStopping" in kind.__name__ and not hasattr(callback, "wait")
        for callback in given.get("callbacks") or ()
        for kind in type(callback).__mro__
    )


def thread_count(asked: Any) -> int:
    """The threads of a booster that was asked for so many; 0 or less leaves it to OpenMP."""
    if int(asked) > 0:
        return int(asked)
    pools = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"]
    return min([*pools, cpu_count()])
