"""The search space as a study keeps it, so that new built-in ranges do not disturb old studies."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from csopt._base.registry import component
from csopt._base.states import from_state, to_state
from csopt._search.dimensions import Dimensions
from csopt._search.plan import Plan
from csopt._search.space import PLAIN, SearchSpace
from csopt._search.study.stored import differences
from csopt.protocols import Choice, Float, Int, Params, Problem

_LISTED = ("backends", "losses")


def space_to_json(space: SearchSpace) -> dict[str, Any]:
    stored = to_state(space)
    return stored | {key: list(stored[key].values()) for key in _LISTED}


def adopted(
    stored: Mapping[str, Any], now: SearchSpace, plan: Plan, problem: Problem
) -> tuple[SearchSpace, list[str]]:
    """The study's own space, and how the user's settings differ from those behind it."""
    if "described" in stored:
        before = _from_description(stored["described"], now, plan)
    else:
        by_name = {key: {each["name"]: each for each in stored[key]} for key in _LISTED}
        before = from_state(SearchSpace, {**stored, **by_name})
    then, asked = dict(before.asked), dict(now.asked)
    present = now.backends | now.losses
    for name, old in (before.backends | before.losses).items():
        if new := present.get(name):
            then |= old.describe({*old.given, *new.given})
            asked |= new.describe({*old.given, *new.given})
    if changes := differences({"search space": then}, {"search space": asked}):
        return now, changes
    return before if before.planned else before.with_starts(plan, problem), []


def _from_description(described: Mapping[str, Any], now: SearchSpace, plan: Plan) -> SearchSpace:
    """Format 1 kept each range and fixed value as text, and had only plain features."""

    def dimensions(name: str, defaults: Params) -> Dimensions:
        ranges, fixed = {}, {}
        for key in (key for key in described if key.startswith(f"{name}.")):
            param, value = key.removeprefix(f"{name}."), described[key]
            with suppress(ValueError, SyntaxError):
                value = ast.literal_eval(value)
            if isinstance(value, dict):
                kind: Any = Choice if "options" in value else Float if "origin" in value else Int
                ranges[param] = from_state(kind, value)
            else:
                fixed[param] = value
        return Dimensions(name, ranges, fixed, dict(defaults), tuple(fixed))

    learners = {name: plan.learner(name) for name in described["backend"]}
    asked = {
        kind: ["auto"] if len(described[kind]) > 1 else described[kind]
        for kind in ("backend", "loss")
    }
    return SearchSpace(
        {name: dimensions(name, learner.defaults) for name, learner in learners.items()},
        {name: learner.own_loss for name, learner in learners.items()},
        {name: dimensions(name, asdict(component("loss", name)())) for name in described["loss"]},
        (PLAIN,),
        asked | {"features": ["auto"] if now.asked["features"] == ["auto"] else [PLAIN]},
    )
