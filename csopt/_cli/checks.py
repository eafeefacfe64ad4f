"""Refuse values that have the right type but make no sense, before any data is read."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from csopt._base import GROUPS, CsoptError, RunSpec, choices_hint, component, installed

_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "dataset.test_size": (lambda share: 0 <= share < 1, "a share from 0 to below 1, such as 0.25"),
    "task.beta": (lambda beta: beta > 0, "above 0"),
    "task.epsilon": (lambda epsilon: epsilon >= 0, "at least 0"),
    "search.n_trials": (lambda count: count >= 1, "at least 1"),
    "search.timeout": (lambda seconds: seconds > 0, "a number of seconds above 0"),
    "search.n_jobs": (lambda count: count >= 1 or count == -1, "at least 1, or -1 for every core"),
    "search.folds": (lambda count: count >= 2, "at least 2"),
    "search.repeats": (lambda count: count >= 1, "at least 1"),
    "seed": (lambda seed: 0 <= seed < 2**32, "from 0 to 4294967295"),
}
_CHOICES = {
    "task.name": ("cost", "fmeasure"),
    "tracking.models": ("all", "improving", "best", "none"),
}


def check(spec: RunSpec) -> None:
    if not spec.dataset.path:
        raise CsoptError(
            "There is no data to learn from. Give dataset.path=FILE, or try dataset=german."
        )
    for key, (allows, wanted) in _RANGES.items():
        value = attrgetter(key)(spec)
        if value is not None and not allows(value):
            raise CsoptError(f"{key} must be {wanted}, not {value:g}.")
    for key, choices in _CHOICES.items():
        if (value := attrgetter(key)(spec)) not in choices:
            raise CsoptError(f"{key} cannot be {value!r}. {choices_hint(value, choices)}")
    for kind in GROUPS:
        name = getattr(spec, kind).name
        if name != "auto" and name not in installed(kind):
            component(kind, name)  # Raises, with the names that exist.
