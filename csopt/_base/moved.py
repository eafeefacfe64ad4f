"""Modules that release 0.1 had elsewhere. Its pickles and logged models still name them."""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_HOMES = {
    "_backends.forest": "_learners.forest",
    "_backends.linear": "_learners.linear",
    "_backends.network": "_learners.network",
    "_backends.network_model": "_learners.network_model",
    "_backends.objective_costs": "_boosters.prices",
    "_backends.objective_lightgbm": "_boosters.lightgbm",
    "_backends.objective_metric": "_boosters.metric",
    "_backends.objective_training": "_boosters.training",
    "_backends.objective_xgboost": "_boosters.xgboost",
    "_backends.svm": "_learners.svm",
    "_backends.trees": "_learners.trees",
    "_backends.xgboost": "_learners.xgboost",
    "_core.calibration": "_math.calibration",
    "_core.cost_table": "_costs.costs",
    "_core.losses": "_math.losses",
    "_core.strategies": "_cone.strategies",
    "_data.columns": "_table.columns",
    "_data.encoder": "_features.encoder",
    "_data.numeric": "_table.numeric",
    "_data.schema": "_table.schema",
    "_data.target": "_table.target",
    "_errors": "_base.errors",
    "_model.validation": "_decide.validation",
    "_search.cone_sampler": "_study.cone_sampler",
}
_RENAMED = {"CostTable": "Costs"}
_GONE = {*_HOMES, *(name.partition(".")[0] for name in _HOMES)}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        is_gone = name.startswith("csopt.") and name.removeprefix("csopt.") in _GONE
        return ModuleSpec(name, self, is_package=True) if is_gone else None

    def exec_module(self, module: ModuleType) -> None:
        if home := _HOMES.get(module.__name__.removeprefix("csopt.")):
            found = import_module(f"csopt.{home}")
            vars(module)["__getattr__"] = partial(_forwarded, found)


def _forwarded(home: ModuleType, name: str) -> Any:
    return getattr(home, _RENAMED.get(name, name))


def forward_moved_modules() -> None:
    """Last in line, so that it is asked only for modules that do not exist."""
    sys.meta_path.append(_Forwarder())
