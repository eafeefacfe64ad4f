"""A model as nested JSON values and arrays, in the present format and from earlier ones."""

from collections.abc import Mapping
from typing import Any

from csopt._base.records import Part
from csopt._base.spec import DecideSpec
from csopt._data.costs.costs import Costs
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt._decide.goals.catalogue import goal_from_json
from csopt._decide.terms import FittedLimits
from csopt._decide.validation import Validation
from csopt._model.baseline import Baseline
from csopt._model.expectation import Expectation
from csopt._model.fitted import Fitted, predictors_of
from csopt._model.incumbent import Incumbent
from csopt._model.predictor import Predictor
from csopt._model.profile import Profile
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler


def to_state(model: Fitted) -> dict[str, Any]:
    predictors = predictors_of(model)
    positions = {id(predictor): position for position, predictor in enumerate(predictors)}
    return {
        "goal": model.goal.to_json(),
        "parts": [part.to_json() for part in model.parts],
        "decide": model.limits.to_json(),
        "costs": model.pricing.to_json(),
        "target": model.target.to_json(),
        "schema": model.schema.to_json(),
        "predictors": [predictor.to_state() for predictor in predictors],
        "validation": model.validation and model.validation.to_state(),
        "incumbent": model.incumbent and model.incumbent.to_json(),
        "decides_by": model.decides_by,
        "terms": model.terms and model.terms.to_state(),
        "surcharge": model.surcharge,
        "profile": model.profile and model.profile.to_state(),
        "expectations": [[*key, one.to_state()] for key, one in model.expectations.items()],
        "baselines": {
            name: {
                "rule": baseline.rule,
                "predictor": positions.get(id(baseline.predictor)),
                "decision": baseline.decision,
                "description": baseline.description,
                "costs": baseline.costs,
                "validated": baseline.validated,
                "summary": baseline.summary and baseline.summary.to_state(),
            }
            for name, baseline in model.baselines.items()
        },
    }


def from_state(state: Mapping[str, Any], version: int) -> Fitted:
    """This runs code from the state if `holds_pickle`."""
    target = Target.from_json(state["target"])
    if version == 1:
        state = {**state, **_from_about(state["about"], target)}
    unregistered: dict[str, Any] = {WRAPPED: Unpickler()}
    predictors = [Predictor.from_state(stored, unregistered) for stored in state["predictors"]]
    validation = _validation(state["validation"])
    return Fitted(
        schema=(RawSchema if holds_pickle(state) else Schema).from_json(state["schema"]),
        target=target,
        predictor=predictors[0],
        pricing=Costs.from_json(state["costs"], target.name),
        validation=validation,
        keeps_rows=bool(validation and not validation.n_summarised),
        incumbent=Incumbent.from_json(state["incumbent"]) if state.get("incumbent") else None,
        decides_by=state.get("decides_by"),
        terms=FittedLimits.from_state(state["terms"]) if state.get("terms") else None,
        surcharge=state.get("surcharge"),
        profile=Profile.from_state(state["profile"]) if state.get("profile") else None,
        expectations={
            (label, part): Expectation.from_state(stored)
            for label, part, stored in state.get("expectations", ())
        },
        baselines={
            name: Baseline(
                rule=stored["rule"],
                predictor=None if stored["predictor"] is None else predictors[stored["predictor"]],
                decision=stored["decision"],
                description=stored["description"],
                costs=stored["costs"],
                validated=stored.get("validated"),
                summary=_validation(stored.get("summary")),
            )
            for name, stored in state["baselines"].items()
        },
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


def _validation(state: Mapping[str, Any] | None) -> Validation | None:
    return Validation.from_state(state) if state else None


def _origin(state: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "goal": goal_from_json(state["goal"]),
        "parts": tuple(Part.from_json(part) for part in state["parts"]),
        "limits": DecideSpec(**state["decide"]),
    }


def _from_about(about: Mapping[str, Any], target: Target) -> dict[str, Any]:
    """Format 1 kept the goal, the parts and the `decide` keys in one mapping."""
    goal = {"name": about["task"], "n_classes": len(target.classes), "classes": target.classes}
    return {
        "goal": goal | {key: about.get(key) for key in ("beta", "background")},
        "parts": about.get("blend") or [about],
        "decide": about.get("decide") or {},
    }
