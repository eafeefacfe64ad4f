"""Refuse values that have the right type but make no sense, before any data is read."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.registry import GROUPS, component, installed
from csopt._base.spec import RunSpec
from csopt._decide.goals.catalogue import goal_named

_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "dataset.test_size": (lambda share: 0 <= share < 1, "a share from 0 to below 1, such as 0.25"),
    "task.beta": (lambda beta: beta > 0, "above 0"),
    "task.epsilon": (lambda epsilon: epsilon >= 0, "at least 0"),
    "search.n_trials": (lambda count: count >= 1, "at least 1"),
    "search.timeout": (lambda seconds: seconds > 0, "a number of seconds above 0"),
    "search.n_jobs": (lambda count: count >= 1 or count == -1, "at least 1, or -1 for every core"),
    "search.folds": (lambda count: count >= 1, "at least 1"),
    "search.repeats": (lambda count: count >= 1, "at least 1"),
    "report.volume": (lambda rows: rows > 0, "a number of rows a year, above 0"),
    "seed": (lambda seed: 0 <= seed < 2**32, "from 0 to 4294967295"),
}
_CHOICES = {
    "tracking.models": ("all", "improving", "best", "none"),
}


def check(spec: RunSpec) -> None:
    goal = goal_named(spec.task.name)
    for key in ("metric", "at_recall", "at_precision"):
        if getattr(spec.task, key) is not None and key not in goal.own_keys:
            raise CsoptError(
                f"task.{key} has no meaning in task={spec.task.name}; set task=metric."
            )
    for key, (allows, wanted) in _RANGES.items():
        value = attrgetter(key)(spec)
        if value is not None and not allows(value):
            raise CsoptError(f"{key} must be {wanted}, not {value:g}.")
    for key, choices in _CHOICES.items():
        if (value := attrgetter(key)(spec)) not in choices:
            raise CsoptError(f"{key} cannot be {value!r}. {choices_hint(value, choices)}")
    for kind in GROUPS:
        if not getattr(spec, kind).name or (kind == "strategy" and spec.strategy.names()[1:]):
            raise CsoptError(f"{kind} cannot be {getattr(spec, kind).name}; name one.")
        for name in set(getattr(spec, kind).names()) - installed(kind).keys():
            component(kind, name)  # Raises, with the names that exist.
