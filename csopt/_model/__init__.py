"""The fitted model, its decisions and its saved form."""

from csopt._model.applying import (
    apply,
    costs_in_force,
    decided_frame,
    label_array,
    policy_for,
    priced,
    repriced,
    with_limits,
    without_rows,
)
from csopt._model.baseline import Baseline
from csopt._model.drift import counted_like, drift
from csopt._model.expectation import Expectation
from csopt._model.explain import check_reasons, reasons_for
from csopt._model.explain.effects import column_effects
from csopt._model.fitted import Fitted, input_columns, plugins_needed
from csopt._model.groups import Groups
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._model.predictor import Component, Member, Predictor
from csopt._model.profile import MOST_ROWS, Profile
from csopt._model.saved import load
from csopt._model.store import read_state, write_state
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler, WrappedModel, objective_of

__all__ = [
    "MOST_ROWS",
    "WRAPPED",
    "Baseline",
    "Component",
    "DecisionModel",
    "Expectation",
    "Fitted",
    "Groups",
    "Incumbent",
    "Member",
    "Predictor",
    "Profile",
    "RawSchema",
    "Unpickler",
    "WrappedModel",
    "apply",
    "check_reasons",
    "column_effects",
    "costs_in_force",
    "counted_like",
    "decided_frame",
    "drift",
    "input_columns",
    "label_array",
    "load",
    "objective_of",
    "plugins_needed",
    "policy_for",
    "priced",
    "read_state",
    "reasons_for",
    "repriced",
    "with_limits",
    "without_rows",
    "write_state",
]
