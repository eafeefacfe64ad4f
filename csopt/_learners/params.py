"""Checks on the params that a user may fix outside their searched range."""

import math
from numbers import Real

from csopt._base.errors import CsoptError
from csopt.protocols import Params


def number(params: Params, name: str, low: float, high: float = math.inf) -> float:
    value = params[name]
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise CsoptError(f"{name} must be a number {limits}; got {value!r}.")
    return float(value)


def count(params: Params, name: str, low: int, high: float = math.inf) -> int:
    value = number(params, name, low, high)
    if not value.is_integer():
        raise CsoptError(f"{name} must be a whole number; got {params[name]!r}.")
    return int(value)
