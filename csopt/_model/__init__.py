"""The fitted model, its decisions and its saved form."""

from csopt._model.applying import apply, as_frame, costs_in_force, label_array, policy_for, repriced
from csopt._model.baseline import Baseline
from csopt._model.columns import Columns
from csopt._model.model import DecisionModel
from csopt._model.predictor import Component, Member, Predictor
from csopt._model.saved import load
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler, WrappedModel

__all__ = [
    "WRAPPED",
    "Baseline",
    "Columns",
    "Component",
    "DecisionModel",
    "Member",
    "Predictor",
    "RawSchema",
    "Unpickler",
    "WrappedModel",
    "apply",
    "as_frame",
    "costs_in_force",
    "label_array",
    "load",
    "policy_for",
    "repriced",
]
