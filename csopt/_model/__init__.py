"""The fitted model, its decisions and its saved form."""

from csopt._model.applying import (
    apply,
    costs_in_force,
    decided_frame,
    label_array,
    policy_for,
    repriced,
    with_limits,
)
from csopt._model.baseline import Baseline
from csopt._model.explain import check_reasons, reasons_for
from csopt._model.explain.effects import column_effects
from csopt._model.fitted import Fitted, input_columns, plugins_needed
from csopt._model.groups import Groups
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._model.predictor import Component, Member, Predictor
from csopt._model.saved import load
from csopt._model.store import read_state, write_state
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler, WrappedModel, objective_of

__all__ = [
    "WRAPPED",
    "Baseline",
    "Component",
    "DecisionModel",
    "Fitted",
    "Groups",
    "Incumbent",
    "Member",
    "Predictor",
    "RawSchema",
    "Unpickler",
    "WrappedModel",
    "apply",
    "check_reasons",
    "column_effects",
    "costs_in_force",
    "decided_frame",
    "input_columns",
    "label_array",
    "load",
    "objective_of",
    "plugins_needed",
    "policy_for",
    "read_state",
    "reasons_for",
    "repriced",
    "with_limits",
    "write_state",
]
