"""Search spaces as scikit-learn's and Optuna's users write them."""

import os
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.labels import plain
from csopt._base.registry import component, installed
from csopt._base.spec import ComponentSpec
from csopt._search.space import AUTO_LOSSES
from csopt.protocols import Choice, Float, Int, Range


def component_specs(backend: Any, loss: Any, params: Any) -> tuple[ComponentSpec, ComponentSpec]:
    """Deal the params out to the backend and the loss. `NAME.param` is for one backend alone."""
    names = [name for name in ComponentSpec(loss).names(AUTO_LOSSES) if name in installed("loss")]
    of_loss = {field.name for name in names for field in fields(component("loss", name))}
    specs = ComponentSpec(backend), ComponentSpec(loss)
    for key, given in checked_space(params).items():
        owner, _, name = key.rpartition(".")
        settings = specs[name in of_loss].params
        settings = settings.setdefault(owner, {}) if owner else settings
        if isinstance(given, list | tuple | range | np.ndarray):
            settings[name] = [plain(option) for option in given]
        elif isinstance(given, os.PathLike):
            settings[name] = os.fspath(given)
        elif isinstance(given, Mapping) or given is None or np.isscalar(given):
            settings[name] = plain(given)
        else:
            settings[name] = as_range(key, given)
    return specs


def checked_space(space: Any) -> Mapping[str, Any]:
    if space is not None and not isinstance(space, Mapping):
        raise CsoptError(f"A search space is one dict from names to ranges; got {space!r}.")
    return space or {}


def as_range(name: str, given: Any) -> Range:
    """From a list, `{"low": ..., "high": ...}`, or a distribution of Optuna or SciPy."""
    if isinstance(given, Range):
        return given
    if isinstance(given, list | tuple | range | np.ndarray) or hasattr(given, "choices"):
        if not len(options := getattr(given, "choices", given)):
            raise CsoptError(f"{name} has no values to choose from; give at least one.")
        return Choice(tuple(plain(option) for option in options))
    if isinstance(given, Mapping) and {"low", "high"} <= set(given) <= {"low", "high", "log"}:
        return _between(name, given["low"], given["high"], bool(given.get("log")))
    if hasattr(given, "low") and hasattr(given, "step"):
        if given.step is None or (given.step == 1 and isinstance(given.low, Integral)):
            return _between(name, given.low, given.high, given.log)
        steps = np.arange(round((given.high - given.low) / given.step) + 1)
        return Choice(tuple((given.low + given.step * steps).round(12).tolist()))
    family = getattr(getattr(given, "dist", None), "name", None)
    if family in ("uniform", "loguniform", "reciprocal", "randint"):
        low, high = map(int if family == "randint" else float, given.support())
        return _between(name, low, high, family in ("loguniform", "reciprocal"))
    raise CsoptError(
        f"The range of {name}, {given!r}, is not one that csopt can search. Give a list, "
        "{'low': ..., 'high': ..., 'log': ...}, an Optuna distribution, or SciPy's uniform, "
        "loguniform or randint."
    )


def _between(name: str, low: Any, high: Any, log: bool) -> Range:
    if not (np.isfinite([low, high]).all() and low <= high) or (log and low <= 0):
        raise CsoptError(
            f"{name} runs from {low} to {high}; low must not exceed high, and a log scale needs "
            "it above 0."
        )
    if isinstance(low, Integral) and isinstance(high, Integral):
        return Int(int(low), int(high), log)
    return Float(float(low), float(high), log)
