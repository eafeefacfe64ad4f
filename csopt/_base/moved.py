"""Modules that a release had elsewhere. Its pickles and logged models still name them."""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A module or a whole package, and where it is now.
_HOMES = {
    # Release 0.1
    "_backends": "_learners",
    "_backends.objective_costs": "_boosters.prices",
    "_backends.objective_lightgbm": "_boosters.lightgbm",
    "_backends.objective_metric": "_boosters.metric",
    "_backends.objective_training": "_boosters.training",
    "_backends.objective_xgboost": "_boosters.xgboost",
    "_core.calibration": "_base.math.calibration",
    "_core.cost_table": "_data.costs.costs",
    "_core.losses": "_base.math.losses",
    "_core.strategies": "_decide.cone.strategies",
    "_data.columns": "_data.table.columns",
    "_data.encoder": "_features.encoder",
    "_data.numeric": "_data.table.numeric",
    "_data.schema": "_data.table.schema",
    "_data.target": "_data.table.target",
    "_errors": "_base.errors",
    "_model.validation": "_decide.validation",
    "_search.cone_sampler": "_search.study.cone_sampler",
    # Release 0.2
    "_booster_search": "_boosters.search",
    "_cone": "_decide.cone",
    "_costs": "_data.costs",
    "_goals": "_decide.goals",
    "_math": "_base.math",
    "_scorecard": "_learners.scorecard",
    "_study": "_search.study",
    "_table": "_data.table",
}
_RENAMED = {"CostTable": "Costs", "_backends.xgboost:Trees": "BoostedTrees", "Trees": "ForestModel"}
_RENAMED |= {"Formula": "CostFormula"}


def _home(name: str) -> str | None:
    package, dot, module = name.partition(".")
    if name in _HOMES or package not in _HOMES:
        return _HOMES.get(name)
    return _HOMES[package] + dot + module


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        top, _dot, old = name.partition(".")
        held_some = any(moved.startswith(f"{old}.") for moved in _HOMES)
        is_gone = top == "csopt" and (held_some or _home(old))
        return ModuleSpec(name, self, is_package=True) if is_gone else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("csopt.")
        if home := _home(old):
            found = import_module(f"csopt.{home}")
            vars(module)["__getattr__"] = partial(_forwarded, old, found)


def _forwarded(old: str, home: ModuleType, name: str) -> Any:
    return getattr(home, _RENAMED.get(f"{old}:{name}") or _RENAMED.get(name, name))


def forward_moved_modules() -> None:
    """Last in line, so that it is asked only for modules that do not exist."""
    sys.meta_path.append(_Forwarder())
