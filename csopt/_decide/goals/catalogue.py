"""The goals by name."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError, choices_hint
from csopt._decide.goals.goal import Goal


def goal_named(name: str) -> type[Goal]:
    if name not in _goals():
        raise CsoptError(f"task.name cannot be {name!r}. {choices_hint(name, _goals())}")
    return _goals()[name]


def goal_from_json(stored: Mapping[str, Any]) -> Goal:
    return goal_named(stored["name"]).from_json(stored)


@cache
def _goals() -> dict[str, type[Goal]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return {kind.name: kind for kind in Goal.__subclasses__()}
