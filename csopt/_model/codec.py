"""A model as nested JSON values and arrays, in the present format and from earlier ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, get_type_hints

from csopt._base.records import Part
from csopt._base.spec import DecideSpec
from csopt._base.states import Readers, from_state, to_state
from csopt._data.costs.costs import Costs
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt._decide.goals.goal import goal_from_json
from csopt._model.baseline import Baseline
from csopt._model.fitted import Fitted, predictors_of
from csopt._model.predictor import Expectation, Member, Predictor
from csopt._model.reason_codes import ReasonCodes
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler

_OPTIONAL = ("validation", "incumbent", "decides_by", "terms", "surcharge", "profile")


def model_to_state(model: Fitted) -> dict[str, Any]:
    predictors = predictors_of(model)
    positions = {id(predictor): position for position, predictor in enumerate(predictors)}
    return {
        **{key: to_state(getattr(model, key)) for key in ("parts", "target", "schema", *_OPTIONAL)},
        "reason_codes": to_state(model.reason_codes),
        "favourable": model.favourable,
        "goal": model.goal.to_json(),
        "decide": model.limits.given(),
        "costs": model.pricing.to_json(),
        "predictors": to_state(predictors),
        "expectations": [[*key, to_state(one)] for key, one in model.expectations.items()],
        "baselines": {
            name: to_state(replace(one, predictor=None))
            | {"predictor": positions.get(id(one.predictor))}
            for name, one in model.baselines.items()
        },
    }


def model_from_state(state: Mapping[str, Any], version: int) -> Fitted:
    """This runs code from the state if `holds_pickle`."""
    target = from_state(Target, state["target"])
    if version == 1:
        state = {**state, **_from_about(state["about"], target)}
    readers: Readers = {Member: partial(Member.from_state, unregistered={WRAPPED: Unpickler()})}
    predictors = [from_state(Predictor, stored, readers) for stored in state["predictors"]]
    hints = get_type_hints(Fitted)
    optional = {key: from_state(hints[key], state.get(key)) for key in _OPTIONAL}
    return Fitted(
        schema=from_state(RawSchema if holds_pickle(state) else Schema, state["schema"]),
        target=target,
        predictor=predictors[0],
        pricing=Costs.from_json(state["costs"], target.positive),
        keeps_rows=bool(optional["validation"] and not optional["validation"].n_summarised),
        expectations={
            (label, part): from_state(Expectation, stored)
            for label, part, stored in state.get("expectations", ())
        },
        baselines={
            name: from_state(Baseline, stored, {Predictor: predictors.__getitem__})
            for name, stored in state["baselines"].items()
        },
        reason_codes=from_state(ReasonCodes, state.get("reason_codes", {})),
        favourable=state.get("favourable"),
        **optional,
        **_origin(state),
    )


def from_first_pickle(fields: Mapping[str, Any]) -> Fitted:
    """Release 0.1 pickled a model's attributes as they stood."""
    kept = ("schema", "target", "predictor", "validation", "baselines")
    origin = _origin(_from_about(fields["about"], fields["target"]))
    parts = {name: fields[name] for name in kept}
    return Fitted(**parts, pricing=fields["table"], keeps_rows=True, **origin)


def holds_pickle(state: Mapping[str, Any]) -> bool:
    parts = [part for predictor in state["predictors"] for part in predictor["components"]]
    return any(member["backend"] == WRAPPED for part in parts for member in part["members"])


def _origin(state: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "goal": goal_from_json(state["goal"]),
        "parts": tuple(from_state(Part, part) for part in state["parts"]),
        "limits": DecideSpec(**state["decide"]),
    }


def _from_about(about: Mapping[str, Any], target: Target) -> dict[str, Any]:
    """Format 1 kept the goal, the parts and the `decide` keys in one mapping."""
    goal = {"name": about["task"], "n_classes": len(target.classes), "classes": target.classes}
    return {
        "goal": goal | {key: about.get(key) for key in ("beta", "background")},
        "parts": [{"trial": None, **part} for part in about.get("blend") or [about]],
        "decide": about.get("decide") or {},
    }
